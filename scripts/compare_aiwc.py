"""Compares `vcl characterize` with AIWC, launch by launch.

    python3 scripts/compare_aiwc.py LAUNCHES.json FOLDER

LAUNCHES.json is vcl's output for an application, and FOLDER has the files aiwc_KERNEL_N.csv that AIWC
wrote for the same launches. The exit status is 1 if a value differs or a launch has no partner.
"""

import argparse
import csv
import json
import math
import sys
from collections import Counter
from pathlib import Path

# AIWC prints four digits of most real numbers.
TOLERANCE = 5e-4
SWAPPED = {"unique_reads": "unique_writes", "unique_writes": "unique_reads"}
SPACES = [f"total_{space}_memory_accessed" for space in ("global", "local", "constant")]


def read_aiwc(path: Path) -> dict[str, float]:
    with path.open() as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] != "kernel_name"]
    return {SWAPPED.get(row["metric"], row["metric"]): float(row["count"]) for row in rows}


def differs_by_design(name: str, ours: dict[str, float], theirs: dict[str, float]) -> bool:
    """Whether docs/characterize.md lists this value among the differences from AIWC."""
    if name.endswith(("_ITB", "_IPT")) or name in ("freedom_to_reorder", "total_barriers_hit"):
        return ours["total_barriers_hit"] > 0
    return name in SPACES and sum(theirs[space] for space in SPACES) != theirs["num_memory_accesses"]


def agree(ours: float | None, theirs: float) -> bool:
    if ours is None:
        return not math.isfinite(theirs)
    if isinstance(ours, int):
        return ours == theirs
    return math.isclose(ours, theirs, rel_tol=TOLERANCE, abs_tol=1e-9)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("launches", type=Path)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    numbers: Counter[str] = Counter()
    differences: dict[tuple[str, str], list[str]] = {}
    compared = 0
    for launch in json.loads(args.launches.read_text()):
        kernel, ours = launch["kernel"], launch["metrics"]
        path = args.folder / f"aiwc_{kernel}_{numbers[kernel]}.csv"
        numbers[kernel] += 1
        if not ours or not path.exists():
            differences.setdefault((kernel, "all"), []).append(launch.get("error", f"no {path.name}"))
            continue
        theirs = read_aiwc(path)
        for name in (name for name in theirs if not differs_by_design(name, ours, theirs)):
            compared += 1
            if not agree(ours[name], theirs[name]):
                example = f"launch {launch['launch']} has {ours[name]}, and AIWC {theirs[name]}"
                differences.setdefault((kernel, name), []).append(example)
    for path in sorted(args.folder.glob("aiwc_*_*.csv")):
        kernel, _, number = path.stem.removeprefix("aiwc_").rpartition("_")
        if kernel != "memory_transfers" and number.isdigit() and int(number) >= numbers[kernel]:
            differences.setdefault((kernel, "all"), []).append(f"no launch for {path.name}")
    for (kernel, name), examples in differences.items():
        print(f"{kernel}, {name}, in {len(examples)} launches: {examples[0]}")
    different = sum(map(len, differences.values()))
    print(f"{numbers.total()} launches of {len(numbers)} kernels: {different} of {compared} values differ")
    return int(different > 0 or compared == 0)


if __name__ == "__main__":
    sys.exit(main())
