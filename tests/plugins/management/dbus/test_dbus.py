"""The dbus plugin: its private socket, buses that the tests start, and third-party clients."""

import contextlib
import json
import os
import re
import socket
import struct
import tempfile
from pathlib import Path

import pytest

from command import ROOT, wait_until
from instances import SHOP, SPECIAL_NAME, Instance, build_named_route, start_saturated_shop

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
POOL = ("/org/drover/threadpools/pricing", "org.drover.ThreadPool")

# Allows everything, so any denial comes from Drover.
OPEN_POLICY = '<policy context="default"><allow own="*"/><allow send_destination="*"/></policy>'

# As on a system bus, owning a name and calling a method are forbidden until a policy allows them.
BUS_CONFIGURATION = """<busconfig><listen>unix:path={}</listen><auth>EXTERNAL</auth><policy context="default">
<allow user="*"/><allow receive_sender="*"/><allow send_destination="org.freedesktop.DBus"/><allow send_type="signal"/>
<allow send_requested_reply="true" send_type="method_return"/><allow send_requested_reply="true" send_type="error"/>
</policy>{}</busconfig>"""


@pytest.fixture
def public_directory():
    """A temporary directory that, unlike pytest's, other users can access."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o1777)
        yield Path(directory)


class Bus:
    def __init__(self, drover, directory, policy=OPEN_POLICY):
        self.drover, self.address = drover, f"unix:path={directory}/bus"
        configuration = drover.write("bus.conf", BUS_CONFIGURATION.format(directory / "bus", policy))
        self.daemon = drover.start(
            "--nofork", "--print-address", f"--config-file={configuration}", program="dbus-daemon"
        )
        self.daemon.wait_for_line("guid=")

    def get_start_options(self, kind="session"):
        return {
            "options": [f"drover.management.dbus.bus={kind}"],
            "env": {f"DBUS_{kind.upper()}_BUS_ADDRESS": self.address},
        }

    def busctl(self, *arguments, **options):
        return self.drover(f"--address={self.address}", *arguments, program="busctl", **options)


@pytest.fixture
def bus(drover, public_directory):
    return Bus(drover, public_directory)


@pytest.mark.parametrize("kind", ["session", "system"])
def test_busctl_and_gdbus_control_the_instance(drover, bus, kind):
    shop = start_saturated_shop(drover, **bus.get_start_options(kind))
    name = "org.drover.shop"
    assert {"/org/drover/context", "/org/drover/shutdown", POOL[0], "/org/drover/routes/ticks"} <= set(
        bus.busctl("--list", "tree", name).split()
    )
    assert bus.busctl("get-property", name, *POOL, "Queued", "RejectedPolicy") == 't 2\ns "abort"\n'
    assert "cannot be less" in bus.busctl("set-property", name, *POOL, "PoolSize", "i", "3", status=1)
    bus.busctl("set-property", name, *POOL, "MaxPoolSize", "i", "3")
    bus.busctl("set-property", name, *POOL, "PoolSize", "i", "3")
    shop.wait_for_value("pool/pricing", "active", 3)

    def gdbus(verb, path, *arguments):
        return drover(
            verb, "--address", bus.address, "--dest", name, "--object-path", path, *arguments, program="gdbus"
        )

    assert "readwrite x Timeout = 86400;" in gdbus("introspect", "/org/drover/shutdown")
    assert "'PoolSize': <3>" in gdbus(
        "call", "/org/drover", "-m", "org.freedesktop.DBus.ObjectManager.GetManagedObjects"
    )
    gdbus("call", "/org/drover/routes/ticks", "-m", "org.drover.Route.Stop", "5000")
    shop.running.wait_for_line("Stopped ticks")
    gdbus("call", "/org/drover/context", "-m", "org.drover.Context.ForceStop")
    assert shop.running.wait() == 3


def test_the_commands_in_the_manual(drover, bus):
    shop = Instance(drover, **bus.get_start_options())
    script = re.search("^busctl.*?^(?=```)", (ROOT / "docs/operating.md").read_text(), re.M | re.S)[0]
    assert POOL[0] in drover("-ec", script, program="sh", env=bus.get_start_options()["env"])
    assert shop.ctl("get", "pool/pricing", "max-queue-size") == "800\n"


def test_busctl_works_on_the_private_socket(drover):
    shop = start_saturated_shop(drover)
    assert shop.socket.stat().st_mode & 0o777 == 0o600
    assert (
        drover(f"--address=unix:path={shop.socket}", "get-property", "org.drover", *POOL, "Active", program="busctl")
        == "t 1\n"
    )


def test_a_second_instance_inherits_the_bus_name(drover, bus):
    first = Instance(drover, "1" + SPECIAL_NAME, build_named_route(SPECIAL_NAME), **bus.get_start_options())
    second = Instance(drover, "1" + SPECIAL_NAME, **bus.get_start_options())
    name = next(line for line in first.running.lines if "Connected to the bus" in line).split()[-1]
    assert "/org/drover/routes/a_20_22b_22_0a_1b" in bus.busctl("--list", "tree", name)
    first.wait_for_value(f"route/{SPECIAL_NAME}", "in-flight", 1).ctl("stop", "--force", status=3)
    first.running.wait()
    assert bus.busctl("get-property", name, "/org/drover/context", "org.drover.Context", "Pid") == f"u {second.pid}\n"


def test_the_routes_outlive_the_bus(drover, bus):
    shop = Instance(drover, **bus.get_start_options())
    bus.daemon.send_signal()
    shop.running.wait_for_line("Lost the bus connection")
    assert shop.ctl("get", "context", "ready") == "true\n"
    start_options = bus.get_start_options()
    output = drover("run", shop.file, "-p", *start_options["options"], env=start_options["env"], status=1)
    assert "cannot connect to the session bus" in output and "Started" not in output


@as_root
def test_the_manual_has_the_policy_that_a_system_bus_needs(drover, public_directory):
    closed = Bus(drover, public_directory, "")
    start_options = closed.get_start_options("system")
    assert "not allowed to own" in drover(
        "run", drover.write("shop.yaml", SHOP), "-p", *start_options["options"], env=start_options["env"], status=1
    )
    closed.daemon.send_signal()
    closed.daemon.wait()

    policy = re.search("<busconfig>(.*)</busconfig>", (ROOT / "docs/operating.md").read_text(), re.S)[1]
    bus = Bus(drover, public_directory, policy.replace('"shop"', '"root"'))
    Instance(drover, **start_options)
    assert bus.busctl("get-property", "org.drover.shop", *POOL, "PoolSize") == "i 1\n"


@as_root
def test_another_user_is_refused_on_the_bus(drover, bus):
    shop = Instance(drover, **bus.get_start_options("system"))
    assert "denied" in bus.busctl(
        "call", "org.drover.shop", "/org/drover/context", "org.drover.Context", "Stop", status=1, **NOBODY
    )
    bus.busctl("set-property", "org.drover.shop", *POOL, "MaxPoolSize", "i", "3", status=1, **NOBODY)
    assert "pricing" not in bus.busctl("--list", "tree", "org.drover.shop", **NOBODY)
    shop.wait_for_value("pool/pricing", "max-pool-size", 1).wait_for_value("context", "state", "running")


@as_root
def test_another_user_is_refused_even_if_the_socket_is_world_writable(drover, public_directory, monkeypatch):
    monkeypatch.setenv("DROVER_RUNTIME_DIR", str(public_directory / "run"))
    shop = Instance(drover)
    arguments = (f"--address=unix:path={shop.socket}", "get-property", "org.drover", *POOL, "PoolSize")
    assert "Permission denied" in drover(*arguments, program="busctl", status=1, **NOBODY)
    shop.socket.parent.chmod(0o755)
    shop.socket.chmod(0o666)
    assert "Permission denied" not in drover(*arguments, program="busctl", status=1, **NOBODY)
    assert drover(*arguments, program="busctl") == "i 1\n"


@pytest.mark.parametrize("fault", ["missing", "file", "link", "open", "long", pytest.param("foreign", marks=as_root)])
def test_routes_run_without_a_usable_socket_directory(drover, fault):
    directory = drover.directory / {"missing": "no/such", "long": "x" * 100}.get(fault, "run")
    if fault == "file":
        directory.touch()
    elif fault == "link":
        directory.symlink_to(os.environ["DROVER_RUNTIME_DIR"])
    elif fault in ("open", "foreign"):
        directory.mkdir()
        directory.chmod(0o777) if fault == "open" else os.chown(directory, NOBODY["user"], -1)
    output = drover(
        "run",
        drover.write("shop.yaml", SHOP),
        "-p",
        "work=1",
        "--max-messages",
        "2",
        env={"DROVER_RUNTIME_DIR": str(directory)},
    )
    assert f"cannot reach this process ({directory}: " in output and "nothing abandoned" in output


def test_xdg_runtime_dir_is_preferred_to_tmpdir(drover, public_directory, monkeypatch):
    monkeypatch.delenv("DROVER_RUNTIME_DIR")
    monkeypatch.setenv("TMPDIR", str(public_directory))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(public_directory / "session"))
    Instance(drover, "early")
    (public_directory / "session").mkdir()
    Instance(drover, "late")
    assert {row["name"]: Path(row["socket"]).parent for row in json.loads(drover("ps", "--json"))} == {
        "early": public_directory / f"drover-{os.geteuid()}",
        "late": public_directory / "session/drover",
    }


def build_get_objects_message(serial):
    fields = b""
    for code, kind, text in [
        (1, b"o", b"/org/drover"),
        (2, b"s", b"org.freedesktop.DBus.ObjectManager"),
        (3, b"s", b"GetManagedObjects"),
    ]:
        fields += bytes(-len(fields) % 8) + struct.pack("<BBcxI", code, 1, kind, len(text)) + text + b"\0"
    return struct.pack("<cBBBIII", b"l", 1, 0, 1, 0, serial, len(fields)) + fields + bytes(-len(fields) % 8)


def connect(instance, authenticate=True):
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(instance.socket))
    if authenticate:
        client.sendall(b"\0AUTH EXTERNAL " + str(os.geteuid()).encode().hex().encode() + b"\r\n")
        assert client.recv(100).startswith(b"OK")
        client.sendall(b"BEGIN\r\n")
    return client


def test_stalled_clients_block_nothing(drover):
    shop = Instance(drover, options=["work=1"])
    with contextlib.ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(connect(shop, authenticate=False))
        stack.enter_context(connect(shop)).sendall(build_get_objects_message(1)[:30])
        stack.enter_context(connect(shop)).sendall(b"this is no message at all")
        non_reading_client = stack.enter_context(connect(shop))
        non_reading_client.sendall(b"".join(map(build_get_objects_message, range(1, 500))))
        assert b"org.drover.Context" in non_reading_client.recv(4096, socket.MSG_PEEK | socket.MSG_WAITALL)

        before = int(shop.ctl("get", "route/ticks", "completed"))
        wait_until(lambda: int(shop.ctl("get", "route/ticks", "completed")) > before + 5)
        assert "nothing abandoned" in shop.ctl("stop")
        assert shop.running.wait() == 0, shop.running.output


def test_a_client_that_never_reads_replies_is_disconnected(drover):
    shop = Instance(drover, options=["work=1"])
    with connect(shop) as client, pytest.raises(ConnectionError):
        for serial in range(1, 100_000):
            client.sendall(build_get_objects_message(serial))
    assert "nothing abandoned" in shop.ctl("stop")


def test_gdbus_does_not_start_until_a_client_connects(drover):
    shop = Instance(drover, routes="- from: {uri: 'direct:a', steps: [log: x]}")

    def get_thread_names():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return {path.read_text().strip() for path in Path(f"/proc/{shop.pid}/task").glob("*/comm")}
        return get_thread_names()

    wait_until(lambda: "dbus-listener" in get_thread_names())
    assert not get_thread_names() & {"gdbus", "dbus-client"}
    assert "ncurses" not in Path(f"/proc/{shop.pid}/maps").read_text()
    with connect(shop):
        assert "dbus-client" in get_thread_names()
    wait_until(lambda: "dbus-client" not in get_thread_names())
