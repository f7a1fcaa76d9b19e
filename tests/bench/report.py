"""Evaluates the medians against their goals and formats the results as Markdown."""

import math

from rows import Goal, Limit, Row


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def evaluate_goal(row: Row, goal: Goal | None, subject: str, medians: dict[str, float]) -> tuple[str, str, str, str]:
    """Returns four table cells: the best baseline, the ratio to it, the goal and the verdict."""
    median = medians.get(subject)

    if goal is None:
        return "", "", "", ""
    if isinstance(goal, Limit):
        goal_text = f"{'≥' if row.higher_is_better else '≤'} {format_number(goal.value)}"
        if median is None:
            return "", "", goal_text, "unproven"
        is_met = median >= goal.value if row.higher_is_better else median <= goal.value
        return "", "", goal_text, "met" if is_met else "MISSED"

    goal_text = f"{goal.factor:.3g}×"
    baselines = goal.baselines or row.baselines
    measured = [name for name in baselines if name in medians]
    if median is None or not measured:
        return "", "", goal_text, "unproven"

    best = (max if row.higher_is_better else min)(measured, key=lambda name: medians[name])
    numerator, denominator = (median, medians[best]) if row.higher_is_better else (medians[best], median)
    ratio = numerator / denominator if denominator > 0 else math.inf
    # A skipped baseline could only lower the ratio, so a miss is certain but a success is not.
    verdict = "MISSED" if ratio < goal.factor else "met" if measured == list(baselines) else "unproven"
    return f"{best} {format_number(medians[best])}", f"{ratio:.2f}×", goal_text, verdict


def format_table(lines: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines_with_separator = [lines[0], tuple("-" * width for width in widths), *lines[1:]]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |\n" for line in lines_with_separator)


def render_report(
    results: list[tuple[Row, dict[str, float]]], versions: dict[str, str], skip_reasons: dict[str, str]
) -> str:
    lines: list[tuple[str, ...]] = [("Row", "Unit", "Target", "Median", "Best baseline", "Ratio", "Goal", "Verdict")]
    notes = ["Baselines:"]
    for row, medians in results:
        for subject in row.subjects:
            median_text = format_number(medians[subject]) if subject in medians else ""
            lines += [
                (row.name, row.unit, subject, median_text, *evaluate_goal(row, goal, subject, medians))
                for goal in row.goals or (None,)
            ]
        if baseline_results := [f"{name} {format_number(medians[name])}" for name in row.baselines if name in medians]:
            notes.append(f"- {row.name}: {', '.join(baseline_results)}")

    notes.append(f"\nVersions: {'; '.join(dict.fromkeys(versions.values()))}.")
    notes += [f"Skipped {name}: {reason}." for name, reason in skip_reasons.items()]
    return "\n".join([format_table(lines), *notes])
