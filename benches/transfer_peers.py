"""Times PyTorch's copies, for the suite `transfers` of `peers/transfers.rs`. Each is waited for, as vcl's are.

It takes the device as its argument and lines of `DIRECTION-MEMORY ELEMENTS` on standard input, and prints
`CASE<tab>CONTENDER<tab>MICROSECONDS`.
"""

import importlib
import sys
from functools import partial

from torch_cases import on_the_wall

torch = importlib.import_module("torch")

for line in sys.stdin.readlines():
    case, count = line.split()
    direction, memory = case.split("-")
    there = torch.ones(int(count), device=sys.argv[1])
    for contender, is_pinned in [("PyTorch", memory == "pinned"), ("PyTorch from pinned memory", True)]:
        here = torch.ones(int(count), pin_memory=is_pinned)
        target, source = (there, here) if direction == "upload" else (here, there)
        taken = on_the_wall(partial(target.copy_, source))
        print(case, contender, taken, sep="\t", flush=True)
