"""Times GPT-2 in PyTorch, for the suite `gpt2` of `peers/gpt2.rs`, which makes the same weights.

It takes the device as its argument, and one case a line on standard input:

    KIND-TYPE CONTEXT STEPS LOGIT...

The logits are every thousandth after the prompt. It prints `CASE<tab>CONTENDER<tab>MICROSECONDS` for each
case whose logits are PyTorch's. Like vcl, each contender has the host read every token before the next.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from torch_cases import compiled, float_noise

torch = importlib.import_module("torch")
F = torch.nn.functional

LAYERS, HEADS, WIDTH, POSITIONS, VOCABULARY = 12, 12, 768, 1024, 50257
# A compiled step attends over a fixed span, which is the one that vcl's example takes.
SPAN = 512
SAMPLES = 7
# How far logits may differ, as a share of the greatest.
TOLERANCE = {"f32": 1e-4, "bf16": 0.05}


class Model:
    def __init__(self, device: str, dtype: Any) -> None:
        def weights(name: str, *shape: int) -> Any:
            salt = 0
            for byte in name.encode():
                salt = (31 * salt + byte) % 9973
            centre = float("ln_" in name and name.endswith("weight"))
            return (centre + 0.04 * float_noise(torch.Size(shape).numel(), salt, device)).reshape(shape).to(dtype)

        def linear(name: str, inputs: int, outputs: int) -> tuple[Any, Any]:
            return weights(f"{name}.weight", inputs, outputs).t().contiguous(), weights(f"{name}.bias", outputs)

        def norm(name: str) -> tuple[Any, Any, Any]:
            return (WIDTH,), weights(f"{name}.weight", WIDTH), weights(f"{name}.bias", WIDTH)

        self.tokens, self.positions = weights("wte.weight", VOCABULARY, WIDTH), weights("wpe.weight", POSITIONS, WIDTH)
        self.last_norm = norm("ln_f")
        self.blocks = [
            (
                norm(f"h.{n}.ln_1"),
                linear(f"h.{n}.attn.c_attn", WIDTH, 3 * WIDTH),
                linear(f"h.{n}.attn.c_proj", WIDTH, WIDTH),
                norm(f"h.{n}.ln_2"),
                linear(f"h.{n}.mlp.c_fc", WIDTH, 4 * WIDTH),
                linear(f"h.{n}.mlp.c_proj", 4 * WIDTH, WIDTH),
                [torch.zeros(1, HEADS, POSITIONS, WIDTH // HEADS, device=device, dtype=dtype) for _ in "kv"],
            )
            for n in range(LAYERS)
        ]

    def logits(self, ids: Any, at: Any, span: int, masked: bool) -> Any:
        """Reads tokens at some positions, which are a slice or a tensor, attending over `span` of the cache."""
        x = self.tokens[ids] + self.positions[at]
        mask = (torch.arange(span, device=ids.device) <= at).view(1, 1, 1, span) if masked else None
        for first, qkv, mix, second, up, down, (keys, values) in self.blocks:
            q, k, v = F.linear(F.layer_norm(x, *first), *qkv).view(1, len(ids), 3, HEADS, -1).permute(2, 0, 3, 1, 4)
            keys[:, :, at], values[:, :, at] = k, v
            mixed = F.scaled_dot_product_attention(
                q, keys[:, :, :span], values[:, :, :span], attn_mask=mask, is_causal=len(ids) > 1
            )
            x = x + F.linear(mixed.transpose(1, 2).reshape(len(ids), WIDTH), *mix)
            x = x + F.linear(F.gelu(F.linear(F.layer_norm(x, *second), *up), approximate="tanh"), *down)
        return F.linear(F.layer_norm(x[-1:], *self.last_norm), self.tokens)[0].float()


def graphed(call: Callable[[], Any]) -> Callable[[], Any]:
    """Records a call as a CUDA graph, and gives what replays it and returns its result."""
    for _ in range(2):
        call()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()

    def replay() -> Any:
        graph.replay()
        return result

    return replay


def median(call: Callable[[], Any], count: int = 1) -> float:
    samples = []
    for _ in range(SAMPLES + 1):
        start = time.perf_counter()
        call()
        samples.append((time.perf_counter() - start) * 1e6 / count)
    return statistics.median(samples[1:])


def time_prompt(model: Model, ids: Any) -> dict[str, float]:
    def read(ids: Any) -> Any:
        return model.logits(ids, slice(0, len(ids)), len(ids), False).argmax()

    fast = compiled(read)
    replay = graphed(lambda: fast(ids))
    return {
        "PyTorch": median(lambda: read(ids).item()),
        "torch.compile": median(lambda: fast(ids).item()),
        "torch.compile in a graph": median(lambda: replay().item()),
    }


def time_tokens(model: Model, first: Any, context: int, steps: int) -> dict[str, float]:
    def eager() -> None:
        token = first
        for at in range(context, context + steps):
            token = model.logits(token, slice(at, at + 1), at + 1, False).argmax(0, keepdim=True)
            token.item()

    times = {"PyTorch": median(eager, steps)}
    if not first.is_cuda:
        return times
    token, position = first.clone(), torch.full_like(first, context)

    def step(token: Any, position: Any) -> None:
        token.copy_(model.logits(token, position, SPAN, True).argmax(0, keepdim=True))
        position += 1

    fast = compiled(step)
    replay = graphed(lambda: fast(token, position))

    def replayed() -> None:
        position.fill_(context)
        for _ in range(steps):
            replay()
            token.item()

    return times | {"torch.compile in a graph": median(replayed, steps)}


def main(device: str) -> None:
    for line in sys.stdin.readlines():
        case, context, steps, *found = line.split()
        dtype = case.partition("-")[2]
        model = Model(device, {"f32": torch.float32, "bf16": torch.bfloat16}[dtype])
        ids = torch.arange(int(context), device=device) * 7919 % VOCABULARY
        logits = model.logits(ids, slice(0, len(ids)), len(ids), False)
        error = (torch.tensor([float(text) for text in found]) - logits[::1000].cpu()).abs().max() / logits.max().item()
        if not error <= TOLERANCE[dtype]:
            print(f"failed: the logits of {case} are off by {error:.1e} of the greatest")
            continue
        first = logits.argmax(0, keepdim=True)
        times = time_tokens(model, first, int(context), int(steps)) if int(steps) else time_prompt(model, ids)
        for contender, taken in times.items():
            print(case, contender, taken, sep="\t", flush=True)


if __name__ == "__main__":
    with torch.no_grad():
        main(sys.argv[1])
