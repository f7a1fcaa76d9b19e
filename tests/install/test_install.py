"""The files that `meson install` installs."""

import re
from pathlib import Path

import pytest

from installation import ROOT, Installation, run


@pytest.mark.parametrize(
    "name",
    [
        "drover.h",
        "drover-1.0.pc",
        "Drover-1.0.gir",
        "Drover-1.0.typelib",
        "drover-1.0.vapi",
        "drover-1.0.deps",
        "drover-pool-platform.so",
        "class.Context.html",
    ],
)
def test_file_is_installed(installed: Installation, name: str) -> None:
    assert installed.find(name).stat().st_size > 0


def test_it_runs_the_orders_example(installed: Installation, tmp_path: Path) -> None:
    installed.run_orders(tmp_path)


def test_python_finds_its_overrides(installed: Installation) -> None:
    installed.run_python()


def test_the_manuals_c_program_builds_with_pkg_config(installed: Installation, tmp_path: Path) -> None:
    [text] = re.findall("^```c\n(.*?)^```", (ROOT / "docs/bindings.md").read_text(), re.M | re.S)
    (tmp_path / "main.c").write_text(text)
    flags = run("pkg-config", "--cflags", "--libs", "drover-1.0", cwd=None, status=0, **installed.variables).split()
    run("cc", "-Wall", "-Werror", "main.c", *flags, cwd=tmp_path)
    printed = run(tmp_path / "a.out", LD_LIBRARY_PATH=str(installed.library.parent))
    assert printed.splitlines() == re.findall("→ (.*)", text)


def list_exported_symbols(file: Path) -> set[str]:
    return {line.split()[-1] for line in run("nm", "--dynamic", "--defined-only", file).splitlines()}


def read_headers(installed: Installation) -> str:
    text = "".join(header.read_text() for header in installed.find("drover.h").parent.rglob("*.h"))
    return re.sub(r"/\*.*?\*/|^#(.*?[^\\])$", "", text, flags=re.S | re.M)


def test_a_plugin_exports_only_its_descriptor(installed: Installation) -> None:
    plugins = list(installed.library.parent.glob("drover-1.0/*.so"))
    assert plugins and {plugin.name: list_exported_symbols(plugin) for plugin in plugins} == {
        plugin.name: {"drover_plugin_descriptor"} for plugin in plugins
    }


def test_each_class_struct_has_padding(installed: Installation) -> None:
    """An interface needs none, since GObject allocates it."""
    classes = re.findall(r"struct _(\w+Class)\s*\{(.*?)\};", read_headers(installed), re.S)
    assert classes and [name for name, fields in classes if "padding[" not in fields] == []


def test_the_man_page_has_each_command_and_no_warning(installed: Installation) -> None:
    page = run("man", "--warnings", "--local-file", installed.find("drover.1"), MANWIDTH="200")
    commands = re.findall(r"^  ([a-z]+) ", run(installed.command, "--help"), re.M)
    assert "warning" not in page and commands
    assert [command for command in commands if f"drover {command} " not in page] == []


@pytest.mark.parametrize(
    "line, expected",
    [
        ("ch", "check"),
        ("run --max-s", "--max-seconds"),
        ("inspect work-", "work-stealing"),
        ("plugin new str", "strategy"),
        ("plugin test --tr", "--traits"),
    ],
)
def test_completion(installed: Installation, line: str, expected: str) -> None:
    script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _drover; echo "${COMPREPLY[@]}"'
    completion = installed.prefix / "share/bash-completion/completions/drover"
    assert run("bash", "-c", script, completion, installed.command, *line.split()) == expected + "\n"
