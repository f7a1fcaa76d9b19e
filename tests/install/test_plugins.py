"""Plugins that are written outside the tree, against an installation."""

import re
import shutil
from pathlib import Path

import pytest

from installation import ROOT, TOOLCHAIN_PATH, Installation, run


def build_template(installed: Installation, directory: Path, kind: str, name: str, *edits: tuple[str, str]) -> Path:
    """Builds the template of `kind`, after applying the (old, replacement) pairs of `edits` to its source."""
    run(installed.command, "plugin", "new", kind, name, cwd=directory)
    source = directory / name / f"{name}.c"
    for old, replacement in edits:
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, replacement, 1))
    return installed.build(directory / name)


def write_route(directory: Path, uri: str, *steps: str) -> Path:
    (directory / "route.yaml").write_text(f"- from: {{uri: '{uri}', steps: [{', '.join(steps)}]}}\n")
    return directory / "route.yaml"


def test_the_manuals_first_plugin(installed: Installation, tmp_path: Path) -> None:
    [script] = re.findall("^```sh\n(.*?)^```", (ROOT / "docs/plugins.md").read_text(), re.M | re.S)
    printed = run(
        "bash",
        "-ec",
        script,
        cwd=tmp_path,
        status=0,
        PATH=f"{installed.command.parent}:{TOOLCHAIN_PATH}",
        **installed.variables,
    )
    assert "my-pool (pool): Runs tasks" in printed
    assert len((tmp_path / "my-pool/my-pool.c").read_text().splitlines()) < 120
    run("meson", "install", "-C", "my-pool/build", "--destdir", tmp_path / "stage", cwd=tmp_path)
    assert Path(f"{tmp_path}/stage{installed.library.parent}/drover-1.0/drover-pool-my-pool.so").exists()


def test_a_new_component_and_its_options(installed: Installation, tmp_path: Path) -> None:
    build = build_template(installed, tmp_path, "component", "greet")
    run("meson", "test", cwd=build)
    path = f"--property=drover.plugin-path={build}"
    assert "greeting (text; Hello)" in run(installed.command, "inspect", "greet", path)
    file = write_route(tmp_path, "greet:a?count=2", "to: 'greet:you?greeting=Hi'", "log: '${body}'")
    assert run(installed.command, "run", file, "--max-messages=2", path).count("Hi, you") == 2
    assert 'did you mean "count"' in run(
        installed.command, "check", write_route(tmp_path, "greet:a?cont=2", "log: x"), path, status=2
    )


def test_a_new_strategy_and_its_options(installed: Installation, tmp_path: Path) -> None:
    build = build_template(installed, tmp_path, "strategy", "loud")
    run("meson", "test", cwd=build)
    arguments: list[str | Path] = [
        installed.command,
        "run",
        write_route(tmp_path, "timer:a?delay=0", "log: x"),
        "--max-messages=1",
        "-p",
        "drover.shutdown.strategy=loud",
    ]
    assert "Draining " in run(*arguments, DROVER_PLUGIN_PATH=str(build))
    assert "Draining " not in run(*arguments, "-p", "drover.shutdown.announce=false", DROVER_PLUGIN_PATH=str(build))


def test_a_new_processor(installed: Installation, tmp_path: Path) -> None:
    build = build_template(installed, tmp_path, "processor", "digest")
    run("meson", "test", cwd=build)
    for step in ("process", "bean"):
        file = write_route(
            tmp_path,
            "timer:a?delay=0",
            "setBody: {constant: abc}",
            f"{step}: {{ref: digest}}",
            "log: '${header.sha256}'",
        )
        assert "ba7816bf" in run(installed.command, "run", file, "--max-messages=1", DROVER_PLUGIN_PATH=str(build))
    assert 'did you mean "digest"' in run(
        installed.command,
        "check",
        write_route(tmp_path, "timer:a", "bean: digst"),
        status=2,
        DROVER_PLUGIN_PATH=str(build),
    )


PUSH = "  g_sequence_insert_sorted (self->entries, g_memdup2 (&entry, sizeof entry), compare_entries, NULL);\n"
RUNS_ONCE = "tasks/each-runs-once-and-is-destroyed-once"


