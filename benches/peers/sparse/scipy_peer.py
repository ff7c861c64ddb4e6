"""Times SciPy's product of a sparse matrix and a vector.

The arguments are a folder that holds `S.npz` and `x.npy`, `product` or `transposed`, and the ends of
the runs of the result to print. The first line of output is the microseconds of a product.
"""

import math
import statistics
import sys
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse


def microseconds(matrix: Any, x: Any) -> float:
    timer = timeit.Timer(lambda: matrix @ x)
    calls = math.ceil(0.002 / timer.timeit(1))
    return statistics.median(timer.repeat(7, calls)) / calls * 1e6


def main() -> None:
    folder, work, *ends = sys.argv[1:]
    matrix = sparse.load_npz(Path(folder, "S.npz"))
    forms = [matrix] if work == "product" else [matrix.T, matrix.T.tocsr()]
    x = np.load(Path(folder, "x.npy"))[: forms[0].shape[1]]
    print(min(microseconds(form, x) for form in forms))
    y = forms[0] @ x
    for start, end in zip(ends[::2], ends[1::2], strict=True):
        print(*y[int(start) : int(end)].tolist())


if __name__ == "__main__":
    main()
