"""Runs the PyTorch operations named, or all, and prints a digest of each result and the routes that its calls took."""

import hashlib
import json
import sys
from collections.abc import Callable

import routes
import torch
from torch import Tensor, nn
from torch.nn import functional


def rand(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.randn(*shape, device="cuda").to(dtype)


def captured(work: Callable[[], Tensor]) -> Tensor:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()
    graph.replay()
    graph.replay()
    return result.clone()


def graph() -> Tensor:
    """The first call of the process comes inside a capture."""
    x, weight, bias = rand(264, 520), rand(776, 520), rand(776)
    torch.cuda.current_blas_handle()  # PyTorch cannot make its own handle there
    return captured(lambda: functional.linear(x, weight, bias))


def scaled_mm(rowwise: bool) -> Tensor:
    a, b = rand(256, 512, dtype=torch.float8_e4m3fn), rand(384, 512, dtype=torch.float8_e4m3fn).t()
    shapes = ((256, 1), (1, 384)) if rowwise else ((), ())
    scales = [torch.rand(shape, device="cuda") + 0.5 for shape in shapes]
    return torch._scaled_mm(a, b, *scales, out_dtype=torch.bfloat16)


def int8(*shape: int) -> Tensor:
    return torch.randint(-128, 128, shape, device="cuda", dtype=torch.int8)


def close_to_exact(result: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    exact = (x.double() @ weight.double().t() + bias.double()).float()
    torch.testing.assert_close(result.float(), exact, rtol=2**-7, atol=2**-6)
    return torch.ones(1)


def ragged_graph() -> Tensor:
    """The first ragged call of the process comes inside a capture, and outgrows the workspace."""
    x, weight, bias = rand(4096, 1024), rand(8191, 1024), rand(8191)
    return close_to_exact(captured(lambda: functional.linear(x, weight, bias)), x, weight, bias)


def ragged_mm() -> Tensor:
    """With no bias, the product goes to plain cuBLAS."""
    x, weight = rand(4096, 1024), rand(8191, 1024)
    return close_to_exact([x @ weight.t() for _ in range(4)][-1], x, weight, torch.zeros_like(weight[:, 0]))


def ragged_streams() -> Tensor:
    inputs = [(rand(4096, 1024), rand(8191, 1024), rand(8191)) for _ in range(4)]
    results = []
    torch.cuda.synchronize()
    for operands, stream in zip(inputs * 3, [torch.cuda.Stream() for _ in inputs] * 3, strict=True):
        with torch.cuda.stream(stream):
            results.append(functional.linear(*operands))
    torch.cuda.synchronize()
    return sum((close_to_exact(r, *operands) for r, operands in zip(results, inputs * 3, strict=True)), torch.zeros(1))


def ragged_chain(run: Callable[[Callable[[], Tensor]], Tensor]) -> Tensor:
    """Each launch of the ragged GEMM may overlap the last, whose result it reads."""
    x, weight, bias = rand(5, 1001), rand(1001, 1001) / 32, rand(1001)

    def chain() -> Tensor:
        steps = [x]
        for _ in range(200):
            steps.append(functional.linear(steps[-1], weight, bias))
        return torch.stack(steps)

    steps = run(chain)
    scale = steps.abs().amax((1, 2), keepdim=True)[1:].double()
    exact = steps[:-1].double() @ weight.double().t() + bias.double()
    torch.testing.assert_close(steps[1:] / scale, exact / scale, rtol=0, atol=2**-5)
    return torch.ones(1)


def linear_deep() -> Tensor:
    operands = rand(16, 16384), rand(256, 16384), rand(256)
    result = functional.linear(*operands)
    close_to_exact(result, *operands)
    return result


def lstm() -> Tensor:
    model, x = nn.LSTM(128, 256, 2).cuda().half(), rand(16, 32, 128, dtype=F16)
    result: Tensor = model(x)[0]
    torch.testing.assert_close(result.double(), model.double()(x.double())[0], rtol=0, atol=2**-9)
    return result


def training() -> Tensor:
    model = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 8)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    x = torch.randn(2048, 64)
    data = torch.utils.data.TensorDataset(x, x[:, :8].argmax(1))
    losses = []
    for _ in range(2):
        for batch, labels in torch.utils.data.DataLoader(data, batch_size=64, num_workers=2, multiprocessing_context="fork"):
            loss = functional.cross_entropy(model(batch.cuda()), labels.cuda())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
    assert losses[-1] < losses[0]
    return torch.stack(losses)


def compiled() -> Tensor:
    model = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 256)).cuda().bfloat16()
    return torch.compile(model)(rand(128, 256))


F32, F16 = torch.float32, torch.float16
OPERATIONS: dict[str, Callable[[], Tensor]] = {
    "graph": graph,
    "ragged_graph": ragged_graph,
    "ragged_streams": ragged_streams,
    "ragged_mm": ragged_mm,
    "ragged_chain": lambda: ragged_chain(lambda chain: chain()),
    "ragged_chain_graph": lambda: ragged_chain(captured),
    "linear": lambda: functional.linear(rand(512, 768), rand(3072, 768), rand(3072)),
    "linear_deep": linear_deep,
    "linear_f32": lambda: functional.linear(rand(128, 256, dtype=F32), rand(64, 256, dtype=F32), rand(64, dtype=F32)),
    "mm": lambda: rand(512, 1024, dtype=F16) @ rand(1024, 256, dtype=F16),
    "bmm": lambda: torch.bmm(rand(12, 128, 64), rand(12, 64, 128)),
    "addmm_activation": lambda: torch._addmm_activation(rand(512), rand(256, 128), rand(128, 512), use_gelu=True),
    "scaled_mm": lambda: scaled_mm(False),
    "scaled_mm_rowwise": lambda: scaled_mm(True),
    "int_mm": lambda: torch._int_mm(int8(128, 256), int8(64, 256).t()),
    "solve": lambda: torch.linalg.solve(rand(1024, 1024, dtype=F32), rand(1024, 64, dtype=F32)),
    "svd": lambda: torch.linalg.svdvals(rand(300, 200, dtype=F32)),
    "cholesky": lambda: torch.linalg.cholesky(torch.eye(512, device="cuda") * 600 + 1),
    "convolution": lambda: functional.conv2d(rand(8, 64, 32, 32, dtype=F16), rand(128, 64, 1, 1, dtype=F16)),
    "lstm": lstm,
    "training": training,
    "compiled": compiled,
}


def main() -> None:
    for name in [name for name in sys.argv if name in OPERATIONS] or OPERATIONS:
        torch.manual_seed(0)
        with routes.traced("--trace" in sys.argv) as taken:
            result = OPERATIONS[name]().detach().cpu().contiguous()
        digest = hashlib.sha256(result.view(torch.uint8).numpy().tobytes()).hexdigest()
        print(json.dumps({"name": name, "digest": digest, "routes": sorted(set(taken))}), flush=True)


if __name__ == "__main__":
    main()
