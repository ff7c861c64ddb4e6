"""Writes matrices of kinds that no rule of the sparse formats and profiles was fitted on.

Usage: unseen_matrices.py FOLDER. The sparse benchmarks read them through VCL_BENCH_MATRICES.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse, spatial

RANDOM = np.random.default_rng(0)


def with_entries(rows: Any, cols: Any, shape: tuple[int, int]) -> Any:
    return sparse.csr_array((RANDOM.uniform(-1, 1, len(rows)), (rows, cols)), shape)


def rows_of(lengths: Any) -> Any:
    return np.repeat(np.arange(len(lengths)), lengths)


def triangles(n: int) -> Any:
    """The mesh of random points in a square, numbered from left to right."""
    points = RANDOM.random((n, 2))
    starts, cols = spatial.Delaunay(points[points[:, 0].argsort()]).vertex_neighbor_vertices
    return with_entries(rows_of(np.diff(starts)), cols, (n, n))


def neighbours(n: int, k: int) -> Any:
    """The k nearest of random points in a cube, in no order."""
    points = RANDOM.random((n, 3))
    _, cols = spatial.KDTree(points).query(points, k, workers=-1)
    return with_entries(rows_of(np.full(n, k)), cols.ravel(), (n, n))


def band(n: int, reach: int) -> Any:
    offsets = range(-reach, reach + 1)
    return sparse.diags_array([RANDOM.random(n - abs(k)) for k in offsets], offsets=offsets)


def documents(n: int, words: int) -> Any:
    """Rows of log-normal length, whose columns follow Zipf's law."""
    rows = rows_of(RANDOM.lognormal(3, 1, n).astype(int))
    return with_entries(rows, (words ** RANDOM.random(len(rows))).astype(int), (n, words))


def scattered(n: int, cols: int, shortest: int, longest: int) -> Any:
    rows = rows_of(RANDOM.integers(shortest, longest, n))
    return with_entries(rows, RANDOM.integers(cols, size=len(rows)), (n, cols))


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    matrices = {
        "triangles": triangles(400_000),
        "triangles-2x2": sparse.kron(triangles(150_000), RANDOM.random((2, 2))),
        "neighbours": neighbours(200_000, 16),
        "band": band(500_000, 6),
        "documents": documents(100_000, 50_000),
        "small": scattered(20_000, 20_000, 10, 70),
        "wide": scattered(3_000, 500_000, 600, 1_400),
        "tall": scattered(1_000_000, 2_000, 1, 5),
    }
    for name, matrix in matrices.items():
        sparse.save_npz(folder / f"{name}.npz", matrix.tocsr(), compressed=False)


if __name__ == "__main__":
    main()
