"""Tests each language binding in its interpreter. meson.build sets the variables that locate the built library."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pytest

TEST_DIRECTORY = Path(__file__).resolve().parent
ROOT = TEST_DIRECTORY.parent.parent
BUILD = Path(os.environ["DROVER_BUILD"])
IS_FULL_RUN = "DROVER_TEST_FULL" in os.environ
INTERPRETERS = {"py": [sys.executable], "js": ["gjs", "-m"], "lua": ["lua5.3"]}
LANGUAGES = [*INTERPRETERS, "vala"]
type CommandFactory = Callable[[Path], list[str]]

EXPECTED_OUTPUT = """\
factory {factory}
sum 385
task failed
future 49
route HELLO! failed refused AGAIN!
retained HELLO
custom strategy
service stopped with 0 pending
drained 5
"""


@pytest.fixture(scope="session")
def get_command(tmp_path_factory: pytest.TempPathFactory) -> CommandFactory:
    """A function that returns the command line that runs a source file. It compiles a Vala file on first use."""
    output_directory = tmp_path_factory.mktemp("vala")

    def create_command(source: Path) -> list[str]:
        if source.suffix != ".vala":
            return [*INTERPRETERS[source.suffix[1:]], str(source)]
        if not (output_directory / source.stem).exists():
            subprocess.run(
                [
                    "valac",
                    "--fatal-warnings",
                    "-X",
                    "-w",
                    "--vapidir",
                    BUILD / "bindings",
                    "--pkg",
                    "drover-1.0",
                    "--pkg",
                    "gio-2.0",
                    "-o",
                    source.stem,
                    source,
                    ROOT / "examples/vala-pool/stack-pool.vala",
                ],
                env={**os.environ, "PKG_CONFIG_PATH": str(BUILD / "meson-uninstalled")},
                cwd=output_directory,
                check=True,
            )
        return [str(output_directory / source.stem)]

    return create_command


def run_program(arguments: list[str], **environment: str) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        arguments,
        cwd=TEST_DIRECTORY,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=40,
        check=False,
    )
    assert result.returncode == 0 and "CRITICAL" not in result.stderr, result.stderr
    return result


@pytest.mark.parametrize("language", INTERPRETERS)
@pytest.mark.parametrize("factory", ["work-stealing", "virtual"])
def test_chains_and_groups_carry_values(get_command: CommandFactory, language: str, factory: str) -> None:
    result = run_program(get_command(TEST_DIRECTORY / f"compose.{language}"), DROVER_THREADPOOL_FACTORY=factory)
    assert result.stdout == "product 42\nrecovered true\nsum 14\n"


@pytest.mark.parametrize(
    "language, factory",
    [
        *(
            (language, factory)
            for language in LANGUAGES
            for factory in ("platform", "fixed", "virtual", "work-stealing")
        ),
        ("py", "custom"),
        ("vala", "custom"),
    ],
)
def test_scenario(get_command: CommandFactory, language: str, factory: str) -> None:
    thread_check = "" if language == "vala" else "wrong thread 0\n"  # native code may run on any thread
    output = run_program(get_command(TEST_DIRECTORY / f"scenario.{language}"), FACTORY=factory).stdout
    assert output == EXPECTED_OUTPUT.format(factory=factory) + thread_check


@pytest.mark.parametrize("factory", ["platform", "virtual"])
def test_components_and_a_strategy_in_vala(get_command: CommandFactory, factory: str) -> None:
    output = run_program(get_command(TEST_DIRECTORY / "component.vala"), DROVER_THREADPOOL_FACTORY=factory).stdout
    assert sorted(output.splitlines()) == ["1 acknowledged", "2 refused", "3 acknowledged", "result <1!><3!>"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_tasks_leak_nothing(get_command: CommandFactory, language: str) -> None:
    """malloc's minimum chunk is 32 bytes, so a leak per task would grow the RSS by over 8 bytes a task every round."""
    task_count = 500_000 if IS_FULL_RUN else 20_000
    rss_samples = []
    with subprocess.Popen(
        get_command(TEST_DIRECTORY / f"workload.{language}"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdin is not None and process.stdout is not None
        for _ in range(4):
            print(task_count, file=process.stdin, flush=True)
            assert int(process.stdout.readline()) == task_count
            resident_pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            rss_samples.append(resident_pages * os.sysconf("SC_PAGESIZE"))
    assert process.returncode == 0
    assert min(after - before for before, after in pairwise(rss_samples)) < 8 * task_count, rss_samples


LIVE_POOL_PROGRAMS = {
    "py": """
import gi, threading
gi.require_version("Drover", "1.0")
from gi.repository import Drover
context = Drover.Context()
context.add_route(Drover.RouteBuilder.new("timer:x?delay=-1").process(lambda exchange: None))
context.start()
pool = context.get_executor_manager().create_pool("live", None)
pool.submit(threading.Event().wait)
results = pool.map(abs, range(5000))
""",
    "js": """
import Drover from 'gi://Drover?version=1.0';
const context = new Drover.Context();
context.add_route(Drover.RouteBuilder.new('timer:x?delay=-1').process(Drover.Processor.new(() => true)));
context.start();
const pool = context.get_executor_manager().create_pool('live', null);
for (let i = 0; i < 50; i++)
    pool.execute(() => {});
""",
    "lua": """
local Drover = require('lgi').require('Drover', '1.0')
local context = Drover.Context()
context:add_route(Drover.RouteBuilder.new('timer:x?delay=-1'):process(Drover.Processor.new(function() return true end)))
assert(context:start())
local pool = context:get_executor_manager():create_pool('live')
for _ = 1, 50 do pool:execute(function() end) end
""",
}


@pytest.mark.parametrize("factory", ["platform", "virtual"])
@pytest.mark.parametrize("language", LIVE_POOL_PROGRAMS)
def test_exit_with_live_pools_neither_hangs_nor_crashes(
    get_command: CommandFactory, tmp_path: Path, language: str, factory: str
) -> None:
    source = tmp_path / f"live.{language}"
    source.write_text(LIVE_POOL_PROGRAMS[language])
    for _ in range(50 if IS_FULL_RUN else 3):
        run_program(get_command(source), DROVER_THREADPOOL_FACTORY=factory)


MANUAL = (ROOT / "README.md").read_text() + (ROOT / "docs/bindings.md").read_text()
SAMPLES = re.findall(r"^```(python|js|lua|vala)\n(.*?)^```", MANUAL, re.M | re.S)
# That page's Vala sample is a plugin, which tests/install builds.
SAMPLES += re.findall(r"^```(python)\n(.*?)^```", (ROOT / "docs/writing-components.md").read_text(), re.M | re.S)


@pytest.mark.parametrize("index", range(len(SAMPLES)))
def test_manual_sample(get_command: CommandFactory, tmp_path: Path, index: int) -> None:
    """Each sample is a complete program. Its comments that begin with "→" are its expected output."""
    language, text = SAMPLES[index]
    source = tmp_path / f"sample{index}.{language.replace('python', 'py')}"
    source.write_text(text)
    assert run_program(get_command(source)).stdout.splitlines() == re.findall("→ (.*)", text) != []


def test_no_ptr_array_is_returned_with_transfer_full() -> None:
    """The arrays have a free function, so (transfer full) would free each item twice. Use (transfer container)."""
    namespace = "{http://www.gtk.org/introspection/core/1.0}"
    transfers = {
        value.get("transfer-ownership")
        for value in ElementTree.parse(BUILD / "libcore/Drover-1.0.gir").iter(namespace + "return-value")
        if value.find(namespace + "array[@name='GLib.PtrArray']") is not None
    }
    assert transfers == {"none", "container"}


def test_python_rejects_a_task_during_interpreter_exit(get_command: CommandFactory, tmp_path: Path) -> None:
    """An atexit handler registered before the import runs after Drover's. An accepted task would never complete."""
    source = tmp_path / "submit_at_exit.py"
    source.write_text("import atexit\natexit.register(lambda: pool.submit(print))\n" + LIVE_POOL_PROGRAMS["py"])
    assert "the interpreter is exiting" in run_program(get_command(source)).stderr


def test_a_lua_value_remains_valid_after_it_is_replaced(get_command: CommandFactory, tmp_path: Path) -> None:
    source = tmp_path / "retained.lua"
    source.write_text("""
local Drover = require('lgi').require('Drover', '1.0')
local exchange = Drover.Exchange.new()
local function set_values(text)
  exchange:set_body(Drover.Value.new_text(text .. '-body', -1))
  exchange:set_header('name', Drover.Value.new_text(text .. '-header', -1))
  exchange:set_property('name', Drover.Value.new_text(text .. '-property', -1))
  collectgarbage()
end
set_values('old')
local body, header, property = exchange:get_body(), exchange:get_header('name'), exchange:get_property('name')
local item = Drover.Value.new_text('old-item', -1):get_item(0)
set_values('new')
set_values('end')
print(body:get_text(), header:get_text(), property:get_text(), item:get_text())
""")
    assert run_program(get_command(source)).stdout.split() == ["old-body", "old-header", "old-property", "old-item"]


def test_lua_stops_one_route(get_command: CommandFactory, tmp_path: Path) -> None:
    """lgi aborts on any function that takes a GError."""
    source = tmp_path / "control.lua"
    source.write_text("""
local Drover = require('lgi').require('Drover', '1.0')
local context = Drover.Context()
assert(context:add_route(Drover.RouteBuilder.new('direct:a'):option('id', 'route-a'):step('setBody', 'a')))
assert(context:start())
assert(context:get_controller():perform('route-a', 'STOP', -1, 'backend unavailable'))
print(context:get_controller():lookup('route-a'):dup_failure().message)
assert(context:stop())
""")
    assert run_program(get_command(source)).stdout == "backend unavailable\n"


FAILURE_PROGRAMS = {
    "py": """
import gi
gi.require_version("Drover", "1.0")
from gi.repository import Drover, GLib
for fail_exchange, fail_promise, cause in ("fail", "fail", "text"), ("take_error", "reject", GLib.Error("error")):
    exchange, promise = Drover.Exchange.new(), Drover.Future.new_promise()
    getattr(exchange, fail_exchange)(cause)
    assert getattr(promise, fail_promise)(cause)
    try:
        promise.wait()
    except GLib.Error as error:
        print(exchange.get_error().message, error.message)
""",
    "js": """
import Drover from 'gi://Drover?version=1.0';
import Gio from 'gi://Gio';
const ioError = new Gio.IOErrorEnum({code: Gio.IOErrorEnum.CLOSED, message: 'error'});
for (const [failExchange, failPromise, cause] of [['fail', 'fail', 'text'], ['take_error', 'reject', ioError]]) {
    const exchange = Drover.Exchange.new(), promise = Drover.Future.new_promise();
    exchange[failExchange](cause);
    promise[failPromise](cause);
    try {
        promise.wait(-1, null);
    } catch (error) {
        print(exchange.get_error().message, error.message);
    }
}
""",
    "lua": """
local lgi = require('lgi')
local Drover = lgi.require('Drover', '1.0')
local io_error = lgi.GLib.Error(lgi.Gio.IOErrorEnum, 'CLOSED', 'error')
for _, case in ipairs({{'fail', 'fail', 'text'}, {'take_error', 'reject', io_error}}) do
  local exchange, promise = Drover.Exchange.new(), Drover.Future.new_promise()
  exchange[case[1]](exchange, case[3])
  assert(promise[case[2]](promise, case[3]))
  print(exchange:get_error().message, select(2, promise:wait(-1)).message)
end
assert(select(2, pcall(Drover.Endpoint.set_health_error, nil, io_error)):find('cannot be written in Lua'))
""",
}


@pytest.mark.parametrize("language", FAILURE_PROGRAMS)
def test_failing_an_exchange_and_a_promise(get_command: CommandFactory, tmp_path: Path, language: str) -> None:
    source = tmp_path / f"failing.{language}"
    source.write_text(FAILURE_PROGRAMS[language])
    assert run_program(get_command(source)).stdout.split() == ["text", "text", "error", "error"]


def test_lua_overrides_each_method_that_takes_an_error() -> None:
    namespace = "{http://www.gtk.org/introspection/core/1.0}"
    methods = {
        method.get("name")
        for method in ElementTree.parse(BUILD / "libcore/Drover-1.0.gir").iter()
        if method.tag in (namespace + "method", namespace + "constructor")
        and method.get("introspectable") != "0"
        and method.find("{*}parameters/{*}parameter/{*}type[@name='GLib.Error']") is not None
    }
    overrides = (ROOT / "bindings/lua/lgi/override/Drover.lua").read_text().partition("local function fail")[2]
    assert methods == set(re.findall(r"_method\.(\w+)", overrides))
