"""For each case, Drover's output equals the output recorded from Camel."""

from pathlib import Path

import pytest

from cases import Case, find_cases
from drover_process import run_until_message


@pytest.mark.parametrize("case", find_cases(), ids=lambda case: str(case.name))
def test_output_matches_camel(case: Case, tmp_path: Path) -> None:
    work_directory = tmp_path / case.name
    case.create_work_directory(work_directory)
    expected_output = case.recording_path.read_text()

    status, messages = run_until_message("END", [str(case.route), "-p", f"work={work_directory}"], tmp_path)

    assert "END" in messages and status == int(case.get_directive("status", "0")), "\n".join(messages)
    assert expected_output != "", f"{case.recording_path} is empty, so the case tests nothing"
    assert case.format_output(messages, work_directory).splitlines() == expected_output.splitlines()
