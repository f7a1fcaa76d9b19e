"""Prints "N passed, N failed" for a directory of JUnit files and files of "ok"/"not ok" lines, and fails if any did."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree


def read_outcomes(file: Path) -> Iterator[str]:
    if file.suffix != ".xml":
        for line in file.read_text().splitlines():
            yield "passed" if line.startswith("ok") else "failed"
        return
    # Meson copies a test's output verbatim, including control characters that XML forbids.
    for case in ElementTree.fromstring(re.sub(rb"[\0-\x08\x0b-\x1f]", b"", file.read_bytes())).iter("testcase"):
        if case.find("failure") is not None or case.find("error") is not None:
            yield "failed"
        else:
            yield "passed" if case.find("skipped") is None else "skipped"


def main() -> int:
    counts = Counter(outcome for file in Path(sys.argv[1]).iterdir() for outcome in read_outcomes(file))
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
