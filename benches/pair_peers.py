"""Times the cases of the `peers` benchmark's suite `pairs`: in PyTorch on CUDA, with no TF32, and in NumPy on a CPU."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from torch_cases import Timings, cases, compiled, on_the_wall, replayed

np = importlib.import_module("numpy")
torch = importlib.import_module("torch")
attention_backends = importlib.import_module("torch.nn.attention")

SCALE = 0.125
# torch.compile hands the other cases to the same libraries as eager PyTorch.
COMPILED = {"nearest", "kernel", "manhattan", "covariance", "softmax", "atax", "standardised", "shifted"}


def attention(q: Any, k: Any, v: Any, is_causal: bool = False) -> Any:
    q, k, v = (it.reshape((1,) * (4 - it.dim()) + it.shape) for it in (q, k, v))
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal, scale=SCALE)


def numpy_attention(q: Any, k: Any, v: Any) -> Any:
    scores = (q * np.float32(SCALE)) @ k.swapaxes(-1, -2)
    scores -= scores.max(-1, keepdims=True)
    np.exp(scores, out=scores)
    return scores @ v / scores.sum(-1, keepdims=True)


def numpy_nearest(x: Any, c: Any) -> Any:
    scores = x @ (-2 * c).T
    scores += (c * c).sum(1)
    return scores.min(1)


def numpy_kernel(x: Any, z: Any, v: Any) -> Any:
    scores = (np.float32(0.1) * x) @ z.T
    return np.exp(scores, out=scores) @ v


def covariance(x: Any) -> Any:
    centred = x - x.mean(0)
    return centred.T @ centred / len(x)


def standardised(x: Any) -> Any:
    variance, mean = torch.var_mean(x, 0, correction=0)
    return (x - mean) * torch.rsqrt(variance + 1e-5)


CASES: dict[str, Callable[..., Any]] = {
    "nearest": lambda x, c: ((c * c).sum(1) - 2 * x @ c.T).amin(1),
    "kernel": lambda x, z, v: torch.exp(0.1 * (x @ z.T)) @ v,
    "manhattan": lambda x, z: torch.cat([(part[:, None] - z).abs().sum(2).amin(1) for part in x.chunk(4)]),
    "top": lambda x, z: (x @ z.T).topk(10).values,
    "attention": attention,
    "causal": partial(attention, is_causal=True),
    "deep": lambda x, z: (x @ z.T).amax(1),
    "gram": lambda x: x.T @ x,
    "covariance": covariance,
    "softmax": lambda x: x.softmax(1),
    "atax": lambda a, x: a.T @ (a @ x),
    "standardised": standardised,
    "shifted": lambda x: x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - 4 * x[1:-1, 1:-1],
}

# NumPy works in place where it can.
NUMPY_CASES: dict[str, Callable[..., Any]] = {
    "nearest": numpy_nearest,
    "kernel": numpy_kernel,
    "top": lambda x, z: np.sort(np.partition(x @ z.T, -10)[:, -10:])[:, ::-1],
    "attention": numpy_attention,
    "deep": lambda x, z: (x @ z.T).max(1),
    "gram": lambda x: x.T @ x,
}


def time_on_cuda(kind: str, operands: list[Any]) -> Timings:
    call = partial(CASES[kind], *operands)
    if kind in ("attention", "causal") and operands[0].dtype != torch.float32:
        backends = attention_backends.SDPBackend
        for contender, backend in [("torch flash", backends.FLASH_ATTENTION), ("cuDNN", backends.CUDNN_ATTENTION)]:
            with attention_backends.sdpa_kernel(backend):
                yield contender, replayed(call)
        return
    yield "torch eager", replayed(call)
    if kind in COMPILED:
        yield "torch.compile", replayed(partial(compiled(CASES[kind]), *operands))


def time_on_cpu(kind: str, operands: list[Any]) -> Timings:
    yield "NumPy", on_the_wall(partial(NUMPY_CASES[kind], *(it.numpy() for it in operands)))


def main() -> None:
    device = sys.argv[1]
    for case in cases(device):
        kind, operands = case.name.partition("-")[0], case.operands[1:]
        if case.agrees(CASES[kind](*operands)):
            case.report({"cuda": time_on_cuda, "cpu": time_on_cpu}[device](kind, operands))


if __name__ == "__main__":
    main()
