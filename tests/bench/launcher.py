"""Finds, builds and starts the benchmark targets, and implements the harness's side of their protocol."""

import atexit
import functools
import importlib.util
import os
import re
import select
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self

BENCH_DIRECTORY = Path(__file__).resolve().parent
BASELINE_DIRECTORY = BENCH_DIRECTORY / "baselines"
SOURCE_ROOT = BENCH_DIRECTORY.parents[1]
ROUTE_TARGET = [sys.executable, str(BENCH_DIRECTORY / "route_target.py")]
MESSAGING_TARGET = [sys.executable, str(BENCH_DIRECTORY / "messaging_target.py")]
HTTP_TARGET = [sys.executable, str(BENCH_DIRECTORY / "http_target.py")]
KAFKA_TARGET = [sys.executable, str(BENCH_DIRECTORY / "kafka_target.py")]
MANAGEMENT_TARGET = [sys.executable, str(BENCH_DIRECTORY / "management_target.py")]
CAMEL_VERSION = "4.22.3"
OLDER_CAMEL_VERSION = "4.17.0"  # for the AMQP, TCP and jsonpath rows
MIN_JAVA_VERSION = 25
ROUND_TIMEOUT_SECONDS = 120

# Maps each target's name to its program and arguments. Meson builds the C and C++ programs.
PROGRAMS = {
    "drover-platform": ("drover-pool", "platform"),
    "drover-fixed": ("drover-pool", "fixed"),
    "drover-work-stealing": ("drover-pool", "work-stealing"),
    "drover-parallel": ("drover-parallel", "work-stealing"),
    "drover-parallel-platform": ("drover-parallel", "platform"),
    "drover-priority": ("drover-priority",),
    "drover-virtual": ("drover-virtual",),
    "drover-stop": ("drover-stop",),
    "drover": ("command",),
    "drover-timed": ("drover-pool", "platform", "timed"),
    "drover-metrics": ("command", "drover.management.metrics.port=0"),
    "drover-no-histograms": (
        "command",
        "drover.management.metrics.port=0",
        "drover.management.metrics.histograms=false",
    ),
    "drover-unmanaged": ("command", "drover.management.dbus.enabled=false"),
    "drover-dbus": ("management",),
    "camel-g1": ("camel", "G1"),
    "camel-parallel": ("camel", "Parallel"),
    "camel-steps-g1": ("steps-camel", "G1"),
    "camel-steps-parallel": ("steps-camel", "Parallel"),
    "camel-jsonpath-g1": ("jsonpath-camel", "G1"),
    "camel-jsonpath-parallel": ("jsonpath-camel", "Parallel"),
    "drover-kafka": ("kafka-drover",),
    "camel-kafka-g1": ("kafka-camel", "G1"),
    "camel-kafka-parallel": ("kafka-camel", "Parallel"),
    "drover-amqp": ("amqp-drover",),
    "camel-amqp-g1": ("amqp-camel", "G1"),
    "camel-amqp-parallel": ("amqp-camel", "Parallel"),
    "drover-tcp": ("tcp-drover",),
    "camel-tcp-g1": ("tcp-camel", "G1"),
    "camel-tcp-parallel": ("tcp-camel", "Parallel"),
    "drover-http": ("http-drover",),
    "camel-http-g1": ("http-camel", "G1"),
    "camel-http-parallel": ("http-camel", "Parallel"),
    "gthreadpool": ("gthreadpool",),
    "gthreadpool-sorted": ("gthreadpool-sorted",),
    "libuv": ("libuv",),
    "tbb-arena": ("tbb", "arena"),
    "tbb-group": ("tbb", "group"),
    "tbb-parallel": ("tbb-parallel",),
    "openmp": ("openmp",),
    "rayon": ("rust", "rayon"),
    "tokio": ("rust", "tokio"),
    "jdk-executor": ("java", "Pools", "executor"),
    "jdk-executor-array": ("java", "Pools", "executor-array"),
    "jdk-forkjoin": ("java", "Pools", "forkjoin"),
    "jdk-priority": ("java", "PriorityPool"),
    "jdk-virtual": ("java", "VirtualThreads"),
    "go": ("go",),
    "drover-python": ("python", "drover"),
    "python-executor": ("python", "standard"),
    "from-vala": ("binding.vala",),
    "from-python": ("binding.py",),
    "from-javascript": ("binding.js",),
    "from-lua": ("binding.lua",),
}


class TargetUnavailableError(Exception):
    """A target cannot run on this machine, and is skipped. The message gives the reason."""


class TargetError(Exception):
    """A target failed to compile, crashed, timed out or did not run every task."""


@functools.cache
def find_java_tool(name: str) -> str:
    """Returns the path of `name` (java or javac): in $JAVA_HOME/bin if that variable is set, and otherwise on $PATH."""
    java_home = os.environ.get("JAVA_HOME")
    path = shutil.which(name, path=f"{java_home}/bin" if java_home else None)
    if path is None:
        location = "$JAVA_HOME/bin" if java_home else "$PATH"
        raise TargetUnavailableError(f"{name} is not in {location}; Java {MIN_JAVA_VERSION} is required")
    output = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout
    version = re.search(r"\d+", output)
    if version is None or int(version[0]) < MIN_JAVA_VERSION:
        raise TargetUnavailableError(f"{path} is older than Java {MIN_JAVA_VERSION}")
    return path


