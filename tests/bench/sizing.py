#!/usr/bin/env python3
"""Compares the adaptive factory with fixed sizes: prints a Markdown table, and draws a run whose workload changes."""

import argparse
import math
import subprocess
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

# The fixed sizes that are tried for each workload.
FIXED_SIZES = {
    "computing": (2, 4, 16),
    "blocking": (128, 256, 512),
    "mixed": (8, 16, 32, 64),
    "lock-bound": (1, 2, 4, 16),
}
FIXED_SECONDS, FIXED_WARM_UP_SECONDS = 0.6, 0.1
PHASE_SECONDS, CONVERGENCE_SECONDS = 3, 2
WIDTH, LEFT, RIGHT, PANEL_HEIGHT, THROUGHPUT_TOP, THREADS_TOP = 780, 60, 20, 150, 55, 250  # in pixels
MAX_THROUGHPUT_RATIO, MAX_THREAD_COUNT = 1.2, 512


@dataclass(frozen=True)
class Sample:
    time: float
    finished_count: int
    thread_count: int


@dataclass(frozen=True)
class FixedResult:
    size: int
    throughput: float


def run_pool(program: Path, size: int, seconds: float, workloads: list[str]) -> list[Sample]:
    """Runs each of `workloads` for `seconds`, on `size` threads or, if that is 0, on an adaptive pool."""
    output = subprocess.check_output([program, str(size), str(round(seconds * 1000)), *workloads], text=True)
    rows = (line.split() for line in output.splitlines())
    return [Sample(0, 0, 0), *(Sample(float(time), int(count), int(threads)) for time, count, threads in rows)]


def get_throughput(samples: list[Sample], start_time: float, end_time: float) -> float:
    first, last = (min(samples, key=lambda sample: abs(sample.time - time)) for time in (start_time, end_time))
    return (last.finished_count - first.finished_count) / (last.time - first.time)


def find_best_size(program: Path, workload: str) -> FixedResult:
    runs = {size: run_pool(program, size, FIXED_SECONDS, [workload]) for size in FIXED_SIZES[workload]}
    results = (
        FixedResult(size, get_throughput(run, FIXED_WARM_UP_SECONDS, FIXED_SECONDS)) for size, run in runs.items()
    )
    return max(results, key=lambda result: result.throughput)


def render_svg(samples: list[Sample], best: dict[str, FixedResult]) -> str:
    workloads = list(best)
    bottom = THREADS_TOP + PANEL_HEIGHT

    def get_x(time: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * time / (PHASE_SECONDS * len(workloads))

    def get_ratio_y(ratio: float) -> float:
        return THROUGHPUT_TOP + PANEL_HEIGHT * (1 - min(ratio / MAX_THROUGHPUT_RATIO, 1))

    def get_threads_y(thread_count: int) -> float:
        return THREADS_TOP + PANEL_HEIGHT * (1 - math.log(max(thread_count, 1), MAX_THREAD_COUNT))

    def render_text(x: float, y: float, text: str, anchor: str = "middle", color: str = "#666") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{color}">{text}</text>'

    def render_line(points: list[tuple[float, float]]) -> str:
        coordinates = " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
        return f'<polyline points="{coordinates}" fill="none" stroke="#2a6f97" stroke-width="1.5"/>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}" font-family="sans-serif" '
        'font-size="13">',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for index, workload in enumerate(workloads):
        x, width = get_x(index * PHASE_SECONDS), get_x(PHASE_SECONDS) - LEFT
        color = "#f1f3f5" if index % 2 else "#fff"
        parts += [
            f'<rect x="{x:.0f}" y="0" width="{width:.0f}" height="{bottom}" fill="{color}"/>',
            render_text(x + width / 2, 18, workload, color="#000"),
        ]
    ticks = [(get_ratio_y(ratio), f"{ratio:.0%}") for ratio in (0, 0.5, 0.9)]
    for y, label in ticks + [(get_threads_y(count), str(count)) for count in (1, 8, 64, 512)]:
        parts += [
            f'<path d="M{LEFT} {y:.0f}H{WIDTH - RIGHT}" stroke="#ccc"/>',
            render_text(LEFT - 6, y + 4, label, "end"),
        ]
    parts += [render_text(get_x(time), bottom + 20, f"{time} s") for time in range(PHASE_SECONDS * len(workloads) + 1)]

    ratio_points = []
    for first, last in pairwise(samples):
        workload = workloads[min(int(first.time / PHASE_SECONDS), len(workloads) - 1)]
        ratio = get_throughput(samples, first.time, last.time) / best[workload].throughput
        ratio_points.append((get_x(last.time), get_ratio_y(ratio)))
    parts += [
        render_text(LEFT, THROUGHPUT_TOP - 10, "Throughput, relative to the best fixed size", "start", "#000"),
        render_line(ratio_points),
        render_text(LEFT, THREADS_TOP - 12, "Threads", "start", "#000"),
        render_line([(get_x(sample.time), get_threads_y(sample.thread_count)) for sample in samples[1:]]),
    ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("output", type=Path, help="the SVG file to write")
    parser.add_argument("--cold", action="store_true", help="also run each workload on a new pool")
    arguments = parser.parse_args()
    program = arguments.build / "tests/bench/drover-sizing"

    best = {workload: find_best_size(program, workload) for workload in FIXED_SIZES}
    samples = run_pool(program, 0, PHASE_SECONDS, list(best))
    arguments.output.write_text(render_svg(samples, best))

    print("| Workload | Best fixed size | Its tasks/s | After a change | New pool |\n|---|---|---|---|---|")
    for index, (workload, fixed) in enumerate(best.items()):
        start_time = index * PHASE_SECONDS
        throughputs = [get_throughput(samples, start_time + CONVERGENCE_SECONDS, start_time + PHASE_SECONDS)]
        if arguments.cold:
            cold_samples = run_pool(program, 0, PHASE_SECONDS, [workload])
            throughputs.append(get_throughput(cold_samples, CONVERGENCE_SECONDS, PHASE_SECONDS))
        ratios = " | ".join(f"{throughput / fixed.throughput:.0%}" for throughput in throughputs)
        print(f"| {workload} | {fixed.size} | {fixed.throughput:,.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
