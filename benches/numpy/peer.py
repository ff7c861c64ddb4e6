"""Runs NumPy's side of the `numpy` benchmark, a command a line on standard input.

`case<tab>TYPE<tab>CODE<tab>OPERAND...` makes the operands, runs CODE once, and prints the sum of
the magnitudes in its value. An OPERAND is `NAME LOW HIGH EXTENT...`. `time<tab>CALLS` runs CODE that
many times, and prints the microseconds for each.
"""

import math
import os
import sys
import time
from typing import Any

import numpy as np
import scipy.special


def noise(seed: int, low: float, high: float, shape: list[int]) -> Any:
    """The same numbers as the function of this name in `main.rs`."""
    bits = np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(seed << 32)
    for _ in range(2):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    return (low + (high - low) * (bits >> np.uint64(11)) * 2.0**-53).reshape(shape)


def main() -> None:
    counts_processor = os.name == "posix" and "VCL_BENCH_CPU_TIME" in os.environ
    seconds = time.process_time if counts_processor else time.perf_counter
    names: dict[str, Any] = {}
    for line in sys.stdin:
        command, *fields = line.rstrip("\n").split("\t")
        if command == "case":
            dtype, code, *operands = fields
            names = {"np": np, "special": scipy.special}
            for seed, operand in enumerate(operands):
                name, low, high, *shape = operand.split()
                values = noise(seed, float(low), float(high), [int(n) for n in shape])
                names[name] = values.astype(dtype)
            exec(f"def call():\n    return {code}", names)
            answer = np.abs(names["call"]()).sum(dtype=np.float64)
        else:
            calls, call, start = int(fields[0]), names["call"], seconds()
            for _ in range(calls):
                call()
            answer = (seconds() - start) * 1e6 / calls
        print(answer, flush=True)


if __name__ == "__main__":
    main()
