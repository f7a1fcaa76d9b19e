#!/usr/bin/env python3
"""Records Apache Camel's output for the named cases, or for all. Requires Maven and JDK 25 or later."""

import subprocess
import sys
import tempfile
from pathlib import Path

from cases import DEFAULT_CAMEL_VERSION, Case, find_cases

SOURCE_DIRECTORY = Path(__file__).resolve().parent
JAVA_RELEASE = "25"


def build_recorder(camel_version: str) -> str:
    """Compiles Recorder.java if it is out of date, and returns its class path."""
    output_directory = SOURCE_DIRECTORY.parents[1] / "build" / "camel" / camel_version
    class_path_file, class_file = output_directory / "classpath", output_directory / "Recorder.class"
    pom, source = SOURCE_DIRECTORY / "pom.xml", SOURCE_DIRECTORY / "Recorder.java"
    if not class_file.exists() or any(path.stat().st_mtime > class_file.stat().st_mtime for path in (pom, source)):
        print(f"Fetching Camel {camel_version}", file=sys.stderr)
        subprocess.run(
            [
                "mvn",
                "-B",
                "-q",
                "-f",
                pom,
                f"-Dcamel={camel_version}",
                "dependency:build-classpath",
                f"-Dmdep.outputFile={class_path_file}",
            ],
            check=True,
        )
        subprocess.run(
            [
                "javac",
                "--release",
                JAVA_RELEASE,
                "-Xlint:all,-classfile,-path",
                "-Werror",
                "-proc:none",
                "-cp",
                class_path_file.read_text(),
                "-d",
                output_directory,
                source,
            ],
            check=True,
        )
    return f"{output_directory}:{class_path_file.read_text()}"


def record_cases(camel_version: str, cases: list[Case], temp_directory: Path) -> bool:
    """Writes the .out file of each case that logs END. Returns whether all of them did."""
    command = [
        "java",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Dfile.encoding=UTF-8",
        "-Duser.language=en",
        "-Duser.timezone=UTC",
        "-cp",
        build_recorder(camel_version),
        "Recorder",
    ]
    for case in cases:
        case.create_work_directory(temp_directory / case.name)
        command += [str(case.route), str(temp_directory / case.name)]
    subprocess.run(command, check=True, cwd=temp_directory)

    completed_cases = [case for case in cases if (temp_directory / f"{case.name}.log").exists()]
    for case in completed_cases:
        messages = (temp_directory / f"{case.name}.log").read_bytes().decode().split("\0")
        case.recording_path.write_text(case.format_output(messages, temp_directory / case.name))
    print(f"Camel {camel_version}: recorded {len(completed_cases)} of {len(cases)} cases")
    return len(completed_cases) == len(cases)


def main(names: list[str]) -> int:
    cases = [case for case in find_cases() if not names or case.name in names]
    if unknown := set(names) - {case.name for case in cases}:
        sys.exit(f"no such case: {', '.join(sorted(unknown))}")

    by_version: dict[str, list[Case]] = {}
    for case in cases:
        by_version.setdefault(case.get_directive("camel", DEFAULT_CAMEL_VERSION), []).append(case)
    with tempfile.TemporaryDirectory() as temp_directory:
        results = [record_cases(version, group, Path(temp_directory)) for version, group in by_version.items()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
