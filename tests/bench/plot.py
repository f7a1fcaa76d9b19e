#!/usr/bin/env python3
"""Draws the README's plot from the benchmark's table: ./dev bench | tests/bench/plot.py > docs/speed.svg"""

import math
import sys
from html import escape

ROW_LABELS = {
    "flood1": "Tasks through a pool",
    "spawn": "Starting virtual threads",
    "pipeline": "Messages through direct routes",
    "seda": "Messages through queues",
    "multicast": "Parallel branches",
    "files": "Files",
    "http-server": "HTTP requests",
    "kafka-read": "Reading Kafka",
    "kafka-copy": "Copying Kafka",
    "once": "Start, one message, exit",
    "seda-memory": "Memory under load",
}
BASELINE_LABELS = {
    "camel": "Camel",
    "jdk": "the JDK",
    "go": "Go",
    "tbb": "oneTBB",
    "gthreadpool": "GThreadPool",
    "libuv": "libuv",
}
MARGIN, DECADE_WIDTH, ROW_HEIGHT = 240, 190, 26  # in pixels


def read_ratios(table: str) -> dict[str, tuple[float, str]]:
    """Returns each row's ratio and baseline from its first table line, which compares with the best baseline."""
    ratios: dict[str, tuple[float, str]] = {}
    for cells in ([cell.strip() for cell in line.split("|")] for line in table.splitlines()):
        if len(cells) > 6 and cells[1] in ROW_LABELS and cells[6].endswith("×"):
            baseline = BASELINE_LABELS[cells[5].split()[0].partition("-")[0]]
            ratios.setdefault(cells[1], (float(cells[6][:-1].replace(",", "")), baseline))
    return ratios


def render_svg(ratios: dict[str, tuple[float, str]]) -> str:
    height = ROW_HEIGHT * (len(ROW_LABELS) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{height}" font-family="sans-serif" '
        'font-size="14">',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for tick in (1, 2, 5, 10, 20, 50, 100):
        x = MARGIN + DECADE_WIDTH * math.log10(tick)
        parts += [
            f'<path d="M{x:.0f} 10V{height - 32}" stroke="#ddd"/>',
            f'<text x="{x:.0f}" y="{height - 14}" text-anchor="middle" fill="#666">{tick}×</text>',
        ]
    for index, (name, label) in enumerate(ROW_LABELS.items()):
        ratio, baseline = ratios[name]
        y, width = 16 + ROW_HEIGHT * index, max(DECADE_WIDTH * math.log10(ratio), 0)
        parts += [
            f'<text x="{MARGIN - 10}" y="{y + 14}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{MARGIN}" y="{y}" width="{width:.0f}" height="18" fill="#2a6f97"/>',
            f'<text x="{MARGIN + width + 6:.0f}" y="{y + 14}">{ratio:.{int(ratio < 10)}f}× {baseline}</text>',
        ]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(render_svg(read_ratios(sys.stdin.read())))
