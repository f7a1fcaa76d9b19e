"""A shutdown ends in time when standard output is blocked, and in a program with its own event loop."""

import array
import fcntl
import re
import subprocess
import termios

import pytest

from command import BUILD, DROVER, TEST_TIMEOUT, wait_until

LOGGING_ROUTE = (
    "- from: {uri: 'timer:t?delay=-1&includeMetadata=true', steps: [{log: 'line ${header.CamelTimerCounter} %s'}]}"
    % ("x" * 1000)
)


def start_with_full_pipe(drover, *options):
    """Starts a route that logs continuously, and returns once its standard output, which nothing reads, is full."""
    routes = drover.write("routes.yaml", LOGGING_ROUTE)
    process = subprocess.Popen([DROVER, "run", routes, *options], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    unread_size = array.array("i", [0])
    capacity = fcntl.fcntl(process.stdout, fcntl.F_GETPIPE_SZ)
    wait_until(
        lambda: fcntl.ioctl(process.stdout, termios.FIONREAD, unread_size) == 0 and unread_size[0] > capacity / 2
    )
    return process


def test_blocked_standard_output_does_not_delay_a_shutdown(drover):
    with start_with_full_pipe(drover, "-p", "camel.main.shutdown-timeout=100000") as process:
        try:
            process.terminate()
            assert process.wait(TEST_TIMEOUT) == 0
        finally:
            process.kill()


def test_a_late_reader_receives_every_line_in_order(drover):
    with start_with_full_pipe(drover, "--max-messages", "1000") as process:
        output = process.communicate(timeout=TEST_TIMEOUT)[0].decode()
    numbers = [int(number) for number in re.findall(r"line (\d+) x{1000}\n", output)]
    assert len(numbers) >= 1000
    assert numbers == list(range(1, len(numbers) + 1))
    assert "Stopped in" in output


@pytest.mark.parametrize("uses_signal", [False, True])
def test_event_loop_example_drains(drover, uses_signal):
    running = drover.start(
        program=BUILD / "examples/event-loop-example", stdin=subprocess.PIPE, env={"G_MESSAGES_DEBUG": "Drover"}
    )
    with running.process.stdin as standard_input:
        print("job", end="", file=standard_input, flush=True)
        running.wait_for_line("Accepted")
        if uses_signal:
            running.send_signal()
            running.wait_for_line("Stopping")
    assert running.wait() == 0, running.output
    assert running.count("route1: 1 completed, 0 failed, 0 abandoned") == 1
