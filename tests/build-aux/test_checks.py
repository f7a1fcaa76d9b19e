"""The project's own checks fail on the faults that they exist to find."""

import json
import os
import subprocess
import sys

import pytest

from command import ROOT


def check_layers(directory, sources):
    """Writes `sources`, compiles those of libcore, and returns the exit status and the output of check_layers.py."""
    for name, text in sources.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    (directory / "build/libcore").mkdir(parents=True)
    commands = [
        {"directory": str(directory / "build"), "file": f"../{name}", "output": f"libcore/{index}.o"}
        for index, name in enumerate(sources)
        if name.startswith("libcore/") and name.endswith(".c")
    ]
    for command in commands:
        arguments = ["cc", "-I../libcore", "-I../include", "-c", command["file"], "-o", command["output"]]
        subprocess.run(arguments, cwd=command["directory"], check=True)
    (directory / "build/compile_commands.json").write_text(json.dumps(commands))
    files = [name for name in sources if name.endswith((".c", ".h"))]
    result = subprocess.run(
        [sys.executable, ROOT / "build-aux/check_layers.py", "build", *files],
        cwd=directory,
        capture_output=True,
        text=True,
    )
    return result.returncode, result.stdout + result.stderr


def test_a_layer_may_use_an_earlier_one(tmp_path):
    sources = {
        "libcore/base/a.h": "int get_a (void);",
        "libcore/base/a.c": "int get_a (void) { return 1; }",
        "libcore/context/b.c": '#include "base/a.h"\nint get_b (void) { return get_a (); }',
    }
    assert check_layers(tmp_path, sources) == (0, "")


@pytest.mark.parametrize(
    "sources, expected",
    [
        pytest.param(
            {"libcore/context/b.h": "", "libcore/base/a.c": '\n#include "context/b.h"'},
            "libcore/base/a.c:2: libcore/base may not depend on libcore/context",
            id="private-header",
        ),
        pytest.param(
            {
                "include/drover/b.h": "",
                "libcore/context/meson.build": "files(public / 'b.h')",
                "libcore/message/a.c": "#include <drover/b.h>",
            },
            "libcore/message may not depend on libcore/context (include/drover/b.h)",
            id="public-header",
        ),
        pytest.param(
            {
                "libcore/route/steps/b.c": "int get_b (void) { return 1; }",
                "libcore/route/runtime/a.c": "int get_b (void); int get_a (void) { return get_b (); }",
            },
            "uses get_b, but libcore/route may not depend on libcore/route/steps",
            id="symbol",
        ),
        pytest.param(
            {"libcore/base/a.h": "", "plugins/p.c": '#include "base/a.h"'},
            "libcore/base/a.h is private to the library",
            id="plugin",
        ),
        pytest.param({"tests/t.h": "", "tools/a.c": '#include "../tests/t.h"'}, "belongs to the tests", id="tests"),
        pytest.param({"include/drover/b.h": ""}, "the file is in no layer", id="unlisted-header"),
    ],
)
def test_a_forbidden_dependency_is_reported(tmp_path, sources, expected):
    status, output = check_layers(tmp_path, sources)
    assert status == 1 and expected in output


@pytest.mark.parametrize(
    "compiler, expected",
    [
        ("./old-gcc", "GCC (CC) 16 or later is required, but ./old-gcc is version 12.2"),
        ("missing-gcc", "GCC (CC) 16 or later is required, but 'missing-gcc' is not in PATH"),
    ],
)
def test_an_unusable_compiler_is_named(tmp_path, compiler, expected):
    (tmp_path / "old-gcc").write_text("#!/bin/sh\necho 12.2\n")
    (tmp_path / "old-gcc").chmod(0o755)
    result = subprocess.run(
        [ROOT / "dev", "build"], cwd=tmp_path, env={**os.environ, "CC": compiler}, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr.strip()) == (1, expected)
