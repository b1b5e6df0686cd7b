"""Times blaslt's CPU backend beside PyTorch's CPU matmul, on one thread and on all of them.

    python3 bench/torch_cpu.py build/lib/libcublasLt.so.13 [--size 4096] [--threads 16]

Each library runs in a process of its own, in turns, so that neither's idle threads slow the other.
"""

import argparse
import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

# cudaDataType_t, by PyTorch's name for the type.
DATA_TYPES = {"float32": 0, "bfloat16": 14}
COMPUTE_32F = 68
TURN_SECONDS = 0.3


def blaslt_product(
    library: str, type_name: str, a: Any, b: Any, d: Any
) -> Callable[[], None]:
    """Prepares d = a @ b for square row-major tensors, which is Dᵀ = Bᵀ Aᵀ in column order."""
    lib = ctypes.CDLL(library)

    def call(function: str, *args: object) -> None:
        if status := getattr(lib, function)(*args):
            sys.exit(f"{function} returned status {status}")

    handle, desc, layout = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    size = ctypes.c_int64(len(a))
    element, f32 = DATA_TYPES[type_name], DATA_TYPES["float32"]
    call("cublasLtCreate", ctypes.byref(handle))
    call("cublasLtMatmulDescCreate", ctypes.byref(desc), COMPUTE_32F, f32)
    call("cublasLtMatrixLayoutCreate", ctypes.byref(layout), element, size, size, size)
    one, zero = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(0))
    a, b, d = ((ctypes.c_void_p(tensor.data_ptr()), layout) for tensor in (a, b, d))
    args = (handle, desc, one, *b, *a, zero, *d, *d)
    return lambda: call("cublasLtMatmul", *args, None, None, ctypes.c_size_t(0), None)


def serve(contestant: str, library: str, size: int) -> None:
    """Answers each type's name on standard input with the best time of a turn."""
    import torch

    def torch_product(a: Any, b: Any, d: Any) -> Callable[[], None]:
        return lambda: torch.matmul(a, b, out=d)

    operands = {}
    for name in DATA_TYPES:
        operands[name] = [
            (torch.rand(size, size) * 2 - 1).to(getattr(torch, name)) for _ in "abd"
        ]
    print(0, flush=True)
    for line in sys.stdin:
        name = line.strip()
        a, b, d = operands[name]
        product = (
            torch_product(a, b, d)
            if contestant == "torch"
            else blaslt_product(library, name, a, b, d)
        )
        d.fill_(float("nan"))
        times: list[float] = []
        while sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            product()
            times.append(time.perf_counter() - start)
        rows = slice(0, size, max(size // 7, 1))
        want = a[rows].double() @ b.double()
        torch.testing.assert_close(
            d[rows].double(), want, rtol=torch.finfo(d.dtype).eps, atol=1e-6 * size
        )
        print(min(times), flush=True)


class Contestant:
    """A library with a thread count, in a process that is stopped between its turns."""

    def __init__(self, name: str, threads: int) -> None:
        settings = {"BLASLT_BACKEND": "cpu", "BLASLT_THREADS": str(threads)}
        settings["OMP_NUM_THREADS"] = settings["MKL_NUM_THREADS"] = str(
            threads if name == "torch" else 1
        )
        self.process = subprocess.Popen(
            [sys.executable, *sys.argv, "--serve", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | settings,
        )

    def reply(self) -> float:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit("a contestant failed")
        self.process.send_signal(signal.SIGSTOP)
        return float(line)

    def turn(self, type_name: str) -> float:
        self.process.send_signal(signal.SIGCONT)
        print(type_name, file=self.process.stdin, flush=True)
        return self.reply()


def race(size: int, threads: int, rounds: int) -> None:
    contestants = {
        (name, count): Contestant(name, count)
        for count in {1, threads}
        for name in ("blaslt", "torch")
    }
    try:
        for contestant in contestants.values():
            contestant.reply()
        for type_name in DATA_TYPES:
            speed = dict.fromkeys(contestants, 0.0)
            for _ in range(rounds):
                for key, contestant in contestants.items():
                    speed[key] = max(
                        speed[key], 2e-9 * size**3 / contestant.turn(type_name)
                    )
            ratio = {
                count: speed["blaslt", count] / speed["torch", count]
                for count in (1, threads)
            }
            figures = {
                f"{name} on {count}, GFLOP/s": round(value)
                for (name, count), value in speed.items()
            }
            ratios = {
                "ratio": round(ratio[threads], 2),
                "ratio of scalings": round(ratio[threads] / ratio[1], 2),
            }
            print(type_name, json.dumps(figures | ratios), flush=True)
    finally:
        for contestant in contestants.values():
            contestant.process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("library", help="the path of our libcublasLt.so.13")
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve(args.serve, os.path.abspath(args.library), args.size)
    else:
        race(args.size, args.threads, args.rounds)


if __name__ == "__main__":
    main()
