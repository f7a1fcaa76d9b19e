"""The Debian packages, unpacked under a root of their own."""

import re
from pathlib import Path

import pytest

from installation import FULL, ROOT, Installation, copy_sources, run


def test_the_version_is_the_projects(installed: Installation) -> None:
    assert "drover " + run("dpkg-parsechangelog", "-S", "Version", cwd=ROOT) == run(installed.command, "--version")


@pytest.mark.skipif(not FULL, reason="it builds the project again; ./dev test --full runs it")
def test_packages_build_and_run(tmp_path: Path) -> None:
    # The toolchain in PATH need not come from Debian's packages.
    run(
        "dpkg-buildpackage",
        "--build=binary",
        "--no-sign",
        "--no-check-builddeps",
        cwd=copy_sources(tmp_path / "drover"),
        DEB_BUILD_OPTIONS="noopt noautodbgsym",
    )
    packages = {file.name.split("_")[0]: file for file in tmp_path.glob("*.deb")}
    assert set(packages) == set(re.findall("^Package: (.*)", (ROOT / "debian/control").read_text(), re.M))
    assert set(re.findall(r"z?lib[\w.-]+", run("dpkg-deb", "--field", packages["libdrover-1.0-1"], "Depends"))) <= {
        "libc6",
        "libgcc-s1",
        "libglib2.0-0",
        "libsqlite3-0",
        "zlib1g",
        "libyaml-0-2",
    }

    root = tmp_path / "root"
    for name in ("libdrover-1.0-1", "drover"):
        run("dpkg-deb", "--extract", packages.pop(name), root)
    installed = Installation(root / "usr")
    libraries = str(installed.library.parent)
    installed.run_orders(tmp_path, LD_LIBRARY_PATH=libraries)

    for package in packages.values():
        run("dpkg-deb", "--extract", package, root)
    installed.run_python()
    run(installed.command, "inspect", LD_LIBRARY_PATH=libraries)
    run(installed.command, "plugin", "test", "fixed", "--rule=tasks/*", LD_LIBRARY_PATH=libraries)
    assert installed.find("drover.h").exists() and installed.find("libdrover-1.0.so").exists()
