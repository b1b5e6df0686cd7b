"""Times PyTorch with and without the package, in turns in one process. A ratio is PyTorch's time over ours.

bench.py models      whole models
bench.py products    single products, with every one sent to blaslt: the data behind _policy.py
"""

import argparse
import copy
import functools
import itertools
import re
import statistics
import time

import torch
import torch.nn.functional as F
from torch import nn

import blaslt

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
FP8 = torch.float8_e4m3fn


class LlamaLayer(nn.Module):
    def __init__(self, width, hidden, heads, kv_heads):
        super().__init__()
        self.head = width // heads
        kv = kv_heads * self.head
        shapes = [(width, width), (width, kv), (width, kv), (width, width)]
        shapes += [(width, hidden), (width, hidden), (hidden, width)]
        linears = [nn.Linear(*shape, bias=False) for shape in shapes]
        self.q, self.k, self.v, self.o, self.gate, self.up, self.down = linears
        self.norm1, self.norm2 = nn.RMSNorm(width), nn.RMSNorm(width)

    def forward(self, x, cache, cos, sin):
        h = self.norm1(x)
        q, k, v = (
            f(h).unflatten(-1, (-1, self.head)).transpose(1, 2)
            for f in (self.q, self.k, self.v)
        )
        q, k = (t * cos + t.roll(self.head // 2, -1) * sin for t in (q, k))
        if cache is not None:
            cache[0, :, :, -1:], cache[1, :, :, -1:] = k, v
            k, v = cache
        h = F.scaled_dot_product_attention(
            q, k, v, is_causal=cache is None, enable_gqa=True
        )
        x = x + self.o(h.transpose(1, 2).flatten(2))
        h = self.norm2(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


@functools.lru_cache(maxsize=1)
def llama_weights(dtype, size):
    width, hidden, heads, kv_heads, depth, words = size
    layer = LlamaLayer(width, hidden, heads, kv_heads)
    layers = [copy.deepcopy(layer) for _ in range(depth)]
    return layers, nn.Linear(width, words, bias=False)


def llama(dtype, size, batch, tokens):
    """One token is a step of decoding, after 128 others."""
    width, _, heads, kv_heads, _, _ = size
    torch.set_default_dtype(dtype)
    (layers, output), head = llama_weights(dtype, size), width // heads
    cache = torch.randn(2, batch, kv_heads, 128, head) if tokens == 1 else None
    x, angle = torch.randn(batch, tokens, width), torch.randn(tokens, head)
    cos, sin = angle.cos(), angle.sin()

    @torch.inference_mode()
    def step():
        h = x
        for layer in layers:
            h = layer(h, cache, cos, sin)
        return output(h[:, -1])

    return step


def training(dtype, size):
    width, heads, depth, batch, tokens = size
    torch.set_default_dtype(dtype)
    layers = [
        nn.TransformerEncoderLayer(width, heads, 4 * width, 0, "gelu", batch_first=True)
        for _ in range(depth)
    ]
    model = nn.Sequential(nn.Embedding(1000, width), *layers, nn.Linear(width, 1000))
    optimizer = torch.optim.SGD(
        model.parameters(), lr=0
    )  # so that steps can be compared
    words = torch.randint(1000, (2, batch, tokens))

    def step():
        optimizer.zero_grad()
        F.cross_entropy(model(words[0]).flatten(0, 1), words[1].flatten()).backward()
        optimizer.step()
        return model[1].linear2.weight.grad

    return step


def tiny(dtype, width, batch):
    torch.set_default_dtype(dtype)
    pairs = [(nn.Linear(width, width), nn.ReLU()) for _ in range(8)]
    model, x = nn.Sequential(*itertools.chain(*pairs)), torch.randn(batch, width)
    return torch.no_grad()(lambda: model(x))


SIZES = {
    "small": ((768, 2048, 12, 4, 4, 8000), 128, (192, 4, 2, 4, 64)),
    "medium": ((1536, 4096, 12, 2, 3, 12000), 160, (256, 8, 3, 8, 48)),
    "large": ((2048, 5632, 32, 4, 2, 16000), 200, (320, 5, 2, 4, 96)),
}


def models(size):
    decoder, prompt, encoder = SIZES[size]
    for name, dtype in TYPES.items():
        yield f"{name} decode 1", lambda t=dtype: llama(t, decoder, 1, 1)
        yield f"{name} decode 8", lambda t=dtype: llama(t, decoder, 8, 1)
        yield f"{name} prefill", lambda t=dtype: llama(t, decoder, 1, prompt)
        yield f"{name} training", lambda t=dtype: training(t, encoder)
    for name, dtype in TYPES.items():
        for width, batch in (16, 4), (64, 1), (64, 16), (256, 1):
            yield (
                f"tiny {name} {batch}x{width}",
                lambda t=dtype, w=width, b=batch: tiny(t, w, b),
            )


def product(dtype, form, batch, m, n, k):
    """Weights take turns, so that the large ones come from memory as in a model."""

    def operand(rows, cols, order):
        x = torch.randn(batch, *((rows, cols) if order == "N" else (cols, rows)))
        x = (x if dtype.is_floating_point else 30 * x).to(dtype)
        return (x if order == "N" else x.mT).squeeze(0)

    a, b = operand(m, k, form[0]), operand(k, n, form[1])
    copies = max(1, min(16, (96 << 20) // b.nbytes)) if m <= 64 else 1
    weights = [b.clone() for _ in range(copies)]
    one = torch.ones((), dtype=torch.float32)
    multiply = {
        torch.int8: torch._int_mm,
        FP8: lambda a, b: torch._scaled_mm(a, b, one, one, out_dtype=torch.bfloat16),
    }.get(dtype, torch.matmul)

    def step():
        return [multiply(a, weight) for weight in weights].pop()

    step.products = copies
    return step


def products():
    types = TYPES | {"f64": torch.float64, "i8": torch.int8, "fp8": FP8}
    shapes = [(1, m, n, n) for n in (32, 64, 128, 256, 1024) for m in (1, 8, 32, 256)]
    shapes += [(1, m, 4096, 2048) for m in (1, 8, 32, 256)]
    shapes += [(64, 8, 8, 8), (32, 1, 128, 64), (32, 64, 64, 64), (8, 256, 256, 64)]
    for (name, dtype), form, shape in itertools.product(
        types.items(), ("NT", "NN", "TN"), shapes
    ):
        if dtype.itemsize > 1 or (shape[0] == 1 and form != "TN"):
            label = f"{name} {form} {'x'.join(map(str, shape))}"
            yield label, lambda t=dtype, f=form, s=shape: product(t, f, *s)


def race(step, seconds, always):
    """Returns the best times of PyTorch and of blaslt for a model's step or one product."""
    best, results = [float("inf")] * 2, [None] * 2
    for turn in range(12):
        ours = turn % 2
        if not ours and turn and best[0] > 10 * max(seconds, best[1]):
            continue  # PyTorch takes many seconds over some 16-bit products
        blaslt.enable(always=always) if ours else blaslt.disable()
        end = time.perf_counter() + seconds / 12
        while (start := time.perf_counter()) < end:
            results[ours] = step()
            best[ours] = min(best[ours], time.perf_counter() - start)
    theirs, ours = (result.double() for result in results)
    assert (ours - theirs).norm() <= 0.05 * theirs.norm(), "the results differ"
    return [taken / getattr(step, "products", 1) for taken in best]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=["models", "products"])
    parser.add_argument("--size", choices=SIZES, default="medium")
    parser.add_argument("--only", default="", help="a pattern for the rows")
    parser.add_argument("--seconds", type=float, default=2, help="for each row")
    parser.add_argument("--always", action="store_true", help="for the models too")
    options = parser.parse_args()
    is_models, ratios = options.set == "models", []
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    for label, make in models(options.size) if is_models else products():
        if re.search(options.only, label):
            theirs, ours = race(
                make(), options.seconds, options.always or not is_models
            )
            print(
                f"{label:26} {theirs * 1e6:11.1f} µs {ours * 1e6:11.1f} µs {theirs / ours:7.2f}"
            )
            if not label.startswith("tiny"):
                ratios.append(theirs / ours)
    if ratios:
        print(
            f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}"
        )


if __name__ == "__main__":
    main()
