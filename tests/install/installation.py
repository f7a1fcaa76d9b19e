"""An installed Drover, and a way to run commands in a clean environment."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
FULL = "DROVER_TEST_FULL" in os.environ
# It has the compiler, Meson and Python. Directories with an uninstalled drover command are removed.
TOOLCHAIN_PATH = os.pathsep.join(entry for entry in os.get_exec_path() if not Path(entry, "drover").exists())


def run(*arguments: str | Path, cwd: Path | None = None, status: int = 0, **variables: str) -> str:
    """Checks the command's exit status, and returns its standard output and standard error."""
    result = subprocess.run(
        arguments,
        cwd=cwd,
        env={"PATH": TOOLCHAIN_PATH, "LC_ALL": "C.UTF-8", "XDG_STATE_HOME": os.environ["XDG_STATE_HOME"], **variables},
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=1500,
        check=False,
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def copy_sources(target: Path) -> Path:
    """Copies the working tree, except the files that Git ignores, to `target`."""
    for name in run("git", "-c", "safe.directory=*", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    return target


class Installation:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self.command = prefix / "bin/drover"
        self.library = self.find("libdrover-1.0.so.1")
        self.variables = {"PKG_CONFIG_PATH": str(self.library.parent / "pkgconfig")}

    def find(self, name: str) -> Path:
        [found] = self.prefix.rglob(name)
        return found

    def build(self, project: Path) -> Path:
        """Builds a Meson project against it, and returns the build's directory."""
        run("meson", "setup", "build", "-Doptimization=0", "-Dwerror=true", cwd=project, status=0, **self.variables)
        run("ninja", "-C", "build", cwd=project)
        return project / "build"

    def run_orders(self, directory: Path, **variables: str) -> None:
        shutil.copytree(ROOT / "examples/orders", directory / "examples/orders")
        run(self.command, "run", "examples/orders", cwd=directory, status=0, **variables)
        assert len(list(directory.glob("build/orders/outbox/invoices/*"))) == len(
            list(ROOT.glob("examples/orders/samples/*"))
        )

    def run_python(self) -> None:
        program = (
            "import gi; gi.require_version('Drover', '1.0'); from gi.repository import Drover\n"
            "with Drover.Context() as context:\n"
            "    print(context.get_executor_manager().create_pool('a', None).submit(abs, -7).result())"
        )
        assert (
            run(
                "python3",
                "-Bc",
                program,
                LD_LIBRARY_PATH=str(self.library.parent),
                GI_TYPELIB_PATH=str(self.find("Drover-1.0.typelib").parent),
                PYTHONPATH=str(self.find("Drover.py").parents[2]),
            )
            == "7\n"
        )
