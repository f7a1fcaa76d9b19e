"""drover ps and drover ctl."""

import json
import os
import random
import signal

import pytest

from command import ROOT, get_test_size, wait_until
from instances import SHOP, SPECIAL_NAME, SPECIAL_NAME_ESCAPED, Instance, build_named_route, start_saturated_shop


def list_sockets():
    return os.listdir(os.environ["DROVER_RUNTIME_DIR"])


def test_ps_lists_live_instances_and_removes_stale_sockets(drover):
    assert drover("ps", "--json") == "[]\n"
    assert "no instance" in drover("ctl", "shop", "pools", status=1)
    first, second, dead = Instance(drover), Instance(drover), Instance(drover, "dead")
    dead.running.send_signal(signal.SIGKILL)
    dead.running.wait()

    rows = json.loads(drover("ps", "--json"))
    assert {(row["pid"], row["name"], row["state"], row["routes"]) for row in rows} == {
        (first.pid, "shop", "running", 3),
        (second.pid, "shop", "running", 3),
    }
    assert len(list_sockets()) == 2
    assert [str(first.pid), "shop", "running", "true"] in [line.split()[:4] for line in drover("ps").splitlines()]

    assert f"{second.pid} (shop)" in drover("ctl", "shop", "stop", status=2)
    assert 'did you mean "shop"' in drover("ctl", "shap", "stop", status=1)
    first.ctl("stop", "--force", status=3)
    assert drover("ctl", "shop", "get", "context", "pid") == f"{second.pid}\n"


def test_a_new_instance_removes_stale_sockets(drover):
    dead = Instance(drover)
    dead.running.send_signal(signal.SIGKILL)
    dead.running.wait()
    live_instance = Instance(drover)
    wait_until(lambda: list_sockets() == [live_instance.socket.name])


def test_a_suspended_process_is_listed_and_keeps_its_socket(drover):
    suspended = Instance(drover)
    suspended.running.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, suspended.pid, os.WSTOPPED)
    assert [(row["pid"], row["state"]) for row in json.loads(drover("ps", "--json"))] == [(suspended.pid, "silent")]
    suspended.running.send_signal(signal.SIGCONT)
    assert suspended.ctl("get", "context", "state") == "running\n"


def test_listing_verbs(drover):
    shop = start_saturated_shop(drover, options=["orders=4"]).wait_for_value("route/pricing", "failed", 1)
    assert "pricing platform 1 1 1 1 2 2 0 0 1".split() in [line.split() for line in shop.ctl("pools").splitlines()]
    assert "pricing started 0 1 3 0 seda://pricing".split() in [
        line.split() for line in shop.ctl("routes").splitlines()
    ]
    assert [route["id"] for route in shop.json("routes")] == ["orders", "pricing", "ticks"]
    assert {pool["id"]: pool["rejectedPolicy"] for pool in shop.json("pools")}["pricing"] == "abort"

    exchanges = [item for item in shop.json("inflight") if item["routeId"] == "pricing"]
    assert sorted(item["nodeId"] for item in exchanges) == ["look-up", "threads1", "threads1"]
    assert [item["duration"] for item in exchanges] == sorted((item["duration"] for item in exchanges), reverse=True)
    assert len(shop.ctl("inflight", "--limit", "2").splitlines()) == 3


def test_threads_lists_a_stuck_task(drover):
    (drover.directory / "out").mkdir()
    os.mkfifo(drover.directory / "out/pipe")
    instance = Instance(
        drover,
        routes="- from: {uri: 'timer:t?delay=0&repeatCount=1', steps: [{setBody: {constant: x}}, {log: writing}, "
        "{to: 'file:out?fileName=pipe&fileExist=Append'}]}",
    )
    instance.running.wait_for_line("writing")
    [task] = [task for task in instance.json("threads") if task["name"].startswith("timer:")]
    assert "libdrover" in task["function"] and "+0x" in task["function"]
    assert task["function"] in instance.ctl("threads")
    (drover.directory / "out/pipe").read_text()  # ends the task's open ()


def test_an_enlarged_pool_runs_its_queued_tasks(drover):
    shop = start_saturated_shop(drover)
    assert shop.ctl("set", "pool/pricing", "poolSize=3", "max-pool-size=3") == "pool-size = 3\nmax-pool-size = 3\n"
    shop.wait_for_value("pool/pricing", "active", 3)
    shop.running.wait_for_line("client set pool-size, max-pool-size of threadpools/pricing")


