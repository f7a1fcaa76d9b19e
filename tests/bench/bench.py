#!/usr/bin/env python3
"""Benchmarks Drover against its baselines and prints a table of ratios. See README.md in this directory."""

import argparse
import contextlib
import fnmatch
import os
import resource
import statistics
import sys
from pathlib import Path

import report
from launcher import Launcher, TargetError, TargetProcess, TargetUnavailableError
from rows import ROWS, Row

ROUNDS = 5
SMOKE_DIVISOR = 500


def measure_row(row: Row, names: list[str], launcher: Launcher, smoke: bool) -> dict[str, float]:
    """Returns the median of each target in `names`. Rounds are interleaved, so that drift affects all equally."""
    count = max(row.count // SMOKE_DIVISOR, min(row.count, 16) if row.group == "steps" else 16) if smoke else row.count
    cpus = sorted(os.sched_getaffinity(0))[: row.cores]
    samples: dict[str, list[float]] = {name: [] for name in names}

    def start_target(name: str) -> TargetProcess:
        return TargetProcess(name, launcher.get_command(name), cpus)

    def run_round(process: TargetProcess) -> float:
        return process.run_round(row.workload, count, row.workers, row.producers)

    with contextlib.ExitStack() as stack:
        warm_processes = {
            name: stack.enter_context(start_target(name))
            for name in names
            if not row.cold or name in row.warm_baselines
        }
        for name, process in warm_processes.items():
            for _ in range(0 if smoke else launcher.get_warm_up_rounds(name)):
                run_round(process)
        for _ in range(1 if smoke else ROUNDS):
            for name in names:
                if name not in warm_processes:
                    with start_target(name) as process:
                        samples[name].append(run_round(process))
                else:
                    samples[name].append(run_round(warm_processes[name]))

    return {name: statistics.median(values) for name, values in samples.items()}


def select_rows(filters: list[str]) -> list[Row]:
    """Returns the rows that match any of `filters`, or all rows if it is empty."""

    def matches_filter(row: Row, pattern: str) -> bool:
        return pattern == row.group or fnmatch.fnmatchcase(row.name, pattern)

    for pattern in filters:
        if not any(matches_filter(row, pattern) for row in ROWS):
            valid_names = [*dict.fromkeys(row.group for row in ROWS), *(row.name for row in ROWS)]
            raise ValueError(f"no row matches '{pattern}' (available: {', '.join(valid_names)})")
    return [row for row in ROWS if not filters or any(matches_filter(row, pattern) for pattern in filters)]


def is_slow_to_prepare(name: str) -> bool:
    return name in ("rayon", "tokio") or (name.startswith("camel") and name != "camel-g1")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("filters", nargs="*", metavar="FILTER", help="a group name, or a glob pattern for row names")
    parser.add_argument(
        "--only", action="append", metavar="PATTERN", help="run only the targets whose names match this glob pattern"
    )
    parser.add_argument("--smoke", action="store_true", help="run one short round, to check that every target works")
    arguments = parser.parse_intermixed_args()
    try:
        rows = select_rows(arguments.filters)
    except ValueError as error:
        parser.error(str(error))

    _, max_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_descriptors, max_descriptors))

    launcher = Launcher(arguments.build.resolve())
    versions: dict[str, str] = {}
    skip_reasons: dict[str, str] = {}
    results = []
    try:
        for name in dict.fromkeys(name for row in rows for name in row.targets):
            try:
                if not any(fnmatch.fnmatchcase(name, pattern) for pattern in arguments.only or ["*"]):
                    raise TargetUnavailableError("excluded by --only")
                if arguments.smoke and is_slow_to_prepare(name) and "DROVER_TEST_FULL" not in os.environ:
                    raise TargetUnavailableError("a smoke run includes it only if DROVER_TEST_FULL is set")
                with TargetProcess(name, launcher.get_command(name), None) as process:
                    versions[name] = process.version
            except TargetUnavailableError as reason:
                skip_reasons[name] = str(reason)

        for row in rows:
            print(f"{row.name} ...", file=sys.stderr, flush=True)
            # The step benchmarks are too numerous for a smoke run to start two JVMs for each.
            candidates = row.subjects if arguments.smoke and row.group == "steps" else row.targets
            names = [name for name in candidates if name in versions]
            results.append((row, measure_row(row, names, launcher, arguments.smoke)))
    except TargetError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1

    print(report.render_report(results, versions, skip_reasons))
    print(
        "Smoke run: these results are not measurements."
        if arguments.smoke
        else f"Medians of {ROUNDS} interleaved rounds."
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