class Launcher:
    """Provides the command line of each target for one build directory, compiling or downloading it on first use."""

    def __init__(self, build_directory: Path) -> None:
        self._build_directory = build_directory
        self._output_directory = build_directory / "tests/bench"
        self._drover = str(build_directory / "tools/drover")
        self._commands: dict[str, list[str]] = {}
        os.environ["DROVER_BENCH_ECHO_LOAD"] = str(self._output_directory / "echo-load")
        os.environ["DROVER_BENCH_BUILD"] = str(build_directory)
        # A run must neither write to the user's store nor restore the messages of an earlier run.
        self._state_directory = tempfile.TemporaryDirectory(prefix="state-", dir=build_directory)
        atexit.register(self._state_directory.cleanup)
        os.environ["XDG_STATE_HOME"] = self._state_directory.name
        os.environ.pop("STATE_DIRECTORY", None)

    def get_command(self, name: str) -> list[str]:
        program, *arguments = PROGRAMS[name]
        if program not in self._commands:
            self._commands[program] = self._prepare_program(program)
        return self._commands[program] + arguments

    def get_warm_up_rounds(self, name: str) -> int:
        return 3 if PROGRAMS[name][0].endswith(("java", "camel")) else 1

    def _has_component(self, name: str) -> bool:
        return (self._build_directory / f"plugins/drover-component-{name}.so").exists()

    def _prepare_program(self, program: str) -> list[str]:
        output = self._output_directory / program
        if program == "java":
            self._run_compiler(
                [
                    find_java_tool("javac"),
                    "--release",
                    str(MIN_JAVA_VERSION),
                    "-d",
                    output,
                    *BASELINE_DIRECTORY.glob("*.java"),
                ]
            )
            return [find_java_tool("java"), "-cp", str(output)]
        if program == "command":
            return [*ROUTE_TARGET, "drover", self._drover]
        if program == "management":
            return [*MANAGEMENT_TARGET, self._drover]
        if program == "camel":
            return [*ROUTE_TARGET, *self._fetch_camel("pom.xml")]
        if program == "steps-camel":
            return [*ROUTE_TARGET, *self._fetch_camel("steps.pom.xml")]
        if program == "jsonpath-camel":
            return [*ROUTE_TARGET, *self._fetch_camel("steps.pom.xml", OLDER_CAMEL_VERSION)]
        if program == "kafka-drover":
            if not self._has_component("kafka"):
                raise TargetUnavailableError("the kafka component was not built")
            return [*self._kafka_command, "drover", self._drover]
        if program == "kafka-camel":
            camel_arguments = self._fetch_camel("kafka.pom.xml")
            return [*self._kafka_command, *camel_arguments]
        if program.startswith(("amqp-", "tcp-")):
            script = self._amqp_command if program.startswith("amqp") else MESSAGING_TARGET
            if program.endswith("camel"):
                return [*script, *self._fetch_camel("../../servers/camel-messaging.pom.xml", OLDER_CAMEL_VERSION)]
            return [*script, "drover", self._drover]
        if program.startswith("http-"):
            return [*HTTP_TARGET, *self._prepare_http(program, output)]
        if program == "python":
            return self._prepare_binding(BASELINE_DIRECTORY / "executors.py")
        if program.startswith("binding."):
            return self._prepare_binding(BENCH_DIRECTORY / "targets" / program)
        if program == "rust":
            if shutil.which("cargo") is None:
                raise TargetUnavailableError("cargo is not in $PATH")
            manifest = BASELINE_DIRECTORY / "rust/Cargo.toml"
            self._run_compiler(["cargo", "build", "-qr", "--manifest-path", manifest, "--target-dir", output])
            return [str(output / "release/baselines")]
        if program == "go":
            if shutil.which("go") is None:
                raise TargetUnavailableError("go is not in $PATH")
            self._run_compiler(["go", "build", "-C", BASELINE_DIRECTORY / "go", "-buildvcs=false", "-o", output])
        if not output.exists():
            raise TargetUnavailableError(f"{output} was not built; install its dependencies and reconfigure")
        return [str(output)]

    def _prepare_binding(self, source: Path) -> list[str]:
        build = self._build_directory
        tool = {".py": [sys.executable], ".js": ["gjs", "-m"], ".lua": ["lua5.3"], ".vala": ["valac"]}[source.suffix]
        environment = [
            "env",
            f"GI_TYPELIB_PATH={build}/libcore",
            f"LD_LIBRARY_PATH={build}/libcore",
            f"PYTHONPATH={build}/bindings/python",
            f"LUA_PATH={SOURCE_ROOT}/bindings/lua/?.lua;;",
            f"PKG_CONFIG_PATH={build}/meson-uninstalled",
        ]
        if not (build / "bindings/python/gi").exists() or shutil.which(tool[0]) is None:
            raise TargetUnavailableError(f"it requires {tool[0]} and a build with the bindings")
        if source.suffix != ".vala":
            return [*environment, *tool, str(source)]
        self._run_compiler(
            [
                *environment,
                *tool,
                "--fatal-warnings",
                "-X",
                "-w",
                "-X",
                "-O2",
                f"--vapidir={build}/bindings",
                "--pkg=drover-1.0",
                "--pkg=gio-2.0",
                "-d",
                self._output_directory,
                "-o",
                source.stem,
                source,
            ]
        )
        return [*environment, str(self._output_directory / source.stem)]

    def _prepare_http(self, program: str, output: Path) -> list[str]:
        if not (self._has_component("http") and self._has_component("platform-http")):
            raise TargetUnavailableError("the HTTP components were not built")
        if program == "http-drover":
            return ["drover", self._drover]
        kind, java, class_path, version = self._fetch_camel("http.pom.xml")
        self._run_compiler(
            [
                find_java_tool("javac"),
                "-cp",
                class_path,
                "-d",
                output,
                SOURCE_ROOT / "tests/servers/HttpServerListener.java",
            ]
        )
        return [kind, java, f"{output}:{class_path}", version]

    def _fetch_camel(self, pom: str, version: str = CAMEL_VERSION) -> list[str]:
        """Downloads the dependencies in `pom`, and returns the arguments with which route_target.py runs Camel."""
        java = find_java_tool("java")
        class_path_file = self._output_directory / f"camel-{version}-{Path(pom).name}.classpath"
        if shutil.which("mvn") is None:
            raise TargetUnavailableError("mvn is not in $PATH")
        if (
            not class_path_file.exists()
            and subprocess.run(
                [
                    "mvn",
                    "-B",
                    "-q",
                    "-f",
                    BASELINE_DIRECTORY / pom,
                    f"-Dcamel={version}",
                    "dependency:build-classpath",
                    f"-Dmdep.outputFile={class_path_file}",
                ],
                stdout=sys.stderr,
                check=False,
            ).returncode
            != 0
        ):
            raise TargetUnavailableError(f"Maven could not download Camel {version} for {pom}")
        return ["camel", java, class_path_file.read_text(), version]

    @functools.cached_property
    def _kafka_command(self) -> list[str]:
        """The command prefix of the Kafka targets. They share one broker, so that its JVM is equally warm for each."""
        if shutil.which("mvn") is None or shutil.which("kcat") is None:
            raise TargetUnavailableError("the Kafka broker requires Maven and kcat")
        return self._start_broker("KAFKA", KAFKA_TARGET)

    @functools.cached_property
    def _amqp_command(self) -> list[str]:
        """The command prefix of the AMQP targets, which also share one broker."""
        if shutil.which("mvn") is None or importlib.util.find_spec("proton") is None or not self._has_component("amqp"):
            raise TargetUnavailableError("it requires Maven, Proton's Python binding and the amqp component")
        return self._start_broker("AMQP", MESSAGING_TARGET)

    @staticmethod
    def _start_broker(name: str, script: list[str]) -> list[str]:
        """Starts a broker, which prints its address instead of a version, and returns a command that uses it."""
        broker = TargetProcess(name, [*script, "broker"], None)
        atexit.register(broker.__exit__)
        return ["env", f"DROVER_BENCH_{name}={broker.version}", *script]

    @staticmethod
    def _run_compiler(command: list[str | Path]) -> None:
        if (status := subprocess.run(command, check=False).returncode) != 0:
            raise TargetError(f"{command[0]} exited with status {status}")


class TargetProcess:
    """A running target. It prints its version, and then replies to each request with one line."""

    def __init__(self, name: str, command: list[str], cpus: list[int] | None) -> None:
        self._name = name
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            preexec_fn=None if cpus is None else lambda: os.sched_setaffinity(0, cpus),
        )
        self.version = self._read_line("startup")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.communicate()

    def run_round(self, workload: str, count: int, workers: int, producers: int) -> float:
        assert self._process.stdin is not None
        self._process.stdin.write(f"{workload} {count} {workers} {producers}\n".encode())
        completed_count, measurement = self._read_line(workload).split()
        if int(completed_count) != count:
            raise TargetError(f"{self._name} completed {completed_count} of {count} tasks during {workload}")
        return float(measurement)

    def _read_line(self, phase: str) -> str:
        assert self._process.stdout is not None
        if not select.select([self._process.stdout], [], [], ROUND_TIMEOUT_SECONDS)[0]:
            self._process.kill()
            raise TargetError(f"{self._name} timed out after {ROUND_TIMEOUT_SECONDS} s during {phase}")
        if not (line := self._process.stdout.readline()):
            raise TargetError(f"{self._name} exited with status {self._process.wait()} during {phase}")
        return line.decode().strip()
