"""Times the cases of the `peers` benchmark's suite `tensors` in PyTorch, with no TF32, and on a CPU in NumPy too.

Usage: tensor_peers.py DEVICE, with one case a line on standard input:

    NAME TYPE CHECKSUM RESULT OPERAND...

It prints `NAME<tab>CONTENDER<tab>MICROSECONDS` for each case whose checksum is PyTorch's, and names the
others on standard error. The operands are those of `peers/tensors.rs`, and so are their values.
"""

import importlib
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

np = importlib.import_module("numpy")
torch = importlib.import_module("torch")
functional = importlib.import_module("torch.nn.functional")

SAMPLES = 5
CALLS = 8
PRIME = 2**31 - 1
# How far checksums may differ, as a share of the result's norm.
TOLERANCE = 0.02
# The two libraries draw different random numbers.
RANDOM = {"normal", "dropout"}
# These wait for the device, so they make no graph.
WAITING = {"histogram"}
# torch.compile takes seconds for each case, and hands all others to the libraries that eager PyTorch calls.
COMPILED = {"products-4", "channels-last", "convolution-relu", "stencil", "cumsum", "cumsum-rows", "gather"}
COMPILED |= {"gather-layer-norm", "scatter-add", "normal", "dropout"}


def depthwise(_: Any, x: Any, w: Any) -> Any:
    return functional.conv2d(x, w[:, None], padding=w.shape[-1] // 2, groups=w.shape[0])


def convolution(_: Any, x: Any, w: Any, b: Any = None) -> Any:
    return functional.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), b, padding=1).permute(0, 2, 3, 1)


def stencil(_: Any, x: Any) -> Any:
    p, inner = functional.pad(x, [1] * 6), slice(1, -1)
    y = -6 * x
    for side in (slice(None, -2), slice(2, None)):
        y = y + p[side, inner, inner] + p[inner, side, inner] + p[inner, inner, side]
    return y


# Each takes an array like the result, and then the other operands.
CASES: dict[str, Callable[..., Any]] = {
    "products-bf16": lambda _, a, b: a @ b,
    "products-128": lambda _, a, b: a @ b,
    "products-4": lambda _, a, b: a @ b,
    "contraction": lambda _, a, b: torch.einsum("aebf,dfce->abcd", a, b),
    "channels-last": lambda y, x: y.copy_(x.permute(0, 2, 3, 1)),
    "depthwise-3": depthwise,
    "depthwise-7": depthwise,
    "depthwise-65": depthwise,
    "filter-5": lambda _, x, w: functional.conv2d(x[None, None], w[None, None], padding=2),
    "convolution": convolution,
    "convolution-bf16": convolution,
    "convolution-nchw": lambda _, x, w: functional.conv2d(x, w, padding=1),
    "convolution-stride-2": lambda _, x, w: functional.conv2d(x, w, stride=2, padding=1),
    "convolution-relu": lambda y, x, w, b: convolution(y, x, w, b).relu_(),
    "stencil": stencil,
    "cumsum": lambda _, x: x.cumsum(-1),
    "cumsum-rows": lambda _, x: x.cumsum(-1),
    "gather": lambda _, table, ids: table.index_select(0, ids),
    "gather-layer-norm": lambda _, table, ids, g, b: functional.layer_norm(table.index_select(0, ids), g.shape, g, b),
    "scatter-add": lambda y, x, ids: y.zero_().index_add_(0, ids, x),
    "histogram": lambda y, ids: torch.bincount(ids, minlength=len(y)),
    "normal": lambda y: y.normal_(),
    "dropout": lambda _, x: functional.dropout(x, 0.1),
    "sort": lambda _, x: torch.sort(x).values,
    "argsort": lambda _, x: torch.argsort(x, stable=True),
}

# The same for NumPy, where it has a function that competes.
NUMPY_CASES: dict[str, Callable[..., Any]] = {
    "products-128": lambda y, a, b: np.matmul(a, b, out=y),
    "products-4": lambda y, a, b: np.matmul(a, b, out=y),
    "channels-last": lambda y, x: np.copyto(y, x.transpose(0, 2, 3, 1)),
    "cumsum": lambda y, x: np.cumsum(x, -1, out=y),
    "cumsum-rows": lambda y, x: np.cumsum(x, -1, out=y),
    "gather": lambda _, table, ids: table.take(ids, 0),
    "histogram": lambda y, ids: np.bincount(ids, minlength=len(y)),
    "sort": lambda _, x: np.sort(x),
    "argsort": lambda _, x: np.argsort(x, kind="stable"),
}


def noise(count: int, salt: int, device: str) -> Any:
    positions = torch.arange(count, device=device)
    return positions * positions % PRIME * (48271 + 1000 * salt) % PRIME


def float_noise(count: int, salt: int, device: str) -> Any:
    return noise(count, salt, device).float() / 2**30 - 1


def operand(text: str, salt: int, dtype: str, device: str) -> Any:
    shape, _, bound = text.partition(":")[2].partition("<")
    extents = [int(extent) for extent in shape.split("x")]
    if bound:
        return (noise(math.prod(extents), salt, device) % int(bound)).int().reshape(extents)
    kind = {"f32": torch.float32, "bf16": torch.bfloat16}[dtype]
    return float_noise(math.prod(extents), salt, device).to(kind).reshape(extents)


def microseconds(calls: Callable[[], Any], wait: Callable[[], Any]) -> float:
    """The median time of one of `CALLS` calls, on the wall clock, after a batch that warms up."""
    samples = []
    for _ in range(SAMPLES + 1):
        start = time.perf_counter()
        calls()
        wait()
        samples.append((time.perf_counter() - start) * 1e6 / CALLS)
    return statistics.median(samples[1:])


def batch(function: Callable[..., Any], operands: list[Any]) -> Callable[[], None]:
    def calls() -> None:
        for _ in range(CALLS):
            function(*operands)

    return calls


def time_on_cuda(name: str, operands: list[Any]) -> Iterator[tuple[str, float]]:
    contenders = [("torch eager", CASES[name])]
    if name in COMPILED:
        torch.compiler.reset()
        contenders.append(("torch.compile", torch.compile(CASES[name], dynamic=False)))
    for contender, function in contenders:
        calls = batch(function, operands)
        calls()
        torch.cuda.synchronize()
        if name not in WAITING:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                calls()
            calls = graph.replay
        yield contender, microseconds(calls, torch.cuda.synchronize)


def time_on_cpu(name: str, operands: list[Any]) -> Iterator[tuple[str, float]]:
    yield "torch eager", microseconds(batch(CASES[name], operands), lambda: None)
    if name in NUMPY_CASES:
        yield "NumPy", microseconds(batch(NUMPY_CASES[name], [it.numpy() for it in operands]), lambda: None)


def main() -> None:
    device = sys.argv[1]
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    for line in sys.stdin.readlines():
        name, dtype, checksum, *texts = line.split()
        operands = [operand(text, salt, dtype, device) for salt, text in enumerate(texts)]
        result = CASES[name](*operands).double().flatten()
        expected = float(result @ float_noise(len(result), 0, device).double())
        if name not in RANDOM and not abs(float(checksum) - expected) <= TOLERANCE * float(result.norm()):
            print(f"failed: {name} has the checksum {checksum}, and PyTorch {expected}", file=sys.stderr)
            continue
        for contender, taken in {"cuda": time_on_cuda, "cpu": time_on_cpu}[device](name, operands):
            print(name, contender, taken, sep="\t", flush=True)


if __name__ == "__main__":
    main()
