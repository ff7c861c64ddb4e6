"""Writes generated sparse matrices of many kinds, which the benchmarks read through VCL_BENCH_MATRICES.

Usage: unseen_matrices.py FOLDER. The rules for formats and profiles were fitted on those in FOLDER/fitted, and on
none of those in FOLDER/unseen. FOLDER/growth has two kinds at two sizes.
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


def thinned_grid(side: int, dimensions: int, share: float) -> Any:
    """Some of the links between each point of a grid and all that touch it."""
    whole = band(side, 1)
    for _ in range(dimensions - 1):
        whole = sparse.kron(whole, band(side, 1), format="coo")
    kept = RANDOM.random(whole.nnz) < share
    return with_entries(whole.row[kept], whole.col[kept], whole.shape)


def followers(n: int, links: int) -> Any:
    """Both ends of each link follow a power law."""
    rows, cols = RANDOM.permutation(n)[(n * RANDOM.random((2, links)) ** 3).astype(int)]
    return with_entries(rows, cols, (n, n))


def circuit(n: int, rails: int) -> Any:
    """A diagonal, a few links to near nodes, and some nodes that reach a hundredth of all."""
    near = rows_of(RANDOM.integers(1, 5, n))
    far = np.repeat(RANDOM.integers(n, size=rails), n // 100)
    rows = np.concatenate([np.arange(n), near, far])
    cols = [np.arange(n), (near + RANDOM.integers(-2000, 2000, len(near))) % n, RANDOM.integers(n, size=len(far))]
    return with_entries(rows, np.concatenate(cols), (n, n))


def write(folder: Path, matrices: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, matrix in matrices.items():
        sparse.save_npz(folder / f"{name}.npz", matrix.tocsr(), compressed=False)


def main() -> None:
    fitted = {
        "triangles": triangles(400_000),
        "triangles-2x2": sparse.kron(triangles(150_000), RANDOM.random((2, 2))),
        "neighbours": neighbours(200_000, 16),
        "band": band(500_000, 6),
        "documents": documents(100_000, 50_000),
        "small": scattered(20_000, 20_000, 10, 70),
        "wide": scattered(3_000, 500_000, 600, 1_400),
        "tall": scattered(1_000_000, 2_000, 1, 5),
        "roads": thinned_grid(1_200, 2, 0.35),
        "porous": thinned_grid(70, 3, 0.7),
        "plates-4x4": sparse.kron(thinned_grid(200, 2, 0.9), RANDOM.random((4, 4))),
        "shells-3x3": sparse.kron(triangles(90_000), RANDOM.random((3, 3))),
        "followers": followers(400_000, 5_000_000),
        "circuit": circuit(700_000, 20),
        "constraints": scattered(25_000, 800_000, 100, 300),
        "kernel": neighbours(40_000, 96),
        "pipes": thinned_grid(110, 3, 0.2),
        "image": thinned_grid(700, 2, 0.95),
        "solid-3x3": sparse.kron(thinned_grid(32, 3, 0.95), RANDOM.random((3, 3))),
        "flow-5x5": sparse.kron(triangles(40_000), RANDOM.random((5, 5))),
        "citations": followers(150_000, 1_500_000),
        "chip": circuit(2_000_000, 5),
        "ratings": documents(250_000, 18_000),
        "cloud": neighbours(120_000, 40),
    }
    unseen = {
        "streets": thinned_grid(900, 2, 0.55),
        "foam": thinned_grid(56, 3, 0.45),
        "beams-2x2": sparse.kron(thinned_grid(330, 2, 0.8), RANDOM.random((2, 2))),
        "membrane": triangles(750_000),
        "web": followers(900_000, 6_000_000),
        "board": circuit(1_200_000, 40),
        "baskets": documents(170_000, 120_000),
        "samples": scattered(60_000, 9_000, 30, 120),
    }
    write(Path(sys.argv[1]) / "fitted", fitted)
    write(Path(sys.argv[1]) / "unseen", unseen)
    growth = {f"scattered-{n}": scattered(n, n, 4, 12) for n in (200_000, 2_000_000)}
    write(Path(sys.argv[1]) / "growth", growth | {f"band-{n}": band(n, 3) for n in (200_000, 2_000_000)})


if __name__ == "__main__":
    main()
