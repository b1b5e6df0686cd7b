"""PyTorch's side of bench_torch.py, which calls the functions of this file through timer.serve."""

import itertools
import os
import sys
import time
from functools import cache

import routes
import torch
from timer import Step, seconds_of, serve
from torch import Tensor, nn
from torch.nn import functional
from torch_products import Deep, Product

CORES = os.sched_getaffinity(0)


def rand(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def call(function: str, m: int, n: int, k: int) -> Step:
    """With an n of 0, each call has an n that no earlier one had."""
    x, weight, bias = rand(n or 4096, k), rand(m, k), rand(m)
    weights = weight.t().expand(4, k, m).contiguous()
    inputs = [x] if n else [x[:rows] for rows in range(2, 4096)]
    if function == "bmm":
        inputs = [each.expand(4, -1, -1) for each in inputs]
    each, transposed = itertools.cycle(inputs), weight.t()
    return {
        "linear": lambda: functional.linear(next(each), weight, bias),
        "mm": lambda: torch.mm(next(each), transposed),
        "bmm": lambda: torch.bmm(next(each), weights),
    }[function]


def gpt2() -> Step:
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config()).to(torch.bfloat16)
    tokens = torch.randint(50257, (8, 1024), device="cuda")

    def step() -> Tensor:
        model.zero_grad()
        loss: Tensor = model(tokens, labels=tokens).loss
        loss.backward()
        return loss

    return step


def compiled_mlp() -> Step:
    """It runs in a graph, and the compiler pads its leading dimensions."""
    model = nn.Sequential(nn.Linear(768, 2730), nn.GELU(), nn.Linear(2730, 768), nn.Linear(768, 30522)).cuda().bfloat16().requires_grad_(False)
    compiled, x = torch.compile(model, mode="reduce-overhead"), rand(2050, 768)
    return lambda: compiled(x)


MODELS = {"gpt2": gpt2, "compiled-mlp": compiled_mlp}
step: Step


def prepare(name: str) -> float:
    """Makes the step, and returns a number from its first result that must not depend on the library."""
    global step
    torch.manual_seed(0)
    os.sched_setaffinity(0, CORES)
    function, _, shape = name.partition(" ")
    step = MODELS[name]() if name in MODELS else call(function, *map(int, shape.split("x")))
    check = step().detach().float().abs().mean().item()
    if name not in MODELS:  # a lone product has one thread, and all contestants take turns on one core
        os.sched_setaffinity(0, {max(CORES)})
    return check


def draw_product(seed: int) -> None:
    global step
    os.sched_setaffinity(0, {max(CORES)})
    product = Product.draw(seed)
    operands = product.operands()
    step = lambda: product.run(operands)
    for _ in range(3):
        step()


def prepare_product(seed: int) -> dict[str, object]:
    product = Product.draw(seed)
    error, digest = product.error()
    draw_product(seed)
    with routes.traced("--trace" in sys.argv) as taken:
        step()
    step()
    return {"name": str(product), "family": product.family, "type": product.type, "error": error, "digest": digest, "routes": taken}


def seconds(repeats: int) -> float:
    return seconds_of(step, repeats)


deep_products = cache(Deep)


def deep(first: int, count: int) -> dict[str, object]:
    products, start = deep_products(), time.perf_counter()
    events = [products.run(seed) for seed in range(first, first + count)]
    return {"wrong": products.wrong.item(), "wall": time.perf_counter() - start, "times": [a.elapsed_time(b) for a, b in events]}


if __name__ == "__main__":
    serve(globals())
