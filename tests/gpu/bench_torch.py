"""PyTorch under `blaslt run` against plain PyTorch, from processes that take turns on the GPU. A ratio is its time over ours."""

import argparse
import json
import math
import statistics
from collections import defaultdict
from typing import Any

import routes
from launch import start

# A workload's name, its repeats in a turn, and its turns. An n of 0 is new in every call.
CALLS = [(f"{function} {shape}", 300, 30) for function in ("linear", "mm", "bmm") for shape in ("64x64x64", "250x63x250")]
CALLS += [(f"{function} {shape}", 40, 20) for function in ("linear", "mm", "bmm") for shape in ("256x0x256", "250x0x250")]
LARGE = [("linear 4096x4096x4096", 30, 10), ("linear 8192x8192x8192", 4, 10)]
MODELS = [("gpt2", 3, 6), ("compiled-mlp", 50, 10)]


class Pair:
    """Plain PyTorch, and PyTorch with blaslt."""

    def __init__(self) -> None:
        self.processes = [start("torch_timer.py", ours=False), start("torch_timer.py", "--trace", ours=True)]

    def send(self, side: int, request: tuple[object, ...]) -> None:
        print(json.dumps(request), file=self.processes[side].stdin, flush=True)

    def receive(self, side: int) -> Any:
        answers = self.processes[side].stdout
        assert answers
        return json.loads(answers.readline())

    def at_once(self, *request: object) -> list[Any]:
        for side in (0, 1):
            self.send(side, request)
        return [self.receive(side) for side in (0, 1)]

    def in_turn(self, turn: int, *request: object) -> list[Any]:
        answers = [None, None]
        for side in (0, 1) if turn % 2 else (1, 0):
            self.send(side, request)
            answers[side] = self.receive(side)
        return answers


def race(pairs: list[Pair], repeats: int, turns: int) -> tuple[float, float]:
    """Returns plain PyTorch's seconds, and the ratio. Neighbouring turns are compared, since the host's speed drifts by a third."""
    times = [pair.in_turn(turn, "seconds", repeats) for turn in range(turns) for pair in pairs]
    return statistics.median(theirs for theirs, _ in times), statistics.median(theirs / ours for theirs, ours in times)


def workloads(pairs: list[Pair], chosen: list[tuple[str, int, int]]) -> None:
    for name, repeats, turns in chosen:
        for pair in pairs:
            theirs, ours = pair.at_once("prepare", name)
            assert math.isclose(theirs, ours, rel_tol=1e-3), (name, theirs, ours)
        seconds, ratio = race(pairs, repeats, turns)
        print(f"{name}: {seconds * 1e6:.1f} us without blaslt; ratio {ratio:.3f}", flush=True)


def products(pairs: list[Pair], first: int, count: int) -> None:
    groups: dict[str, list[tuple[float, float]]] = defaultdict(list)
    changed, pair = 0, pairs[0]
    for seed in range(first, first + count):
        theirs, ours = pair.at_once("prepare_product", seed)
        repeats = min(40, math.ceil(300e-6 / race([pair], 1, 1)[0] * 2))
        seconds, ratio = race([pair], repeats, 3)
        if ratio < 0.97:  # which is often noise
            for other in pairs[1:]:
                other.at_once("draw_product", seed)
            seconds, ratio = race(pairs, repeats, 9)
        error = (ours["error"] + 1e-30) / (theirs["error"] + 1e-30)  # both may be exact
        left = routes.are_nvidias(ours["routes"])
        changed += left and ours["digest"] != theirs["digest"]
        for group in ("all", "left to NVIDIA" if left else "taken", ours["family"], ours["type"]):
            groups[group].append((ratio, error))
        print(f"{seed}\t{ours['name']}\t{seconds * 1e6:.1f} us\t{ratio:.3f}\terror {error:.2f}\t{'; '.join(ours['routes'])}", flush=True)
    for group, rows in sorted(groups.items()):
        ratios, errors = zip(*rows, strict=True)
        print(f"{group}: {len(rows)} products, geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}, "
              f"{sum(ratio < 0.95 for ratio in ratios)} under 0.95; error at most {max(errors):.2f} times NVIDIA's")
    print(f"{changed} of those left to NVIDIA changed their bits", flush=True)


def deep(pair: Pair, first: int, count: int) -> None:
    step = 250
    answers = [pair.in_turn(turn, "deep", first + turn * step, step) for turn in range(math.ceil(count / step))]
    ratios = [a / b for theirs, ours in answers for a, b in zip(theirs["times"], ours["times"], strict=True)]
    repeated, new = (statistics.median(measure(theirs) / measure(ours) for theirs, ours in answers)
                     for measure in (lambda answer: sum(answer["times"]), lambda answer: answer["wall"]))
    theirs, ours = answers[-1]
    print(f"{len(ratios)} deep products: {theirs['wrong']} wrong without blaslt, and {ours['wrong']} with it. Ratios: geometric mean "
          f"{statistics.geometric_mean(ratios):.3f}, of the sums {repeated:.3f}, of the whole loop with each shape's first call {new:.3f}", flush=True)
    assert ours["wrong"] == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["calls", "models", "products", "deep"], help="of calls, models, products and deep")
    parser.add_argument("--seed", type=int, default=1, help="that of the first random product")
    parser.add_argument("--products", type=int, default=1000)
    parser.add_argument("--deep", type=int, default=20000)
    options = parser.parse_args()
    pairs = [Pair() for _ in range(3 if {"calls", "products"} & set(options.parts) else 1)]  # a process's memory layout moves a small call's time by a few percent
    for part in options.parts:
        {
            "calls": lambda: (workloads(pairs, CALLS), workloads(pairs[:1], LARGE)),
            "models": lambda: workloads(pairs[:1], MODELS),
            "products": lambda: products(pairs, options.seed, options.products),
            "deep": lambda: deep(pairs[0], options.seed, options.deep),
        }[part]()


if __name__ == "__main__":
    main()