def test_a_duration_with_units_also_sets_the_time_unit(drover):
    shop = Instance(drover)
    assert shop.ctl("set", "pool/pricing", "keep-alive-time=1m30s") == "keep-alive-time = 90000\n"
    assert shop.ctl("get", "pool/pricing", "time-unit") == "milliseconds\n"


def test_an_invalid_request_changes_nothing(drover):
    routes = (
        SHOP
        + """
- from: {uri: "direct:a", steps: [threads: {threadName: fixed, executorService: f},
                                  threads: {threadName: virtual, executorService: v}]}"""
    )
    shop = start_saturated_shop(
        drover,
        routes=routes,
        options=["drover.threadpool.config[f].factory=fixed", "drover.threadpool.config[v].factory=virtual"],
    )
    targets = ["pool/pricing", "pool/fixed", "pool/virtual", "shutdown"]
    before = [shop.json("get", target) for target in targets]
    for words, expected in [
        ("set pool/pricing max-queue-size=9 pool-size=2", "cannot be less than pool-size"),
        ("set pool/pricing max-queue-size=9 pool-size=-1", "negative"),
        ("set pool/pricing pool-size=99999999999", "between"),
        ("set pool/pricing max-queue-size=9 rejected-policy=drop", "unknown value"),
        ("set pool/pricing factory=fixed", "is read-only"),
        ("set pool/pricing queued=0", "is read-only"),
        ("set pool/pricing pol-size=1", 'did you mean "pool-size"'),
        ("set pool/prcing pool-size=1", 'did you mean "pool/pricing"'),
        ("set pool/fixed max-pool-size=50", "the fixed factory overrides it"),
        ("set pool/virtual pool-size=5", "max-queue-size limits"),
        ("set shutdown now-on-timeout=false timeout=0", "between 1 and"),
        ("set shutdown timeout", "Usage"),
        ("set context name=other", "is read-only"),
        ("get shutdown timeot", 'did you mean "timeout"'),
        ("route pause ticks", "Usage"),
        ("route stop ticks --timeout soon", "a duration"),
        ("stop --timeout 5s", "Usage"),
        ("pols", 'did you mean "pools"'),
    ]:
        assert expected in shop.ctl(*words.split(), status=2), words
    assert [shop.json("get", target) for target in targets] == before


def test_a_plugin_shows_its_own_settings(drover):
    shop = Instance(drover, options=["drover.shutdown.strategy=delayed", "camel.threads.virtual.enabled=true"])
    shop.ctl("set", "shutdown", "delay=1m30s")
    shop.wait_for_value("shutdown", "delay", 90000)
    wait_until(lambda: "stackSize" in shop.json("get", "factory/virtual"))


def test_route_actions(drover):
    shop = start_saturated_shop(drover)
    for action, status in [("suspend", "suspended"), ("resume", "started"), ("stop", "stopped"), ("start", "started")]:
        assert shop.json("route", action, "ticks") == {"status": status}
    shop.ctl("route", "suspend", "pricing", "--timeout", "10", status=1)
    shop.ctl("route", "stop", "pricing", "--timeout", "10", status=3)
    shop.wait_for_value("route/pricing", "abandoned", 3)
    assert "started but not resumed" in shop.ctl("route", "resume", "pricing", status=1)


def test_reload(drover):
    shop = Instance(drover, options=["work=1"])
    shop.file.write_text(SHOP.replace("id: ticks", "id: tocks"))
    assert shop.ctl("reload").strip()
    assert [route["id"] for route in shop.json("routes")] == ["orders", "pricing", "tocks"]
    shop.file.write_text(SHOP.replace("delay:", "dilay:"))
    assert f"{shop.file.name}:14:" in shop.ctl("reload", status=2)
    shop.wait_for_value("route/tocks", "status", "started")


def test_shutdown_progress_reflects_a_changed_timeout(drover):
    shop = start_saturated_shop(drover)
    shop.running.send_signal()
    as_text, as_json = drover.start("ctl", "shop", "stop"), drover.start("ctl", "shop", "stop", "--json")
    as_text.wait_for_line("Stopping: 3 pending (route/pricing 3); 23h59m left")
    as_json.wait_for_line('"where":{"route/pricing":3}')
    assert shop.ctl("get", "context", "ready") == "false\n"

    shop.ctl("set", "shutdown", "timeout=7200")
    as_text.wait_for_line("1h59m left")
    shop.ctl("set", "shutdown", "timeout=1")
    assert (as_text.wait(), as_json.wait(), shop.running.wait()) == (3, 3, 3)
    assert as_text.lines[-1].endswith(", by force, with 3 abandoned\n")
    assert json.loads(as_json.lines[-1]).items() >= {"state": "stopped", "forced": True, "abandoned": 3}.items()


