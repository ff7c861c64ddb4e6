"""Times the cases of the `peers` benchmark's suite `tensors` in PyTorch, with no TF32, and on a CPU in NumPy too."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from torch_cases import Timings, cases, compiled, on_the_wall, replayed

np = importlib.import_module("numpy")
torch = importlib.import_module("torch")
functional = importlib.import_module("torch.nn.functional")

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


def time_on_cuda(name: str, operands: list[Any]) -> Timings:
    call = partial(CASES[name], *operands)
    yield "torch eager", on_the_wall(call, torch.cuda.synchronize) if name in WAITING else replayed(call)
    if name in COMPILED:
        yield "torch.compile", replayed(partial(compiled(CASES[name]), *operands))


def time_on_cpu(name: str, operands: list[Any]) -> Timings:
    yield "torch eager", on_the_wall(partial(CASES[name], *operands))
    if name in NUMPY_CASES:
        yield "NumPy", on_the_wall(partial(NUMPY_CASES[name], *(it.numpy() for it in operands)))


def main() -> None:
    device = sys.argv[1]
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    for case in cases(device):
        if case.name in RANDOM or case.agrees(CASES[case.name](*case.operands)):
            case.report({"cuda": time_on_cuda, "cpu": time_on_cpu}[device](case.name, case.operands))


if __name__ == "__main__":
    main()
