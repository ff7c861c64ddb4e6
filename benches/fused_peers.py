"""Times the fused statements in PyTorch on CUDA, or in NumPy, for the `peers` benchmark.

Usage: fused_peers.py torch|numpy, with one case a line on standard input:

    NAME TYPE ROWS COLS SETS

It prints `NAME<tab>CONTENDER<tab>MICROSECONDS` for each. As in the Rust harness, calls run
back to back over SETS sets of operands, and on CUDA as a graph replayed between events.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

SAMPLES = 10
LEAST_CALLS = 8
# The inner extent of matrix products.
DEPTH = 64

Statement = Callable[..., Any]


def statements(sigmoid: Statement, softmax: Statement) -> dict[str, tuple[str, Statement]]:
    """Each statement, after a letter for each operand's shape (see `shape`)."""

    def cg_update(x: Any, p: Any, r: Any, q: Any) -> Any:
        x += 0.001 * p
        r -= 0.001 * q
        return r @ r

    return {
        "dot": ("nn", lambda x, y: x @ y),
        "axpbypcz": ("nnn", lambda x, y, z: 2 * x + 3 * y - z),
        "dot-of-sums": ("nn", lambda x, y: (x + y) @ (x - y)),
        "cg-update": ("nnnn", cg_update),
        "gesummv": ("AAn", lambda a, b, x: 2 * (a @ x) + 3 * (b @ x)),
        "sum-then-product": ("AAn", lambda a, b, x: (a + b) @ x),
        "transposed-sum": ("AT", lambda a, b: a + b.T),
        "product-diagonal": ("AT", lambda a, b: (a * b.T).sum(1)),
        "crossing-rows": ("AT", lambda a, b: (a * b.T).sum(1)),
        "crossing-sum": ("AT", lambda a, b: (a * b.T).sum()),
        "softmax": ("A", softmax),
        "bicg": ("Anm", lambda a, p, r: (a @ p, a.T @ r)),
        "atax": ("An", lambda a, x: a.T @ (a @ x)),
        "logistic-gradient": ("Anm", lambda x, w, t: x.T @ (sigmoid(x @ w) - t)),
        "masked-layer": ("LRnA", lambda a, b, bias, mask: (a @ b + bias).relu() * mask),
    }


def shape(letter: str, rows: int, cols: int) -> tuple[int, ...]:
    matrices = {"A": (rows, cols), "T": (cols, rows), "L": (rows, DEPTH), "R": (DEPTH, cols)}
    return {**matrices, "m": (rows,), "n": (cols,)}[letter]


def batch(function: Statement, operand_sets: list[list[Any]]) -> int:
    """Calls `function` on each set in turn, and returns the number of calls."""
    calls = operand_sets * -(-LEAST_CALLS // len(operand_sets))
    for operands in calls:
        function(*operands)
    return len(calls)


def time_torch(name: str, dtype: str, rows: int, cols: int, sets: int) -> Iterator[tuple[str, float]]:
    torch = importlib.import_module("torch")
    letters, eager = statements(torch.sigmoid, lambda z: torch.softmax(z, 1))[name]
    kind = {"f32": torch.float32, "f64": torch.float64}[dtype]
    operand_sets = [
        [torch.rand(shape(letter, rows, cols), dtype=kind, device="cuda") * 2 - 1 for letter in letters]
        for _ in range(sets)
    ]
    torch.compiler.reset()
    for contender, function in [("torch eager", eager), ("torch.compile", torch.compile(eager, dynamic=False))]:
        batch(function, operand_sets)
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            calls = batch(function, operand_sets)
        events = [torch.cuda.Event(enable_timing=True) for _ in range(SAMPLES + 1)]
        for event in events:
            graph.replay()
            event.record()
        torch.cuda.synchronize()
        milliseconds = [start.elapsed_time(end) for start, end in zip(events, events[1:], strict=False)]
        yield contender, statistics.median(milliseconds) * 1e3 / calls


def time_numpy(name: str, dtype: str, rows: int, cols: int, sets: int) -> Iterator[tuple[str, float]]:
    np = importlib.import_module("numpy")

    def softmax(z: Any) -> Any:
        e = np.exp(z - z.max(axis=1, keepdims=True))
        e /= e.sum(axis=1, keepdims=True)
        return e

    letters, function = statements(lambda v: 1 / (1 + np.exp(-v)), softmax)[name]
    kind = {"f32": np.float32, "f64": np.float64}[dtype]
    noise = np.random.default_rng(0)
    operand_sets = [
        [noise.random(shape(letter, rows, cols), dtype=kind) * 2 - 1 for letter in letters] for _ in range(sets)
    ]

    def sample() -> float:
        start = time.perf_counter()
        calls = batch(function, operand_sets)
        return (time.perf_counter() - start) * 1e6 / calls

    sample()
    yield "NumPy", statistics.median(sample() for _ in range(SAMPLES // 2))


def main() -> None:
    timer = {"torch": time_torch, "numpy": time_numpy}[sys.argv[1]]
    for line in sys.stdin.readlines():
        name, dtype, rows, cols, sets = line.split()
        for contender, microseconds in timer(name, dtype, int(rows), int(cols), int(sets)):
            print(name, contender, microseconds, sep="\t", flush=True)


if __name__ == "__main__":
    main()
