"""One build serves all these tests: a program takes Drover as a subproject from a git URL, and installs it."""

import os
import re
import shutil
from pathlib import Path

import pytest

from installation import ROOT, Installation, copy_sources, run


def read_manual_block(language: str) -> str:
    [block] = re.findall(f"^```{language}\n(.*?)^```", (ROOT / "docs/installing.md").read_text(), re.M | re.S)
    return str(block)


@pytest.fixture(scope="session")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Installation:
    """Its sources and build are deleted. DROVER_TEST_PREFIX names an installation to test instead."""
    if prefix := os.environ.get("DROVER_TEST_PREFIX"):
        return Installation(Path(prefix))

    directory = tmp_path_factory.mktemp("installed")
    repository = copy_sources(directory / "work/repository")
    run("git", "init", "-q", "-b", "main", cwd=repository)
    run("git", "add", "-A", cwd=repository)
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-qm", "All", cwd=repository)

    program = directory / "work/program"
    shutil.copytree(ROOT / "examples/resize", program)
    (program / "subprojects").mkdir()
    (program / "subprojects/drover.wrap").write_text(read_manual_block("ini").replace("URL", repository.as_uri()))
    (program / "meson.build").write_text(read_manual_block("meson"))
    run(
        "meson",
        "setup",
        "build",
        f"--prefix={directory / 'prefix'}",
        "--force-fallback-for=drover",
        "-Ddebug=false",
        "-Doptimization=0",
        "-Ddrover:api_reference=enabled",
        cwd=program,
    )
    run("ninja", "-C", "build", cwd=program)
    run("build/resize", "one", "two", cwd=program)
    run("meson", "install", "-C", "build", cwd=program)
    shutil.rmtree(directory / "work")
    return Installation(directory / "prefix")