def test_a_graceful_shutdown_is_always_reported(drover):
    for _ in range(get_test_size(5, 100)):
        shop = Instance(drover, options=["work=1"])
        assert shop.ctl("stop").endswith("with nothing abandoned\n")
        assert list_sockets() == [] and shop.running.wait() == 0


def test_a_killed_process_is_not_reported_as_shut_down(drover):
    shop = start_saturated_shop(drover)
    assert shop.ctl("stop", "--no-wait") == ""
    client = drover.start("ctl", "shop", "stop")
    client.wait_for_line("pending")
    shop.running.send_signal(signal.SIGKILL)
    assert client.wait() == 1 and "without finishing" in client.output


def test_control_characters_in_names_are_escaped(drover):
    instance = Instance(drover, SPECIAL_NAME, build_named_route(SPECIAL_NAME))
    instance.wait_for_value(f"route/{SPECIAL_NAME}", "in-flight", 1)
    for output in [
        drover("ps"),
        instance.ctl("pools"),
        instance.ctl("routes"),
        instance.ctl("inflight"),
        instance.ctl("get", f"pool/{SPECIAL_NAME}"),
        drover("ctl", SPECIAL_NAME, "get", "context"),
    ]:
        assert SPECIAL_NAME_ESCAPED in output and output.replace("\n", "").isprintable()
    for output in [instance.ctl("routes", "--json"), instance.ctl("get", "route/x", status=2)]:
        assert output.replace("\n", "").isprintable()
    assert instance.json("routes")[0]["id"] == instance.json("inflight")[0]["routeId"] == SPECIAL_NAME


def test_each_route_id_has_a_distinct_object_path(drover):
    rng = random.Random(1)
    names = {"".join(rng.choices("_2d/-. é\n'\\?=%", k=rng.randint(1, 4))) + "x" for _ in range(get_test_size(12, 150))}
    names |= {"routes", "_2dx", "-x"}
    instance = Instance(
        drover,
        routes=json.dumps(
            [
                {"route": {"id": name, "from": {"uri": f"direct:{number}", "steps": [{"log": "x"}]}}}
                for number, name in enumerate(sorted(names))
            ]
        ),
    )
    for stopped, name in enumerate(sorted(names), 1):
        instance.ctl("--", "route", "stop", name)
        statuses = [(item["id"], item["status"]) for item in instance.json("routes")]
        assert [item for item, status in statuses if status == "stopped"] == sorted(names)[:stopped]


def test_secrets_are_masked(drover):
    instance = Instance(
        drover,
        routes="""
- from: {uri: "direct://me:hunter2@host", steps: [threads: {threadName: "ftp://host?password=hunter2"}]}""",
    )
    for verb in ("pools", "routes"):
        for output in (instance.ctl(verb), instance.ctl(verb, "--json")):
            assert "xxxxxx" in output and "hunter2" not in output


@pytest.mark.parametrize("source", ["option", "file", "environment"])
def test_management_can_be_disabled(drover, source):
    off = "drover.management.dbus.enabled=false"
    drover.write("application.properties", off if source == "file" else "")
    Instance(
        drover,
        options=[off] if source == "option" else [],
        env={"DROVER_MANAGEMENT_DBUS_ENABLED": "false"} if source == "environment" else {},
    )
    assert list_sockets() == []


def test_check_validates_the_dbus_options(drover):
    routes = drover.write("shop.yaml", SHOP)
    assert "session" in drover("check", routes, "-p", "drover.management.dbus.bus=sesion", status=2)
    drover("check", routes, "-p", "drover.management.dbus.bus=session")
    assert "drover.management.dbus.bus (none, session, system; none)" in drover("inspect", "dbus")


def test_completion(drover):
    start_saturated_shop(drover)

    def complete(*words):
        script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _drover; echo "${COMPREPLY[@]}"'
        return drover(
            "-c", script, "-", ROOT / "tools/completion.sh", drover.processes[0].process.args[0], *words, program="bash"
        ).split()

    assert complete("ctl", "") == complete("top", "") == ["shop"]
    assert complete("ctl", "shop", "r") == ["routes", "route", "reload"]
    assert complete("ctl", "shop", "set", "pool/p") == ["pool/pricing"]
    assert complete("ctl", "shop", "get", "pool/pricing", "max-") == ["max-pool-size", "max-queue-size"]
    assert complete("ctl", "shop", "route", "stop", "t") == ["ticks"]
