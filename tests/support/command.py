"""Runs the built drover command as a user does. $DROVER_BUILD is the build directory."""

import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DROVER_BUILD", ROOT / "build")).resolve()
DROVER = BUILD / "tools/drover"
SANITIZED = BUILD.name in ("asan", "tsan")
REAL_ROUTES = Path(os.environ.get("DROVER_REAL_ROUTES", ROOT.parent / "shared/real-routes"))
TEST_TIMEOUT = 120
SIGNAL_REPEAT_SECONDS = 0.5


def get_test_size(small, full):
    """Returns `full` under `./dev test --full`, and otherwise `small`."""
    return full if "DROVER_TEST_FULL" in os.environ else small


def wait_until(condition):
    deadline = time.monotonic() + TEST_TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"the condition was still false after {TEST_TIMEOUT} s"
        time.sleep(0.002)


class BackgroundProcess:
    """A child process whose standard output and standard error are collected in `lines`."""

    def __init__(self, command, **options):
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", **options
        )
        self.lines = []
        self._reader = threading.Thread(target=lambda: [self.lines.append(line) for line in self.process.stdout])
        self._reader.start()

    def count(self, substring):
        return sum(substring in line for line in self.lines)

    def wait_for_line(self, substring, min_count=1):
        wait_until(lambda: self.count(substring) >= min_count or not self._reader.is_alive())
        assert self.count(substring) >= min_count, self.output

    def get_peak_rss_kib(self):
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0])

    def send_signal(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)

    def send_forcing_signal(self):
        """Sends the second signal, once the shutdown has begun and the signal no longer counts as a repeat."""
        self.wait_for_line("Stopping")
        time.sleep(SIGNAL_REPEAT_SECONDS)
        self.send_signal(signal.SIGINT)

    def wait(self):
        status = self.process.wait(TEST_TIMEOUT)
        self._reader.join()
        return status

    @property
    def output(self):
        return "".join(self.lines)


def stop_process(running, status=0):
    """Sends SIGTERM, and checks the exit status."""
    running.send_signal()
    assert running.wait() == status, running.output[-4000:]


def get_logged_messages(running, word):
    """Returns the rest of each log message that starts with `word`."""
    return [line.rstrip("\n").split(f" - {word} ", 1)[1] for line in list(running.lines) if f" - {word} " in line]


class Drover:
    """Runs the command with `directory` as its working directory."""

    def __init__(self, directory):
        self.directory = directory
        self.processes = []

    def write(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start(self, *arguments, env=None, program=DROVER, **options):
        environment = {
            **os.environ,
            "G_DEBUG": "fatal-criticals",
            "G_SLICE": "always-malloc",
            "UBSAN_OPTIONS": "halt_on_error=1",
            "TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0",
            **(env or {}),
        }
        process = BackgroundProcess([program, *map(str, arguments)], cwd=self.directory, env=environment, **options)
        self.processes.append(process)
        return process

    def __call__(self, *arguments, status=0, **options):
        """Runs the command to completion, checks its exit status, and returns its output."""
        running = self.start(*arguments, **options)
        assert running.wait() == status, running.output
        return running.output
