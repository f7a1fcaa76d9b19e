"""The examples behave as their comments and the manual describe."""

import hashlib
import os
import shutil
import socket
import subprocess

import pytest

from command import BUILD, ROOT, SANITIZED, wait_until


def read_tree(directory):
    return {str(path.relative_to(directory)): path.read_text() for path in directory.rglob("*") if path.is_file()}


def test_orders_writes_the_same_files_with_every_factory(drover):
    original_files = read_tree(ROOT / "examples/orders")
    options = [
        "drover.threadpool.factory=platform",
        "drover.threadpool.factory=fixed",
        "drover.threadpool.factory=work-stealing",
        "camel.threads.virtual.enabled=true",
    ]
    processes = [
        drover.start("run", ROOT / "examples/orders", "-p", option, "-p", f"orders.folder={index}")
        for index, option in enumerate(options)
    ]
    for running in processes:
        assert running.wait() == 0, running.output
        assert running.count(" - pricing] orders - Priced") == running.count("] orders - Delivered") == 12
        assert running.count("inbox: 12 completed, 0 failed, 0 abandoned") == 1

    expected_files = read_tree(drover.directory / "0")
    assert len(expected_files) == 36
    assert expected_files["outbox/invoices/order-04.txt"].startswith("Invoice for order-04, by courier\n")
    assert all(read_tree(drover.directory / str(index)) == expected_files for index in range(1, len(options)))

    assert drover("run", ROOT / "examples/orders", "-p", "orders.folder=0").count("Delivered") == 12
    assert read_tree(ROOT / "examples/orders") == original_files


@pytest.mark.skipif(SANITIZED, reason="an uninstrumented program cannot load a sanitized library")
def test_resize_builds_against_the_uninstalled_tree(drover):
    shutil.copytree(ROOT / "examples/resize", drover.directory, dirs_exist_ok=True)
    script = f"cd '{drover.directory}' && cc resize.c $(pkg-config --cflags --libs drover-1.0) && ./a.out a b c"
    output = subprocess.run(
        ["meson", "devenv", "-C", BUILD, "sh", "-c", script],
        capture_output=True,
        text=True,
        env={**os.environ, "LC_ALL": "C"},
    )
    assert output.returncode == 0, output.stderr
    assert sorted(line.split(" - ")[1] for line in output.stdout.splitlines()) == [
        f"resize: resized {name}" for name in "abc"
    ]


@pytest.mark.skipif(SANITIZED, reason="an uninstrumented program cannot load a sanitized library")
def test_an_unstarted_context_is_visible_on_dbus(drover):
    drover.write(
        "main.c",
        """
#include <drover/drover.h>
int main (void)
{
  DroverContext *context = drover_context_new ();
  drover_executor_manager_create_pool (drover_context_get_executor_manager (context), "unstarted", NULL, NULL);
  g_print ("created\\n");
  return !drover_sleep (-1, NULL, NULL);
}
""",
    )
    script = f"cd '{drover.directory}' && cc main.c $(pkg-config --cflags --libs drover-1.0)"
    subprocess.run(["meson", "devenv", "-C", BUILD, "sh", "-c", script], check=True)
    running = drover.start(
        program=drover.directory / "a.out",
        env={"DROVER_MANAGEMENT_DBUS_ENABLED": "true", "LD_LIBRARY_PATH": str(BUILD / "libcore")},
    )
    running.wait_for_line("created")
    assert str(running.process.pid) in drover("ps")
    assert "unstarted" in drover("ctl", running.process.pid, "pools")


def test_daemon_serves_accepted_connections_during_shutdown(drover):
    running = drover.start(0, ROOT / "examples/daemon/daemon.properties", program=BUILD / "examples/daemon-example")
    running.wait_for_line("Listening on port")
    address = ("127.0.0.1", int(running.lines[0].split()[-1]))
    clients = [socket.create_connection(address, timeout=60) for _ in range(20)]
    running.send_signal()

    def is_refused():
        try:
            socket.create_connection(address).close()
        except ConnectionRefusedError, ConnectionResetError:
            return True

    wait_until(is_refused)
    for index, client in enumerate(clients):
        client.sendall(b"%d\n" % index)
    for index, client in enumerate(clients):
        with client:
            assert client.makefile().readline().strip() == hashlib.sha256(b"%d\n" % index).hexdigest()
    assert running.wait() == 0
