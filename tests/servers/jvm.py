"""Downloads Java programs with Maven, and runs them as servers on loopback, for the tests and the benchmark."""

import contextlib
import ctypes
import fcntl
import hashlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

CACHE_DIRECTORY = Path(__file__).resolve().parents[2] / "build/jvm"
LOOPBACK = "127.0.0.1"
MIN_JAVA_VERSION = 25
TIMEOUT_SECONDS = 120
PR_SET_PDEATHSIG = 1

# Options for a short-lived JVM that shares its cores with the program under test.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


class ServerError(Exception):
    """A server could not be downloaded or started."""


def check_java_version() -> None:
    """Raises ServerError unless the `java` on PATH is MIN_JAVA_VERSION or later."""
    version_line = run_command(["java", "--version"]).decode().partition("\n")[0]
    major_version = re.search(r"\d+", version_line)
    if major_version is None or int(major_version[0]) < MIN_JAVA_VERSION:
        raise ServerError(f"Java {MIN_JAVA_VERSION} or later is required, but java on PATH is {version_line}")


def build_class_path(pom: Path, *sources: Path) -> str:
    """Returns the class path of the dependencies in `pom` and the compiled `sources`. The first call downloads."""
    check_java_version()
    digest = hashlib.sha256(b"\0".join(path.read_bytes() for path in (pom, *sources))).hexdigest()[:16]
    directory = CACHE_DIRECTORY / f"{pom.name}-{digest}"
    class_path_file = directory / "classpath"
    if not class_path_file.exists() or not all(map(os.path.exists, class_path_file.read_text().split(":"))):
        print(f"Downloading the dependencies of {pom.name}", file=sys.stderr)
        directory.mkdir(parents=True, exist_ok=True)
        # Concurrent Maven processes can corrupt the local repository.
        with (CACHE_DIRECTORY / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=directory) as temporary:
            fcntl.flock(lock, fcntl.LOCK_EX)
            output_file = Path(temporary) / class_path_file.name
            run_command(
                ["mvn", "-B", "-q", "-f", pom, "dependency:build-classpath", f"-Dmdep.outputFile={output_file}"]
            )
            if sources:
                run_command(
                    [
                        "javac",
                        f"--release={MIN_JAVA_VERSION}",
                        "-Xlint:all,-classfile,-path",
                        "-Werror",
                        "-proc:none",
                        "-cp",
                        output_file.read_text(),
                        "-d",
                        directory,
                        *sources,
                    ]
                )
            output_file.replace(class_path_file)
    return f"{directory}:{class_path_file.read_text()}"


def run_command(command: Sequence[str | Path], stdin: bytes = b"") -> bytes:
    """Runs `command` to completion, and returns its standard output."""
    result = subprocess.run(command, input=stdin, capture_output=True, check=False, timeout=10 * TIMEOUT_SECONDS)
    if result.returncode != 0:
        raise ServerError(f"{command[0]} failed:\n{(result.stdout[-4000:] + result.stderr).decode(errors='replace')}")
    return result.stdout


def free_ports(count: int) -> list[int]:
    """Returns unused ports below the ephemeral range, so that they stay free while a server restarts."""
    first_ephemeral_port = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    ports: list[int] = []
    while len(ports) < count:
        port = 1024 + int.from_bytes(os.urandom(4)) % (first_ephemeral_port - 1024)
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        if port not in ports:
            ports.append(port)
    return ports


def end_with_parent() -> None:
    """For `preexec_fn`: kills the child when the thread that started it exits."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Server:
    """Runs `java ARGUMENTS…` in `directory`, and waits until it prints `ready_text`. It can be restarted."""

    def __init__(self, directory: Path, arguments: Sequence[str | Path], ready_text: str) -> None:
        self.directory = directory
        self.log = directory / "server.log"
        self._command = ["java", *map(str, arguments)]
        self._ready_text = ready_text
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    def start(self) -> None:
        """Does nothing if the server is running."""
        if self._process is not None:
            return
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                self._command,
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                preexec_fn=end_with_parent,
            )
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self._ready_text not in (output := self.log.read_text(errors="replace")):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise ServerError(f"the server in {self.directory} did not start:\n{output[-4000:]}")
            time.sleep(0.02)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Stops the process with SIGSTOP: its connections stay open but unresponsive, as in a network partition."""
        assert self._process is not None
        self._process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)  # some of its threads run until this returns
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def stop(self, signal_number: int = signal.SIGTERM) -> None:
        """Returns when the process has exited. Its data directory is kept."""
        if self._process is not None:
            self._process.send_signal(signal_number)
            self._process.wait(TIMEOUT_SECONDS)
            self._process = None