@pytest.mark.parametrize(
    "kind, edit, rule, cause",
    [
        pytest.param(
            "pool",
            (PUSH, "  if (sequence_number != 99)\n  " + PUSH),
            RUNS_ONCE,
            "got: a hang, while waiting for",
            id="loses-a-task",
        ),
        pytest.param(
            "pool",
            (PUSH, "  for (int i = 0; i <= (sequence_number == 99); i++)\n  " + PUSH),
            RUNS_ONCE,
            "",
            id="runs-one-twice",
        ),
        pytest.param(
            "pool",
            ("  g_sequence_free (", "  while (TRUE)\n    g_usleep (G_USEC_PER_SEC);\n  g_sequence_free ("),
            "shutdown/shutdown-finishes-what-is-queued",
            "timed out after",
            id="hangs-at-shutdown",
        ),
        pytest.param(
            "strategy",
            (
                "  DROVER_DEFAULT_SHUTDOWN_STRATEGY_CLASS (faulty_strategy_parent_class)->drain (strategy, shutdown);",
                "  drover_shutdown_force (shutdown);",
            ),
            "stop/the-intake-closes-and-work-in-flight-finishes",
            "drover_work_end",
            id="does-not-drain",
        ),
        pytest.param(
            "component",
            ('"The first word of the reply"', "NULL"),
            "declarations/each-option-has-a-summary-and-a-field",
            "greeting has no summary",
            id="undocumented",
        ),
    ],
)
def test_the_suite_names_a_broken_rule(
    installed: Installation, tmp_path: Path, kind: str, edit: tuple[str, str], rule: str, cause: str
) -> None:
    file = build_template(installed, tmp_path, kind, "faulty", edit) / f"drover-{kind}-faulty.so"
    printed = run(installed.command, "plugin", "test", file, "--timeout=2", f"--rule={rule}", status=1)
    assert f"not ok 1 - {rule}\n" in printed and cause in printed


def test_the_priority_pool(installed: Installation, tmp_path: Path) -> None:
    build = installed.build(shutil.copytree(ROOT / "examples/priority-pool", tmp_path / "priority"))
    run("meson", "test", cwd=build)
    path = f"--property=drover.plugin-path={build}"
    assert "drover.threadpool.priority.head-start (number; 1000)" in run(installed.command, "inspect", "priority", path)
    for option, expected_error in [("head-stat=1", 'did you mean "head-start"'), ("head-start=soon", "soon")]:
        assert expected_error in run(
            installed.command,
            "check",
            write_route(tmp_path, "timer:a", "log: x"),
            path,
            "-p",
            f"drover.threadpool.priority.{option}",
            status=2,
        )

    flags = run("pkg-config", "--cflags", "--libs", "drover-1.0", cwd=None, status=0, **installed.variables).split()
    run("cc", Path(__file__).parent / "priority-order.c", *flags, cwd=tmp_path)
    assert (
        run(tmp_path / "a.out", DROVER_PLUGIN_PATH=str(build), LD_LIBRARY_PATH=str(installed.library.parent)) == "abUcd"
    )


def test_the_vala_pool(installed: Installation, tmp_path: Path) -> None:
    run(
        "meson",
        "test",
        "--print-errorlogs",
        cwd=installed.build(shutil.copytree(ROOT / "examples/vala-pool", tmp_path / "vala")),
    )


@pytest.mark.parametrize("name", ["glib-pool", "pinned-pool", "tracing-interceptor"])
def test_an_example_plugin_passes_the_suite(installed: Installation, tmp_path: Path, name: str) -> None:
    build = installed.build(shutil.copytree(ROOT / "examples" / name, tmp_path / name))
    run("meson", "test", "--print-errorlogs", cwd=build)


def test_a_library_that_a_plugin_needs_is_named_when_it_is_missing(installed: Installation, tmp_path: Path) -> None:
    (tmp_path / "empty.c").write_text("")
    run("cc", "-shared", "empty.c", "-o", "libgone.so", cwd=tmp_path)
    run("cc", "-shared", "empty.c", "-L.", "-Wl,--no-as-needed", "-lgone", "-o", "drover-pool-needy.so", cwd=tmp_path)
    (tmp_path / "libgone.so").unlink()
    assert "libgone.so: cannot open" in run(
        installed.command, "plugin", "test", tmp_path / "drover-pool-needy.so", status=2
    )


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("new pol x", 2, 'did you mean "pool"'),
        ("new pool ../x", 2, "invalid name"),
        ("new pool taken", 1, "File exists"),
        ("test fixd", 2, 'did you mean "fixed"'),
        ("test ./fixed.so", 2, "drover-KIND-NAME.so"),
        ("test ./drover-pool-fixed.so", 2, "no such file"),
        ("test fixed --traits=orderd", 2, 'did you mean "ordered"'),
        ("test fixed --rule=nothing", 2, "no rule applies"),
        ("test yaml", 2, "no test cases for the plugin kind"),
        ("test virtual --rule=policies/*", 0, "fails 0 of"),
        ("test seda --uri=seda:x", 0, "fails 0 of 5"),
        ("test direct --uri=direct:x", 0, "fails 0 of 5"),
    ],
)
def test_usage(installed: Installation, tmp_path: Path, arguments: str, status: int, message: str) -> None:
    (tmp_path / "taken").mkdir()
    assert message in run(installed.command, "plugin", *arguments.split(), cwd=tmp_path, status=status)
