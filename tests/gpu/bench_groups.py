"""A mixture of experts' products as blaslt's grouped batches, against PyTorch's grouped product. A ratio is its time over ours."""

import argparse
import random
import statistics
from collections import defaultdict
from collections.abc import Callable
from ctypes import CDLL, byref, c_float, c_int32, c_size_t, c_void_p

import torch
from launch import BUILD
from torch import Tensor

LIBRARY = CDLL(str(BUILD / "lib/libcublasLt.so.13"))
BF16, F32, COMPUTE_32F, TRANSA, TRANSB = 14, 0, 68, 3, 4  # of cublasLt.h
ROTATED_BYTES = 2 * torch.cuda.get_device_properties().L2_cache_size


def call(function: str, *arguments: object) -> None:
    status = getattr(LIBRARY, function)(*(c_void_p(each.data_ptr()) if isinstance(each, Tensor) else each for each in arguments))
    assert status == 0, (function, status)


def create(function: str, *arguments: object) -> c_void_p:
    made = c_void_p()
    call(function, byref(made), *arguments)
    return made


class Grouped:
    """d = a b for each group. cuBLASLt counts in columns, so it computes the transpose of d as bᵀaᵀ."""

    def __init__(self, a: list[Tensor], b: list[Tensor], d: list[Tensor]) -> None:
        self.handle, self.desc = create("cublasLtCreate"), create("cublasLtMatmulDescCreate", COMPUTE_32F, F32)
        self.kept = [*a, *b, *d]  # alive, for the library has only their addresses
        self.a, self.b, self.d = self.operand(b, TRANSA), self.operand(a, TRANSB), self.operand(d, None)

    def operand(self, groups: list[Tensor], operation: int | None) -> tuple[Tensor, c_void_p]:
        if groups[0].stride(1) != 1:
            groups = [each.t() for each in groups]
            call("cublasLtMatmulDescSetAttribute", self.desc, operation, byref(c_int32(1)), c_size_t(4))
        sizes = torch.tensor([(each.size(1), each.size(0), each.stride(0)) for each in groups], dtype=torch.int32).t().contiguous().cuda()
        self.kept.append(sizes)
        return torch.tensor([each.data_ptr() for each in groups]).cuda(), create("cublasLtGroupedMatrixLayoutCreate", BF16, len(groups), *sizes)

    def __call__(self) -> None:
        stream = c_void_p(torch.cuda.current_stream().cuda_stream)
        call("cublasLtMatmul", self.handle, self.desc, byref(c_float(1)), *self.a, *self.b, byref(c_float(0)), *self.d, *self.d, None, None, c_size_t(0), stream)


def rand(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def contestants(kind: str, tokens: list[int], outputs: int, inputs: int) -> tuple[Callable[[], object], Grouped]:
    """Returns PyTorch's product and ours, on operands of their own, after checking ours against float64."""
    x, gradient, weights = rand(sum(tokens), inputs), rand(sum(tokens), outputs), rand(len(tokens), outputs, inputs)
    a, b = {"forward": (x, weights.mT), "input gradient": (gradient, weights), "weight gradient": (gradient.t(), x)}[kind]
    ends = torch.tensor(tokens).cumsum(0).int().cuda()
    d = torch._grouped_mm(a, b, ends).fill_(torch.nan)
    parts = (a.split(tokens), b.unbind(), d.split(tokens)) if b.dim() == 3 else (a.split(tokens, 1), b.split(tokens), d.unbind())
    ours = Grouped(*map(list, parts))
    ours()
    for left, right, got in zip(*parts, strict=True):
        torch.testing.assert_close(got.double(), left.double() @ right.double(), rtol=2**-7, atol=0.01)
    return lambda: torch._grouped_mm(a, b, ends), ours


def seconds(calls: list[Callable[[], object]]) -> float:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for each in calls * 4:
            each()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(5)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:])) / 1e3 / (4 * len(calls))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--layers", type=int, default=16)
    options = parser.parse_args()
    draw, ratios = random.Random(options.seed), defaultdict(list)
    for _ in range(options.layers):
        experts, mean = draw.choice((8, 16, 32, 64)), round(2 ** draw.uniform(4, 10))
        outputs, inputs = (128 * round(2 ** draw.uniform(2.5, 5)) for _ in range(2))
        tokens = [8 * round(mean * draw.uniform(0.5, 1.5) / 8) for _ in range(experts)]  # PyTorch's weight gradient needs multiples of 8
        copies = 1 + ROTATED_BYTES // (2 * experts * outputs * inputs)
        for kind in ("forward", "input gradient", "weight gradient"):
            theirs, ours = (seconds(list(calls)) for calls in zip(*(contestants(kind, tokens, outputs, inputs) for _ in range(copies)), strict=True))
            print(f"{kind}, {experts} experts of {outputs}x{inputs}, about {mean} tokens each: {theirs * 1e6:.1f} us in PyTorch; ratio {theirs / ours:.2f}", flush=True)
            for group in ("all", kind):
                ratios[group].append(theirs / ours)
    for group, rows in ratios.items():
        print(f"{group}: {len(rows)} products, geometric mean {statistics.geometric_mean(rows):.2f}, least {min(rows):.2f}")


if __name__ == "__main__":
    main()
