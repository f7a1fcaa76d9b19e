#!/usr/bin/env python3
"""Tests the benchmark's verdicts, and its check that every task ran."""

import sys
import unittest

from launcher import PROGRAMS, TargetError, TargetProcess
from report import evaluate_goal
from rows import ROWS, Goal, Limit, Row, Speedup


def get_verdict(goal: Goal, higher_is_better: bool = False, **medians: float) -> str:
    row = Row(
        "group", "row", "work", 1, "ns", ("subject",), ("slow", "fast"), (goal,), higher_is_better=higher_is_better
    )
    return evaluate_goal(row, goal, "subject", medians)[-1]


def start_fake_target(reply_statement: str) -> TargetProcess:
    return TargetProcess("fake", [sys.executable, "-uc", f"print('fake 1'); input(); {reply_statement}"], None)


class HarnessTest(unittest.TestCase):
    def test_ratio_is_relative_to_the_fastest_baseline(self) -> None:
        self.assertEqual(get_verdict(Speedup(3), subject=10, slow=100, fast=30), "met")
        self.assertEqual(get_verdict(Speedup(3), subject=10, slow=100, fast=29), "MISSED")
        self.assertEqual(get_verdict(Speedup(6, ("slow",)), subject=10, slow=100, fast=29), "met")

    def test_higher_is_better_reverses_the_comparison(self) -> None:
        self.assertEqual(get_verdict(Speedup(1), True, subject=10, slow=5, fast=11), "MISSED")
        self.assertEqual(get_verdict(Limit(95), True, subject=96), "met")
        self.assertEqual(get_verdict(Limit(95), subject=96), "MISSED")

    def test_skipped_baseline_leaves_goal_unproven(self) -> None:
        self.assertEqual(get_verdict(Speedup(3), subject=10, slow=100), "unproven")
        self.assertEqual(get_verdict(Speedup(3), subject=10), "unproven")
        self.assertEqual(get_verdict(Speedup(3), subject=50, slow=100), "MISSED")

    def test_lost_task_fails_the_run(self) -> None:
        with start_fake_target("print(9, 1.5)") as process, self.assertRaisesRegex(TargetError, "9 of 10"):
            process.run_round("flood", 10, 2, 1)

    def test_crash_fails_the_run(self) -> None:
        with start_fake_target("exit(3)") as process, self.assertRaisesRegex(TargetError, "exited with status 3"):
            process.run_round("flood", 10, 2, 1)

    def test_every_target_has_a_program(self) -> None:
        self.assertEqual({name for row in ROWS for name in row.targets}, set(PROGRAMS))


if __name__ == "__main__":
    unittest.main()
