"""Times one case of the `peers` benchmark's suites `factorisations` and `triangular` in SciPy.

Usage: factorisation_peers.py WORK-TYPE-1xROWSxCOLS-SIDES

It prints `CASE<tab>SciPy<tab>MICROSECONDS`. The matrix is column-major, which spares SciPy a transposing copy.
"""

import importlib
import statistics
import sys
import timeit
from collections.abc import Callable
from typing import Any

np = importlib.import_module("numpy")
linalg = importlib.import_module("scipy.linalg")

SAMPLES = 7

WORKS: dict[str, Callable[[Any, Any], Any]] = {
    "cholesky": lambda a, _: linalg.cholesky(a, lower=True, check_finite=False),
    "lu": lambda a, _: linalg.lu_factor(a, check_finite=False),
    "qr": lambda a, _: linalg.qr(a, mode="r", check_finite=False),
    "lower": lambda a, b: linalg.solve_triangular(a, b, lower=True, check_finite=False),
}


def main() -> None:
    case = sys.argv[1]
    work, elem, shape, sides = case.split("-")
    _, rows, cols = map(int, shape.split("x"))
    dtype, random = {"f32": np.float32, "f64": np.float64}[elem], np.random.default_rng(1)
    a, b = random.normal(size=(rows, cols)), random.normal(size=(rows, int(sides)))
    if work in ("cholesky", "lower"):
        a = a + a.T + 8 * rows**0.5 * np.eye(rows)
    a, b = np.asfortranarray(a, dtype), np.asfortranarray(b, dtype)
    seconds = timeit.repeat(lambda: WORKS[work](a, b), number=1, repeat=SAMPLES + 1)
    print(case, "SciPy", statistics.median(seconds[1:]) * 1e6, sep="\t")


if __name__ == "__main__":
    main()
