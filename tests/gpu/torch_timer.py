"""Times the PyTorch workload that each line of input names, and prints its seconds."""

import os
import sys
import time
from collections.abc import Callable
from functools import cache

import torch
from torch.nn import functional

Step = Callable[[], torch.Tensor]


def linear(m: int, n: int, k: int) -> Step:
    x, weight, bias = (torch.randn(shape, device="cuda", dtype=torch.bfloat16) for shape in ((n, k), (m, k), (m,)))
    return lambda: functional.linear(x, weight, bias)


def gpt2() -> Step:
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config()).to(torch.bfloat16)
    tokens = torch.randint(50257, (8, 1024), device="cuda")

    def step() -> torch.Tensor:
        model.zero_grad()
        loss: torch.Tensor = model(tokens, labels=tokens).loss
        loss.backward()
        return loss

    return step


@cache
def workload(name: str) -> tuple[Step, float]:
    """Returns the step, and a number from its first result that must not depend on the library."""
    torch.manual_seed(0)
    step = gpt2() if name == "gpt2" else linear(*map(int, name.split("x")))
    return step, step().detach().float().abs().mean().item()


def main() -> None:
    cores = os.sched_getaffinity(0)
    for line in sys.stdin:
        name, repeats = line.split()
        # A linear layer has one thread, and all contestants take turns on one core. A backward pass has two.
        os.sched_setaffinity(0, cores)
        step, check = workload(name)
        if name != "gpt2":
            os.sched_setaffinity(0, {max(cores)})
        step()  # the process has been idle, and its caches are cold
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(int(repeats)):
            step()
        torch.cuda.synchronize()
        print((time.perf_counter() - start) / int(repeats), check, flush=True)


if __name__ == "__main__":
    main()
