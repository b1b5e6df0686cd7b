"""PyTorch's time with blaslt and without it, from processes that take turns on the GPU."""

import math
import statistics
import subprocess

from launch import start

# A workload's name, its repeats in a turn, and its turns. A size is a bf16 linear with a bias.
WORKLOADS = [("64x64x64", 300, 100), ("4096x4096x4096", 100, 16), ("8192x8192x8192", 12, 16), ("gpt2", 4, 10)]
PROCESSES_EACH = 3  # a process's memory layout moves a small call's time by a few percent


def ask(process: "subprocess.Popen[str]", name: str, repeats: int) -> None:
    print(name, repeats, file=process.stdin, flush=True)


def answer(process: "subprocess.Popen[str]") -> tuple[float, float]:
    assert process.stdout
    seconds, check = map(float, process.stdout.readline().split())
    return seconds, check


def main() -> None:
    # With the variable set, as `blaslt run` sets it, products without a bias come to us too.
    contestants = [(ours, start("torch_timer.py", ours=ours, TORCH_BLAS_PREFER_CUBLASLT=str(int(ours))))
                   for _ in range(PROCESSES_EACH) for ours in (False, True)]
    for name, repeats, turns in WORKLOADS:
        playing = contestants[:2] if name == "gpt2" else contestants
        for _, process in playing:
            ask(process, name, 1)
        checks = [answer(process)[1] for _, process in playing]
        assert all(math.isclose(check, checks[0], rel_tol=1e-3) for check in checks), checks
        times: dict[bool, list[float]] = {False: [], True: []}
        for turn in range(turns):
            for ours, process in playing[:: 1 if turn % 2 else -1]:
                ask(process, name, repeats)
                times[ours].append(answer(process)[0])
        without, with_us = statistics.median(times[False]), statistics.median(times[True])
        # Neighbouring turns are compared, since the host's speed drifts by a third.
        ratio = statistics.median(ours / theirs for ours, theirs in zip(times[True], times[False], strict=True))
        print(f"{name}: {without * 1e6:.2f} us without, {with_us * 1e6:.2f} us with; time ratio {ratio:.3f}", flush=True)
    for _, process in contestants:
        process.communicate()


if __name__ == "__main__":
    main()
