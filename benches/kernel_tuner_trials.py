"""Counts the timings that Kernel Tuner's strategies need to reach 0.95 of the best speed.

    vcl db export --db STORE --format kernel-tuner FOLDER
    python benches/kernel_tuner_trials.py FOLDER

Each space is replayed in Kernel Tuner's simulation mode, so no device is needed.
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import numpy
from kernel_tuner import interface
from kernel_tuner.searchspace import Searchspace

STRATEGIES = ["genetic_algorithm", "simulated_annealing", "pso"]
NEAR_BEST = 0.95
# A strategy that has not arrived after this many timings goes on at random.
MAX_TIMINGS = 200

Cache = dict[str, Any]


def times_of(cache: Cache) -> dict[str, float]:
    """The time of each configuration that ran."""
    entries = cache["cache"].items()
    return {key: entry["time"] for key, entry in entries if not isinstance(entry["time"], str)}


def replay(path: Path, cache: Cache, strategy: str, seed: int) -> list[str]:
    """The distinct configurations that a strategy asks for, in order."""
    random.seed(seed)
    numpy.random.seed(seed)
    keys = cache["tune_params_keys"]
    # The cache lists the space, so there is no need to solve restrictions for it.
    space = Searchspace(None, None, None, from_cache=cache)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(interface, "Searchspace", return_value=space),
    ):
        results, _ = interface.tune_kernel(
            cache["kernel_name"],
            f"__global__ void {cache['kernel_name']}() {{}}",
            cache["problem_size"],
            [],
            {key: cache["tune_params"][key] for key in keys},
            cache=str(shutil.copy(path, folder)),
            simulation_mode=True,
            strategy=strategy,
            strategy_options={"max_fevals": min(MAX_TIMINGS, space.size)},
            quiet=True,
        )
    asked = (",".join(str(result[key]) for key in keys) for result in results if result)
    return [key for key in dict.fromkeys(asked) if key in cache["cache"]]


def trials(path: Path, cache: Cache, strategy: str, seed: int) -> float:
    """The timings until one is near the best."""
    times = times_of(cache)
    enough = min(times.values()) / NEAR_BEST
    near = {key for key, time in times.items() if time <= enough}
    asked = replay(path, cache, strategy, seed)
    for count, key in enumerate(asked, start=1):
        if key in near:
            return count
    return len(asked) + (len(cache["cache"]) - len(asked) + 1) / (len(near) + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5, help="runs of each strategy on a space")
    parser.add_argument("--least", type=int, default=64, help="skip spaces of fewer timings")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    caches = {path: json.loads(path.read_text()) for path in sorted(args.folder.glob("*.json"))}
    caches = {path: cache for path, cache in caches.items() if len(times_of(cache)) >= args.least}
    if not caches:
        parser.error(f"{args.folder} holds no space of {args.least} timings")
    print(f"{len(caches)} spaces; mean timings to reach {NEAR_BEST} of the best speed")
    for strategy in STRATEGIES:
        counts = [trials(path, cache, strategy, seed) for path, cache in caches.items() for seed in range(args.seeds)]
        print(f"{strategy}: {statistics.mean(counts):.1f}")


if __name__ == "__main__":
    main()
