"""Plugins in C++ and Vala, version checks, static linking and the CMake package, against an installation."""

import re
from pathlib import Path

import pytest

from installation import ROOT, Installation, run

SOURCE_DIRECTORY = Path(__file__).parent
CXX_PLUGIN = SOURCE_DIRECTORY / "reverse-plugin.cc"
STATIC_PROGRAM = SOURCE_DIRECTORY / "static-program.c"
STATIC_PLUGINS = ["component-direct", "format-yaml", "language-jsonpath", "pool-platform", "pool-virtual"]
ROUTE = "- from: {uri: 'timer:a?delay=0', steps: [{setBody: {constant: abc}}, {to: '%s'}, {log: 'got ${body}'}]}"


def get_flags(installed: Installation, *modules: str) -> list[str]:
    return run("pkg-config", "--cflags", "--libs", *modules, cwd=None, status=0, **installed.variables).split()


def run_route(installed: Installation, directory: Path, uri: str, status: int = 0) -> str:
    (route := directory / "route.yaml").write_text(ROUTE % uri)
    return run(installed.command, "run", route, "--max-messages=1", status=status, DROVER_PLUGIN_PATH=str(directory))


def configure_cmake(installed: Installation, directory: Path, text: str, status: int = 0) -> str:
    (directory / "CMakeLists.txt").write_text(text)
    return run("cmake", "-GNinja", "-Bbuild", f"-DCMAKE_PREFIX_PATH={installed.prefix}", cwd=directory, status=status)


def check_static_program(installed: Installation, program: Path) -> None:
    """The plugin path has the timer component, which the program must not load."""
    assert "drover" not in run("ldd", program).replace(str(program.parent), "")
    (route := program.parent / "route.yaml").write_text(
        "- from: {uri: 'direct:in', steps: [{threads: {}}, {setBody: {jsonpath: $.text}}, {to: 'reverse:a'}]}"
    )
    assert run(program, route, DROVER_THREADPOOL_FACTORY="virtual").splitlines()[-1] == "cba"

    route.write_text(ROUTE % "reverse:a")
    printed = run(program, route, status=1, DROVER_PLUGIN_PATH=str(installed.library.parent / "drover-1.0"))
    assert '"timer"' in printed and "DROVER_REGISTER_PLUGIN" in printed


def test_a_plugin_in_cxx_and_a_static_program_with_cmake(installed: Installation, tmp_path: Path) -> None:
    configure_cmake(
        installed,
        tmp_path,
        f"""cmake_minimum_required(VERSION 4.4)
        project(test C CXX)
        find_package(Drover 0.2 REQUIRED COMPONENTS {" ".join(STATIC_PLUGINS)})
        set(CMAKE_CXX_VISIBILITY_PRESET hidden)
        add_compile_options(-Wall -Wextra -Wpedantic -Werror)

        add_library(drover-component-reverse MODULE {CXX_PLUGIN})
        set_target_properties(drover-component-reverse PROPERTIES PREFIX "")
        target_link_libraries(drover-component-reverse PRIVATE Drover::Drover)

        add_executable(program {STATIC_PROGRAM} {CXX_PLUGIN})
        target_compile_definitions(program PRIVATE DROVER_STATIC_PLUGIN=reverse)
        target_link_libraries(program PRIVATE {" ".join("Drover::" + name for name in STATIC_PLUGINS)})
        """,
    )
    run("cmake", "--build", "build", cwd=tmp_path)
    assert "got cba" in run_route(installed, tmp_path / "build", "reverse:a")
    check_static_program(installed, tmp_path / "build/program")


def test_a_static_program_with_pkg_config_and_every_plugin(installed: Installation, tmp_path: Path) -> None:
    """Linking every plugin shows that no two define the same symbol, and that each names its libraries."""
    modules = [file.stem for file in installed.library.parent.glob("pkgconfig/drover-1.0-*-*.pc")]
    symbols = ["drover_static_plugin_" + module.removeprefix("drover-1.0-").replace("-", "_") for module in modules]
    options = ["-DDROVER_STATIC_PLUGIN=reverse", "-Wl,--as-needed", *(f"-Wl,--require-defined={s}" for s in symbols)]
    run("cc", STATIC_PROGRAM, CXX_PLUGIN, *options, *get_flags(installed, *modules), "-o", tmp_path / "program")
    check_static_program(installed, tmp_path / "program")


def test_the_manuals_cmake_project(installed: Installation, tmp_path: Path) -> None:
    [text] = re.findall("^```cmake\n(.*?)^```", (ROOT / "docs/installing.md").read_text(), re.M | re.S)
    (tmp_path / "resize.c").symlink_to(ROOT / "examples/resize/resize.c")
    configure_cmake(installed, tmp_path, text)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert "one" in run(tmp_path / "build/resize", "one", cwd=ROOT / "examples/resize")


@pytest.mark.parametrize(
    "arguments, message",
    [("99 REQUIRED", 'requested version "99"'), ("REQUIRED COMPONENTS pool-absent", "pool-absent is not installed")],
)
def test_cmake_names_what_is_missing(installed: Installation, tmp_path: Path, arguments: str, message: str) -> None:
    text = f"cmake_minimum_required(VERSION 4.4)\nproject(test C)\nfind_package(Drover {arguments})"
    assert message in " ".join(configure_cmake(installed, tmp_path, text, status=1).split())


@pytest.mark.parametrize(
    "get_type, message",
    [
        ("g_menu_get_type", "it was built for a newer Drover (0.99; this library is 0."),
        ("drover_later_get_type", "it was probably built for a newer Drover (this library is 0."),
    ],
)
def test_a_plugin_for_a_newer_library_is_refused(
    installed: Installation, tmp_path: Path, get_type: str, message: str
) -> None:
    (tmp_path / "later.c").write_text(f"""#include <drover/drover.h>
        #undef DROVER_MINOR_VERSION
        #define DROVER_MINOR_VERSION 99
        GType drover_later_get_type (void);
        DROVER_DEFINE_PLUGIN (COMPONENT, "later", "A test", {get_type})""")
    plugin = tmp_path / "drover-component-later.so"
    run("cc", "-shared", "-fPIC", tmp_path / "later.c", *get_flags(installed, "drover-1.0"), "-o", plugin)
    assert f"{plugin}: {message}" in run_route(installed, tmp_path, "later:a", status=2)


def test_the_manuals_vala_component(installed: Installation, tmp_path: Path) -> None:
    page = (ROOT / "docs/writing-components.md").read_text()
    [source] = re.findall("^```vala\n(.*?)^```", page, re.M | re.S)
    [command] = re.findall("^valac .*", page, re.M)
    (tmp_path / "greet.vala").write_text(source)
    data_directories = f"{installed.prefix}/share:/usr/share"
    run("sh", "-c", command, cwd=tmp_path, status=0, XDG_DATA_DIRS=data_directories, **installed.variables)
    assert "got Hi, you" in run_route(installed, tmp_path, "greet:you?greeting=Hi")
    printed = run(installed.command, "plugin", "test", tmp_path / "drover-component-greet.so", "--uri=greet:you")
    assert "fails 0 of 4" in printed
