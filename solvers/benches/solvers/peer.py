"""Runs the peers' side of the `solvers` benchmark, a command a line on standard input.

A command is `PEER<tab>METHOD<tab>LIMIT<tab>MATRIX`. MATRIX is a Matrix Market file, whose right
side is its product with ones, or a grid's extents such as `64x64`, whose right side is ones. The
answer is the seconds that a solve takes, its iterations, and its true relative residual.
"""

import functools
import importlib
import inspect
import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

TOLERANCE = 1e-8
RESTART = 30
GRAPH_TRIPS = 20

Solve = Callable[[], tuple[Any, int]]


@functools.lru_cache(maxsize=1)
def system(name: str) -> tuple[Any, Any]:
    if os.path.exists(name):
        a = scipy.sparse.csr_matrix(scipy.io.mmread(name), dtype=np.float64)
        return a, a @ np.ones(a.shape[0])
    extents = [int(extent) for extent in name.split("x")]
    n, stride = math.prod(extents), 1
    bands, offsets = [np.full(n, 2.0 * len(extents))], [0]
    for extent in extents:
        band = np.where(np.arange(n - stride) // stride % extent == extent - 1, 0.0, -1.0)
        bands += [band, band]
        offsets += [stride, -stride]
        stride *= extent
    a = scipy.sparse.diags(bands, offsets, format="csr")
    a.eliminate_zeros()
    return a, np.ones(n)


def krylov(package: str, a: Any, b: Any, method: str, limit: int) -> Solve:
    """SciPy's solver or CuPy's. CuPy calls back only once in each cycle of GMRES."""
    on_gpu = package == "cupy"
    prefix = "cupyx.scipy" if on_gpu else "scipy"
    solver = getattr(importlib.import_module(f"{prefix}.sparse.linalg"), method)
    if on_gpu:
        a = importlib.import_module(f"{prefix}.sparse").csr_matrix(a)
        b = importlib.import_module("cupy").asarray(b)
    names = inspect.signature(solver).parameters
    settings: dict[str, Any] = {"rtol" if "rtol" in names else "tol": TOLERANCE, "maxiter": limit}
    if method == "gmres":
        cycles = limit if on_gpu else limit // RESTART
        settings.update(restart=RESTART, maxiter=cycles, callback_type="pr_norm")

    def solve() -> tuple[Any, int]:
        calls: list[None] = []
        x, _ = solver(a, b, callback=lambda _: calls.append(None), **settings)
        if on_gpu:
            x.device.synchronize()
        return x, len(calls) * (RESTART if on_gpu and method == "gmres" else 1)

    return solve


def multigrid(a: Any, b: Any, limit: int) -> Solve:
    """pyamg's smoothed aggregation under CG, with its set-up."""
    pyamg = importlib.import_module("pyamg")

    def solve() -> tuple[Any, int]:
        history: list[float] = []
        levels = pyamg.smoothed_aggregation_solver(a)
        x = levels.solve(b, tol=TOLERANCE, maxiter=limit, accel="cg", residuals=history)
        return x, len(history) - 1

    return solve


def graph(a: Any, b: Any, limit: int) -> Solve:
    """CG from cuSPARSE's product and cuBLAS's dot, as PyTorch calls them, in a CUDA graph.

    It does not test for convergence, and makes about `limit` iterations.
    """
    torch = importlib.import_module("torch")
    parts = [torch.from_numpy(part).cuda() for part in (a.indptr, a.indices, a.data, b)]
    matrix, right = torch.sparse_csr_tensor(*parts[:3], size=a.shape), parts[3]
    x, r, p = (right.clone() for _ in range(3))
    first = torch.dot(r, r)

    def trips() -> None:
        rr = first
        for _ in range(GRAPH_TRIPS):
            q = torch.mv(matrix, p)
            alpha = rr / torch.dot(p, q)
            x.addcmul_(p, alpha)
            r.addcmul_(q, alpha, value=-1)
            rr, before = torch.dot(r, r), rr
            torch.addcmul(r, p, rr / before, out=p)
        first.copy_(rr)

    trips()
    torch.cuda.synchronize()
    recorded, replays = torch.cuda.CUDAGraph(), max(1, limit // GRAPH_TRIPS)
    with torch.cuda.graph(recorded):
        trips()

    def solve() -> tuple[Any, int]:
        x.zero_()
        r.copy_(right)
        p.copy_(right)
        first.copy_(torch.dot(r, r))
        for _ in range(replays):
            recorded.replay()
        torch.cuda.synchronize()
        return x, replays * GRAPH_TRIPS

    return solve


def answer(peer: str, method: str, limit: int, name: str) -> str:
    a, b = system(name)
    if peer == "pyamg":
        solve = multigrid(a, b, limit)
    elif peer == "graph":
        solve = graph(a, b, limit)
    else:
        solve = krylov(peer, a, b, method, limit)
    # The first solve on a GPU compiles kernels. A long one on a CPU is not repeated.
    times: list[float] = []
    while len(times) < (2 if peer in ("cupy", "graph") else 1) or sum(times) < 0.05:
        start = time.perf_counter()
        x, iterations = solve()
        times.append(time.perf_counter() - start)
    x = x.get() if peer == "cupy" else x.cpu().numpy() if peer == "graph" else x
    return f"{min(times)} {iterations} {np.linalg.norm(b - a @ x) / np.linalg.norm(b)}"


def main() -> None:
    for line in sys.stdin:
        peer, method, limit, name = line.rstrip("\n").split("\t")
        try:
            print(answer(peer, method, int(limit), name), flush=True)
        except (AttributeError, ImportError, RuntimeError) as error:
            print(f"{peer} cannot run this: {error!r}", flush=True)


if __name__ == "__main__":
    main()
