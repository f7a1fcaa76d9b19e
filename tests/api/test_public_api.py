"""The public headers, the exported symbols and their documentation agree, and compile for every supported consumer."""

import os
import re
import shlex
import subprocess

import pytest

from command import BUILD, ROOT, SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizers add exported symbols, and the headers are the same")

HEADERS = sorted((ROOT / "include/drover").rglob("*.h"))
DECLARATION = re.compile(r"^DROVER_AVAILABLE_IN_(\d+)_(\d+)\s+(?:G_DECLARE_\w+ \(\w+, (\w+)|[^;(]*?(\w+) \()", re.M)


def read_symbols_file():
    """Returns the release that added each symbol."""
    lines = (ROOT / "libcore/drover.symbols").read_text().splitlines()
    return dict(line.split() for line in lines if not line.startswith("#"))


def read_declarations():
    """Returns the release that each function's version macro names."""
    text = "\n".join(path.read_text() for path in HEADERS)
    return {
        f"{type_}_get_type" if type_ else name: f"{major}.{minor}"
        for major, minor, type_, name in DECLARATION.findall(text)
    }


def compile_source(language, source, *options):
    compiler = os.environ.get("CXX", "c++") if language == "c++" else os.environ.get("CC", "cc")
    glib_flags = subprocess.check_output(["pkg-config", "--cflags-only-I", "gio-2.0"], text=True)
    return subprocess.run(
        [
            *shlex.split(compiler),
            "-x",
            language,
            "-fsyntax-only",
            "-Wall",
            "-Wextra",
            "-Werror",
            *options,
            f"-I{ROOT}/include",
            f"-I{BUILD}/include",
            *shlex.split(glib_flags.replace("-I", "-isystem ")),
            "-",
        ],
        input=source,
        capture_output=True,
        text=True,
    )


def test_the_library_exports_exactly_the_symbols_in_the_symbols_file():
    output = subprocess.check_output(
        ["nm", "--dynamic", "--defined-only", BUILD / "libcore/libdrover-1.0.so"], text=True
    )
    assert {line.split()[-1] for line in output.splitlines()} == set(read_symbols_file())


def test_each_declaration_has_the_version_macro_of_the_release_that_added_it():
    # The enumerations' type functions are generated, all with the same macro.
    generated = re.findall(r"(\w+) \(void\)", (BUILD / "include/drover/drover-enums.h").read_text())
    assert read_declarations() == {
        name: version for name, version in read_symbols_file().items() if name not in generated
    }


def test_each_exported_function_has_a_comment_with_a_since_tag():
    text = "\n".join(path.read_text() for path in [*HEADERS, *(ROOT / "libcore").rglob("*.c")])
    documented = {
        name: re.findall(r"\* Since: (\S+)", body)
        for name, body in re.findall(r"/\*\*\n \* (\w+):(.*?)\*/", text, re.S)
    }
    expected = {name: [version] for name, version in read_symbols_file().items() if not name.endswith("_get_type")}
    assert {name: documented.get(name) for name in expected} == expected


@pytest.mark.parametrize("language, standard", [("c", "c11"), ("c", "c23"), ("c++", "c++11"), ("c++", "c++23")])
def test_the_headers_compile_in_strict_mode(language, standard):
    source = "".join(f"#include <{header.relative_to(ROOT / 'include')}>\n" for header in HEADERS)
    result = compile_source(language, source, f"-std={standard}", "-pedantic")
    assert result.returncode == 0, result.stderr


def test_a_function_that_is_newer_than_the_maximum_allowed_version_gives_a_warning():
    name = next(name for name, version in read_symbols_file().items() if version == "0.2")
    source = f"#include <drover/drover.h>\n#include <drover/drover-unstable.h>\nvoid *address = {name};\n"
    assert compile_source("c", source).returncode == 0
    result = compile_source("c", source, "-DDROVER_VERSION_MAX_ALLOWED=DROVER_VERSION_0_1")
    assert result.returncode != 0 and "Not available before 0.2" in result.stderr


def test_the_version_check_compares_major_then_minor_then_micro():
    major, minor, micro = (f"DROVER_{part}_VERSION" for part in ("MAJOR", "MINOR", "MICRO"))
    result = compile_source(
        "c",
        f"""#include <drover/drover.h>
        static_assert (DROVER_CHECK_VERSION ({major}, {minor}, {micro}));
        static_assert (DROVER_CHECK_VERSION (0, 1, 99));
        static_assert (!DROVER_CHECK_VERSION ({major}, {minor}, {micro} + 1));
        static_assert (!DROVER_CHECK_VERSION ({major}, {minor} + 1, 0));
        static_assert (!DROVER_CHECK_VERSION ({major} + 1, 0, 0));
        """,
        "-std=c23",
    )
    assert result.returncode == 0, result.stderr
