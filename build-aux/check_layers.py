"""Fails if a file depends on a later layer, by an include or by a reference to a symbol.

Usage, from the project's root: check_layers.py BUILD_DIRECTORY FILE...
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Each row is one layer, as directories of libcore. A layer may use itself and the rows above it. A directory that is
# not listed belongs to the layer of its nearest listed parent.
LAYERS = [
    ["base"],
    ["config"],
    ["plugin"],
    ["executor", "executor/thread", "executor/task"],
    ["executor/future"],
    ["executor/sync"],
    ["executor/pool", "executor/runner"],
    ["executor/scheduled"],
    ["executor/compose"],
    ["executor/parallel"],
    ["executor/manager"],
    ["lifecycle"],
    ["message"],
    ["store"],
    ["language"],
    ["route"],
    ["route/steps"],
    ["context/loader"],
    ["context/monitor"],
    ["context/options"],
    ["context/reload"],
    ["context"],
]
LAYER_INDEXES = {Path("libcore", name): index for index, names in enumerate(LAYERS) for name in names}
# The route compiler finds steps by name in this table, and knows no concrete step.
ALLOWED_SYMBOLS = {"drover_step_classes"}
PUBLIC_DIRECTORY = Path("include/drover")
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


class Layering:
    def __init__(self) -> None:
        # A public header belongs to the directory whose meson.build lists it.
        self._header_owners = {PUBLIC_DIRECTORY / "drover.h": Path("libcore/context")}
        for build_file in Path("libcore").rglob("meson.build"):
            for name in re.findall(r"public / '(.+?)'", build_file.read_text()):
                self._header_owners[PUBLIC_DIRECTORY / name] = build_file.parent

    def find_layer(self, file: Path) -> Path | None:
        """Returns the listed directory that contains or owns `file`."""
        directory = self._header_owners.get(file, file.parent)
        return next((parent for parent in [directory, *directory.parents] if parent in LAYER_INDEXES), None)

    def is_forbidden(self, user: Path, dependency: Path) -> bool:
        user_layer, dependency_layer = self.find_layer(user), self.find_layer(dependency)
        if user_layer is None or dependency_layer is None:
            return False
        return LAYER_INDEXES[dependency_layer] > LAYER_INDEXES[user_layer]

    def describe_violation(self, user: Path, dependency: Path) -> str:
        return f"{self.find_layer(user)} may not depend on {self.find_layer(dependency)} ({dependency})"


def resolve_include(file: Path, bracket: str, name: str) -> Path | None:
    search_path = [*([file.parent] if bracket == '"' else []), Path("include"), Path("libcore")]
    return next((Path(os.path.normpath(entry / name)) for entry in search_path if (entry / name).exists()), None)


def check_includes(file: Path, layering: Layering) -> Iterator[str]:
    if (file.parts[0] == "libcore" or file.is_relative_to(PUBLIC_DIRECTORY)) and layering.find_layer(file) is None:
        yield f"{file}:1: the file is in no layer: add it to a meson.build, or its directory to LAYERS"
    for line_number, line in enumerate(file.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        header = resolve_include(file, match[1], match[2]) if match else None
        if header is None:
            continue
        if header.parts[0] == "libcore" and file.parts[0] not in ("libcore", "tests"):
            yield f"{file}:{line_number}: {header} is private to the library"
        elif header.parts[0] == "tests" and file.parts[0] != "tests":
            yield f"{file}:{line_number}: {header} belongs to the tests"
        elif layering.is_forbidden(file, header):
            yield f"{file}:{line_number}: {layering.describe_violation(file, header)}"


def list_symbols(object_file: Path, option: str) -> list[str]:
    return subprocess.check_output(["nm", "--extern-only", "--just-symbols", option, object_file], text=True).split()


def check_symbols(build_directory: Path, files: list[Path], layering: Layering) -> Iterator[str]:
    """Finds the dependencies that an include hides: a function declared in one layer and defined in a later one."""
    object_files = {
        Path(os.path.relpath(Path(command["directory"], command["file"]))): build_directory / command["output"]
        for command in json.loads((build_directory / "compile_commands.json").read_text())
        if command["output"].startswith("libcore/")
    }
    definitions = {
        name: source for source, path in object_files.items() for name in list_symbols(path, "--defined-only")
    }
    for file in object_files.keys() & files:
        for name in list_symbols(object_files[file], "--undefined-only"):
            if name in definitions and name not in ALLOWED_SYMBOLS and layering.is_forbidden(file, definitions[name]):
                yield f"{file}:1: uses {name}, but {layering.describe_violation(file, definitions[name])}"


def main() -> int:
    build_directory, *files = map(Path, sys.argv[1:])
    layering = Layering()
    violations = [violation for file in files for violation in check_includes(file, layering)]
    violations += check_symbols(build_directory, files, layering)
    for violation in sorted(violations):
        print(violation)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
