"""Exhausts descriptors, threads or the log's pipe while files are routed. No file is lost, and routing recovers."""

import os
import resource
import socket
import subprocess

import pytest

from command import DROVER, SANITIZED, TEST_TIMEOUT, stop_process, wait_until
from jvm import LOOPBACK

FILE_COUNT = 200
ROUTE = """
- from:
    uri: "file:in?initialDelay=0&delay=5"
    steps:
      - log: "consumed ${file:name}"
      - to: "seda:next"
- from:
    uri: "seda:next?concurrentConsumers=4"
    steps:
      - threads: {poolSize: 4}
      - multicast: {parallelProcessing: true, steps: [{to: "file:out"}, {delay: {constant: 1}}]}
"""


def add_files(drover, first):
    for number in range(first, first + FILE_COUNT):
        drover.write(f"staged/{number}", str(number)).rename(drover.directory / f"in/{number}")


def wait_for_delivery(drover, count):
    wait_until(lambda: os.listdir(drover.directory / "in") == [".camel"])
    assert {path.name: path.read_text() for path in (drover.directory / "out").iterdir()} == {
        str(number): str(number) for number in range(count)
    }


def limit_descriptors(running, free_descriptors):
    """Lowers RLIMIT_NOFILE to leave the process `free_descriptors` descriptors. Returns the previous limits."""
    limits = resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE)
    in_use = {int(name) for name in os.listdir(f"/proc/{running.process.pid}/fd")}
    return resource.prlimit(
        running.process.pid,
        resource.RLIMIT_NOFILE,
        (min(set(range(1000)) - in_use) + free_descriptors if free_descriptors else 3, limits[1]),
    )


@pytest.fixture
def route(drover):
    (drover.directory / "in").mkdir()
    return drover.write("route.yaml", ROUTE)


@pytest.mark.parametrize("free_descriptors", [0, 1, 2, 5])
def test_routing_recovers_from_descriptor_exhaustion(drover, route, free_descriptors):
    running = drover.start("run", route)
    running.wait_for_line("Started in")
    add_files(drover, 0)
    wait_for_delivery(drover, FILE_COUNT)

    limits = limit_descriptors(running, free_descriptors)
    add_files(drover, FILE_COUNT)
    wait_until(lambda: running.count("Too many open files") > 0 or os.listdir(drover.directory / "in") == [".camel"])

    resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, limits)
    wait_for_delivery(drover, 2 * FILE_COUNT)
    running.send_signal()
    assert running.wait() == 0, running.output


@pytest.mark.parametrize("free_descriptors", [1, 2, 3])
def test_ctl_request_does_not_kill_a_process_without_descriptors(drover, free_descriptors):
    running = drover.start("run", drover.write("route.yaml", "- from: {uri: 'seda:idle', steps: [log: a]}"))
    running.wait_for_line("Started in")
    limits = limit_descriptors(running, free_descriptors)
    assert drover.start("ctl", running.process.pid, "routes").wait() != 0
    resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, limits)
    running.wait_for_line("short of descriptors")
    assert "seda:" in drover("ctl", running.process.pid, "routes")
    stop_process(running)


def test_a_send_with_one_descriptor_left(drover):
    with socket.create_server((LOOPBACK, 0)) as server:
        running = drover.start(
            "run",
            drover.write(
                "route.yaml",
                f"""
- from: {{uri: 'file:in?initialDelay=0&delay=5&readLock=none', steps: [setBody: {{constant: a}},
    to: 'netty:tcp://{LOOPBACK}:{server.getsockname()[1]}?textline=true&sync=false', log: sent]}}""",
            ),
        )
        running.wait_for_line("Started in")
        limits = limit_descriptors(running, 1)
        drover.write("staged", "a").rename(drover.directory / "in/a")
        wait_until(
            lambda: (
                running.count("Too many open files") or running.count("- sent") or running.process.poll() is not None
            )
        )
        resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, limits)
        running.wait_for_line("- sent")
        stop_process(running)


def test_shutdown_needs_no_descriptor(drover, route):
    running = drover.start("run", route)
    running.wait_for_line("Started in")
    if not SANITIZED:  # LeakSanitizer needs descriptors at exit
        resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, (3, 3))
    running.send_signal()
    assert running.wait() == 0, running.output


@pytest.mark.skipif(SANITIZED, reason="the sanitizers cannot run under a cap on address space")
@pytest.mark.parametrize("factory", ["platform", "fixed", "work-stealing", "virtual"])
def test_no_thread_can_start(drover, route, factory):
    """Each thread requests an 8 GiB stack, and the RLIMIT_AS that is set leaves too little address space for one."""
    stack = 8 << 30
    running = drover.start(
        "run",
        route,
        "-p",
        f"drover.threadpool.factory={factory}",
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_STACK, (stack, resource.getrlimit(resource.RLIMIT_STACK)[1])
        ),
    )
    running.wait_for_line("Started in")
    with open(f"/proc/{running.process.pid}/statm") as statm:
        mapped = int(statm.read().split()[0]) * resource.getpagesize()

    limits = resource.prlimit(running.process.pid, resource.RLIMIT_AS)
    resource.prlimit(running.process.pid, resource.RLIMIT_AS, (mapped + stack // 2, limits[1]))
    add_files(drover, 0)
    wait_until(
        lambda: (
            running.count("thread") > 0
            and running.count("Failed delivery") + running.count("cannot") > 0
            or os.listdir(drover.directory / "in") == [".camel"]
        )
    )

    resource.prlimit(running.process.pid, resource.RLIMIT_AS, limits)
    wait_for_delivery(drover, FILE_COUNT)
    running.send_signal()
    assert running.wait() == 0, running.output


def test_routing_continues_after_stdout_is_closed(drover, route):
    with subprocess.Popen([DROVER, "run", route], cwd=drover.directory, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.stdout.close()
            add_files(drover, 0)
            wait_for_delivery(drover, FILE_COUNT)
        finally:
            process.terminate()
        assert process.wait(TEST_TIMEOUT) == 0
