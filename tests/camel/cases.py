"""Finds the test cases in cases/, and formats a run's output identically for Camel and Drover. See README.md."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

CASES_DIRECTORY = Path(__file__).resolve().parent / "cases"
DEFAULT_CAMEL_VERSION = "4.22.3"
OUTPUT_PREFIX = "= "


@dataclass(frozen=True)
class Case:
    route: Path

    @property
    def name(self) -> str:
        return self.route.stem

    @property
    def recording_path(self) -> Path:
        return self.route.with_suffix(".out")

    def get_directive(self, name: str, default: str) -> str:
        match = re.search(rf"^(?:#|<!--) {name}: (\S+)", self.route.read_text(), re.MULTILINE)
        return match[1] if match else default

    def create_work_directory(self, directory: Path) -> None:
        input_directory = self.route.with_suffix("")
        if input_directory.is_dir():
            shutil.copytree(input_directory, directory)
        else:
            directory.mkdir()

    def format_output(self, messages: list[str], directory: Path) -> str:
        lines = [message.removeprefix(OUTPUT_PREFIX) for message in messages if message.startswith(OUTPUT_PREFIX)]
        if self.get_directive("order", "kept") == "any":
            lines.sort()
        if self.get_directive("files", "ignored") == "listed":
            files = sorted(path for path in directory.rglob("*") if path.is_file())
            lines += [f"file {path.relative_to(directory)}: {path.read_bytes().decode()}" for path in files]
        text = "".join(line.replace("\r", "\\r").replace("\n", "\\n") + "\n" for line in lines)
        return text.replace(str(directory), "{{work}}")


def find_cases() -> list[Case]:
    return [Case(path) for path in sorted(CASES_DIRECTORY.iterdir()) if path.suffix in (".yaml", ".xml")]
