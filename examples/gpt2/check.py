"""Compares the example with the `transformers` library, on published models.

    python check.py BINARY MODEL...

For each prompt, the greedy text must be the same, and the logits of each added token must be close.
"""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

numpy = importlib.import_module("numpy")
torch = importlib.import_module("torch")
transformers = importlib.import_module("transformers")

PROMPTS = ["The meaning of life is", "Naïve café owners in 東京 said:\n" + "one, two, three, " * 39]
TOKENS = 30
# A share of the greatest logit's magnitude.
TOLERANCE = 1e-5


def check(binary: str, name: str, prompt: str, folder: Path) -> bool:
    file = folder / "logits.npy"
    command = [binary, "--model", name, "--tokens", str(TOKENS), "--logits", str(file), "--", prompt]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float64)
    ids, logits = tokenizer(prompt, return_tensors="pt").input_ids, []
    step = model(ids)
    for _ in range(TOKENS):
        logits.append(step.logits[0, -1])
        step = model(logits[-1].argmax().view(1, 1), past_key_values=step.past_key_values)
    expected = torch.stack(logits).numpy()
    is_same = text == prompt + tokenizer.decode(expected.argmax(1)) + "\n"
    error = float(abs(numpy.load(file) - expected).max() / abs(expected).max())
    print(f"{name}, {ids.shape[1]} + {TOKENS} tokens: same text: {is_same}; logits within {error:.1e}")
    return bool(is_same and error <= TOLERANCE)


if __name__ == "__main__":
    with torch.no_grad(), tempfile.TemporaryDirectory() as scratch:
        outcomes = [check(sys.argv[1], name, prompt, Path(scratch)) for name in sys.argv[2:] for prompt in PROMPTS]
    sys.exit(0 if outcomes and all(outcomes) else 1)
