"""Rounds, medians and tables."""

import statistics
from collections import defaultdict


def medians(rounds, contenders):
    return {name: statistics.median(values) for name, values in each_round(rounds, contenders).items()}


def each_round(rounds, contenders):
    """Runs the contenders in turn, in the opposite order every other round.

    Each returns a figure, or a dict of figures by name. The result has a list of each.
    """
    figures = defaultdict(list)
    for number in range(rounds):
        for name, measure in list(contenders.items())[:: -1 if number % 2 else 1]:
            result = measure()
            for part, figure in result.items() if isinstance(result, dict) else [(None, result)]:
                figures[name if part is None else (name, part)].append(figure)
    return figures


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def heading(title, *columns):
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(cell if isinstance(cell, str) else figure(cell) for cell in cells)} |", flush=True)


def versus(work, ours, theirs, *, at_least=None, at_most=None):
    ratio = ours / theirs
    met = ratio >= at_least if at_least else ratio <= at_most
    target = f"≥ {at_least:g}×" if at_least else f"≤ {at_most:g}×"
    row(work, ours, theirs, f"{ratio:.2f}×", target, "met" if met else "MISSED")
