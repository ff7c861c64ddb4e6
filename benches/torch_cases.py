"""What the scripts of the suites `tensors` and `pairs` share: reading cases, making operands and timing.

Such a script takes the device as its argument, and one case a line on standard input:

    NAME TYPE CHECKSUM RESULT OPERAND...

It prints `NAME<tab>CONTENDER<tab>MICROSECONDS` for each case whose checksum is PyTorch's, and names the
others, which fails the benchmark. The operands are those of `peers/tensors.rs`, and so are their values.
"""

import importlib
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

torch = importlib.import_module("torch")

SAMPLES = 5
CALLS = 4
PRIME = 2**31 - 1
# How far checksums may differ, as a share of the result's norm.
TOLERANCE = {"f64": 1e-4, "f32": 1e-4, "bf16": 0.02}

Timings = Iterator[tuple[str, float]]


@dataclass
class Case:
    name: str
    dtype: str
    checksum: float
    # An array like the result comes first.
    operands: list[Any]

    def agrees(self, result: Any) -> bool:
        result = result.double().flatten()
        expected = float(result @ float_noise(len(result), 0, result.device).double())
        if abs(self.checksum - expected) <= TOLERANCE[self.dtype] * float(result.norm()):
            return True
        print(f"failed: {self.name} has the checksum {self.checksum}, and PyTorch {expected}")
        return False

    def report(self, timings: Timings) -> None:
        for contender, taken in timings:
            print(self.name, contender, taken, sep="\t", flush=True)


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
    kind = {"f64": torch.float64, "f32": torch.float32, "bf16": torch.bfloat16}[dtype]
    return float_noise(math.prod(extents), salt, device).to(kind).reshape(extents)


def cases(device: str) -> Iterator[Case]:
    for line in sys.stdin.readlines():
        name, dtype, checksum, *texts = line.split()
        operands = [operand(text, salt, dtype, device) for salt, text in enumerate(texts)]
        yield Case(name, dtype, float(checksum), operands)
        if device == "cuda":
            torch.cuda.empty_cache()


def on_the_wall(call: Callable[[], Any], wait: Callable[[], Any] = lambda: None) -> float:
    """The median microseconds of a call, in batches after one that warms up."""
    samples = []
    for _ in range(SAMPLES + 1):
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        wait()
        samples.append((time.perf_counter() - start) * 1e6 / CALLS)
    return statistics.median(samples[1:])


def replayed(call: Callable[[], Any]) -> float:
    """The median microseconds of a call among those of a CUDA graph, between events."""
    # As in `peers/harness.rs`, a batch lasts about 2 ms, so that its start and end do not count.
    calls = max(CALLS, math.ceil(2000 / on_the_wall(call, torch.cuda.synchronize)))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            call()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(SAMPLES + 1)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(a.elapsed_time(b) for a, b in zip(events, events[1:], strict=False))) * 1e3 / calls


def compiled(function: Callable[..., Any]) -> Any:
    torch.compiler.reset()
    return torch.compile(function, dynamic=False)
