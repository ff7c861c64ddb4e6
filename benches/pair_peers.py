"""Times the cases of the `peers` benchmark's suite `pairs`: in PyTorch on CUDA, with no TF32, and in NumPy on a CPU.

Usage: pair_peers.py DEVICE, with one case a line on standard input:

    NAME TYPE CHECKSUM RESULT OPERAND...

It prints `NAME<tab>CONTENDER<tab>MICROSECONDS` for each case whose checksum is PyTorch's, and names the
others on standard error. The operands are those of `peers/pairs.rs`, and so are their values.
"""

import importlib
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

np = importlib.import_module("numpy")
torch = importlib.import_module("torch")
attention_backends = importlib.import_module("torch.nn.attention")

SAMPLES = 5
CALLS = 4
PRIME = 2**31 - 1
SCALE = 0.125
# How far checksums may differ, as a share of the result's norm.
TOLERANCE = {"f32": 1e-4, "bf16": 0.02}
# torch.compile fuses the work after their product. It hands the other cases to the same libraries as eager PyTorch.
COMPILED = {"nearest", "kernel", "manhattan"}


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


CASES: dict[str, Callable[..., Any]] = {
    "nearest": lambda x, c: ((c * c).sum(1) - 2 * x @ c.T).amin(1),
    "kernel": lambda x, z, v: torch.exp(0.1 * (x @ z.T)) @ v,
    "manhattan": lambda x, z: torch.cat([(part[:, None] - z).abs().sum(2).amin(1) for part in x.chunk(4)]),
    "top": lambda x, z: (x @ z.T).topk(10).values,
    "attention": attention,
    "causal": partial(attention, is_causal=True),
    "deep": lambda x, z: (x @ z.T).amax(1),
    "gram": lambda x: x.T @ x,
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


def noise(count: int, salt: int, device: str) -> Any:
    positions = torch.arange(count, device=device)
    return (positions * positions % PRIME * (48271 + 1000 * salt) % PRIME).float() / 2**30 - 1


def operand(text: str, salt: int, dtype: str, device: str) -> Any:
    extents = [int(extent) for extent in text.partition(":")[2].split("x")]
    kind = {"f32": torch.float32, "bf16": torch.bfloat16}[dtype]
    return noise(math.prod(extents), salt, device).to(kind).reshape(extents)


def microseconds(calls: Callable[[], Any], count: int) -> float:
    """The median time of one of the `count` calls that `calls` makes and waits for, after a batch that warms up."""
    samples = []
    for _ in range(SAMPLES + 1):
        start = time.perf_counter()
        calls()
        samples.append((time.perf_counter() - start) * 1e6 / count)
    return statistics.median(samples[1:])


def replayed(call: Callable[[], Any]) -> float:
    """The time of one call among those of a CUDA graph, between events."""
    call()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS):
            call()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(SAMPLES + 1)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(a.elapsed_time(b) for a, b in zip(events, events[1:], strict=False))) * 1e3 / CALLS


def time_on_cuda(kind: str, operands: list[Any]) -> Iterator[tuple[str, float]]:
    call = partial(CASES[kind], *operands)
    if kind in ("attention", "causal") and operands[0].dtype != torch.float32:
        backends = attention_backends.SDPBackend
        for contender, backend in [("torch flash", backends.FLASH_ATTENTION), ("cuDNN", backends.CUDNN_ATTENTION)]:
            with attention_backends.sdpa_kernel(backend):
                yield contender, replayed(call)
        return
    yield "torch eager", replayed(call)
    if kind in COMPILED:
        torch.compiler.reset()
        yield "torch.compile", replayed(partial(torch.compile(CASES[kind], dynamic=False), *operands))


def time_on_cpu(kind: str, operands: list[Any]) -> Iterator[tuple[str, float]]:
    yield "NumPy", microseconds(partial(NUMPY_CASES[kind], *(it.numpy() for it in operands)), 1)


def main() -> None:
    device = sys.argv[1]
    for line in sys.stdin.readlines():
        name, dtype, checksum, *texts = line.split()
        kind = name.partition("-")[0]
        operands = [operand(text, salt, dtype, device) for salt, text in enumerate(texts)][1:]
        result = CASES[kind](*operands).double().flatten()
        expected = float(result @ noise(len(result), 0, device).double())
        if not abs(float(checksum) - expected) <= TOLERANCE[dtype] * float(result.norm()):
            print(f"failed: {name} has the checksum {checksum}, and PyTorch {expected}", file=sys.stderr)
            continue
        for contender, taken in {"cuda": time_on_cuda, "cpu": time_on_cpu}[device](kind, operands):
            print(name, contender, taken, sep="\t", flush=True)
        if device == "cuda":
            torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
