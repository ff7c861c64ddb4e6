"""Draws the fused statements' chart from the `peers` benchmark's CSV file.

Usage: chart.py MEASUREMENTS.csv > chart.svg
"""

import csv
import sys
from html import escape

CONTENDERS = {"vcl": "#1f6fb2", "torch.compile": "#e08a1e", "torch eager": "#a8adb3"}
LEFT, TOP, SCALE, BAR, GAP, LONGEST = 140, 56, 100, 11, 12, 5


def read(path: str) -> dict[str, dict[str, float]]:
    """Each case's microseconds, by contender."""
    cases: dict[str, dict[str, float]] = {}
    with open(path, newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["suite"] == "fused" and row["device"].startswith("cuda"):
                cases.setdefault(row["case"], {})[row["contender"]] = float(row["microseconds"])
    return cases


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR - 1}" fill="{colour}"/>'


def draw(cases: dict[str, dict[str, float]]) -> str:
    step = len(CONTENDERS) * BAR + GAP
    width, height = LEFT + LONGEST * SCALE + 50, TOP + len(cases) * step + 24
    parts = [text(LEFT, 18, "Time over the copy time; shorter is faster", size=14)]
    for index, (contender, colour) in enumerate(CONTENDERS.items()):
        parts += [bar(LEFT + 130 * index, 30, 10, colour), text(LEFT + 130 * index + 15, 39, contender)]
    for tick in range(LONGEST + 1):
        x = LEFT + tick * SCALE
        parts += [f'<path d="M{x} {TOP - 4}V{height - 24}" stroke="#ddd"/>', text(x, height - 8, str(tick), "middle")]
    for row, (case, times) in enumerate(cases.items()):
        parts.append(text(LEFT - 8, TOP + row * step + 2 * BAR - 2, case, "end"))
        for index, (contender, colour) in enumerate(CONTENDERS.items()):
            ratio, y = times[contender] / times["copy time"], TOP + row * step + index * BAR
            length = min(ratio, LONGEST) * SCALE
            parts += [bar(LEFT, y, length, colour), text(LEFT + length + 4, y + 9, f"{ratio:.2f}", size=10)]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif">',
            '<rect width="100%" height="100%" fill="white"/>',
            *parts,
            "</svg>",
        ]
    )


if __name__ == "__main__":
    print(draw(read(sys.argv[1])))
