"""Times the cases of the `peers` benchmark's suite `tensors` in eager PyTorch, with no TF32.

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
from collections.abc import Callable
from typing import Any

torch = importlib.import_module("torch")
functional = importlib.import_module("torch.nn.functional")

SAMPLES = 5
CALLS = 8
PRIME = 2**31 - 1
# How far checksums may differ, as a share of the result's norm.
TOLERANCE = 0.02


def depthwise(_: Any, x: Any, w: Any) -> Any:
    return functional.conv2d(x, w[:, None], padding=w.shape[-1] // 2, groups=w.shape[0])


def convolution(_: Any, x: Any, w: Any) -> Any:
    return functional.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), padding=1).permute(0, 2, 3, 1)


def stencil(_: Any, x: Any) -> Any:
    y = -6 * x
    for axis, extent in enumerate(x.shape):
        y.narrow(axis, 0, extent - 1).add_(x.narrow(axis, 1, extent - 1))
        y.narrow(axis, 1, extent - 1).add_(x.narrow(axis, 0, extent - 1))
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
    "stencil": stencil,
    "cumsum": lambda _, x: x.cumsum(-1),
    "cumsum-rows": lambda _, x: x.cumsum(-1),
    "gather": lambda _, table, ids: table.index_select(0, ids),
    "scatter-add": lambda y, x, ids: y.zero_().index_add_(0, ids, x),
    "histogram": lambda y, ids: torch.bincount(ids, minlength=len(y)),
    "normal": lambda y: y.normal_(),
    "argsort": lambda _, x: torch.argsort(x, stable=True),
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


def microseconds(function: Callable[..., Any], operands: list[Any]) -> float:
    """Times calls on the wall clock, since some of them wait for the device and so make no graph."""
    start = time.perf_counter()
    for _ in range(CALLS):
        function(*operands)
    if operands[0].is_cuda:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6 / CALLS


def main() -> None:
    device = sys.argv[1]
    torch.backends.cudnn.allow_tf32 = False
    for line in sys.stdin.readlines():
        name, dtype, checksum, *texts = line.split()
        operands = [operand(text, salt, dtype, device) for salt, text in enumerate(texts)]
        result = CASES[name](*operands).double().flatten()
        expected = float(result @ float_noise(len(result), 0, device).double())
        # The two libraries draw different random numbers.
        if name != "normal" and not abs(float(checksum) - expected) <= TOLERANCE * float(result.norm()):
            print(f"failed: {name} has the checksum {checksum}, and PyTorch {expected}", file=sys.stderr)
            continue
        samples = [microseconds(CASES[name], operands) for _ in range(SAMPLES)]
        print(name, "torch eager", statistics.median(samples), sep="\t", flush=True)


if __name__ == "__main__":
    main()
