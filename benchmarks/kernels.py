"""The kernels' speed on shapes drawn from public models, on the local card.

Each figure is a speed-up, timed side by side and counting every launch of a call. Tuning tables are hidden,
so it measures the heuristics, which were fitted on seeds below 100. Ours are timed only after giving the
right numbers.
"""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from statistics import geometric_mean

import torch
from layers import drawn

from gfxgate import Case, Family, Implementation
from gfxgate.checking.calls import make_arguments
from gfxgate.errors import GfxgateError
from gfxgate.executors.choice import RunOn
from gfxgate.executors.opening import executor_for
from gfxgate.executors.sites import find_sites
from gfxgate.families.model import resolve
from gfxgate.targets import find_target
from gfxgate.timing.race import Bench, Contender
from gfxkernels import gemm, tables
from gfxsuites import ATOMIC, CONV, GEMM, PERMUTE

STREAM_K = "stream-k"
"""Not a kind of layer: the products that get this schedule, against our best without it."""
# Each kind's family, and its goal for the geometric mean.
GOALS = {
    "permute": (PERMUTE, 0.95),
    "contended": (ATOMIC, 12),
    "spread-out": (ATOMIC, 1),
    "rows": (ATOMIC, 1.5),
    "linear": (GEMM, 1),
    "linear-fp32": (GEMM, 0.9),
    "long-k": (GEMM, 1.1),
    "odd": (GEMM, 2.3),
    "deepbench": (GEMM, 0.9),
    "dense": (CONV, 0.95),
    "resnet": (CONV, 0.95),
    "nchw": (CONV, 0.95),
    "grouped": (CONV, 1),
    "depthwise": (CONV, 1),
    STREAM_K: (GEMM, 1),
}
WORST_ALLOWED = 0.7
UNSHARED = ("data-parallel", "split-k")


def plain_copy(dst: torch.Tensor, src: torch.Tensor) -> None:
    """The same bytes, as they lie."""
    dst.as_strided((dst.numel(),), (1,)).copy_(src.as_strided((src.numel(),), (1,)))


def library_conv(_: torch.Tensor, x: torch.Tensor, w: torch.Tensor, *settings: object) -> None:
    """With the library's own search on, and without a copy of its result."""
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        (torch.conv2d if x.dim() == 4 else torch.conv3d)(x, w, None, *settings)


LIBRARY = {
    "permute": plain_copy,
    "atomic": lambda out, index, src: out.index_add_(0, index, src),
    "gemm": lambda out, a, b: torch.mm(a, b, out=out),
    "conv": library_conv,
}


def arguments(family: Family, case: Case) -> tuple:
    return make_arguments(family, case, torch.device("cuda"), checked=False).call.args


def rivals(kind: str, case: Case) -> dict[str, Callable[..., object]]:
    if kind != STREAM_K:
        return {"library": LIBRARY[GOALS[kind][0].name]}
    return {
        f"{schedule}-{config}": partial(gemm.matmul, schedule=schedule, config=config)
        for config in gemm.candidates(*arguments(GEMM, case))
        if config.m * config.n >= 128 * 128
        for schedule in UNSHARED
    }


def run_once(kind: str, case: Case) -> str:
    """In a process of its own, which fills Triton's cache."""
    family = GOALS[kind][0]
    with tables.hidden():
        path = resolve(family.impls["triton"].function)(*arguments(family, case))
    torch.cuda.empty_cache()  # The other processes need the room.
    return path


def prepare(kinds: list[str], seed: int, count: int) -> dict[str, list[Case]]:
    cases = {kind: drawn(kind, seed, count) for kind in kinds if kind != STREAM_K}
    ragged = drawn("ragged", seed, 2 * count) if STREAM_K in kinds else []
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 12), multiprocessing.get_context("spawn")) as pool:
        for kind, some in cases.items():
            for case in some:
                pool.submit(run_once, kind, case)
        paths = list(pool.map(partial(run_once, STREAM_K), ragged))
    picked = [case for case, path in zip(ragged, paths, strict=True) if not path.startswith(UNSHARED)]
    if ragged:
        print(f"{len(picked)} of {len(ragged)} gradients with a ragged wave get stream-K")
    return cases | ({STREAM_K: list(islice(picked, count))} if picked else {})


def speed_up(bench: Bench, kind: str, case: Case) -> float:
    family = GOALS[kind][0]
    others = {
        name: Contender(Implementation(each), checked=False) for name, each in rivals(kind, case).items()
    }
    laps = bench.race(family, case, {"ours": Contender(family.impls["triton"]), **others})
    for name, lap in laps.items():
        if lap.micros is None:
            sys.exit(f"{case.id}: {name}: {lap.problem}")
    ours, best = laps["ours"], min(others, key=lambda name: laps[name].micros)
    ratio = laps[best].micros / ours.micros
    print(f"  {kind} {case.id}: {ratio:.2f}x {best}, {ours.micros:.1f} us ({ours.path})", flush=True)
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"any of {', '.join(GOALS)}; default: all")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--count", type=int, default=20, help="shapes of each kind")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(GOALS):
        parser.error(f"no kind is called {min(unknown)}")
    site = find_sites((), (), RunOn.CARD)[0]
    bench = Bench(find_target(site.target), executor_for(site))
    with bench.executor.hold(exclusive=True, waiting=bench.beat), tables.hidden():
        cases = prepare(options.kinds or list(GOALS), options.seed, options.count)
        found = {
            kind: {case.id: speed_up(bench, kind, case) for case in some} for kind, some in cases.items()
        }
    print(f"\n{site.environment().device}, PyTorch {torch.__version__}, seed {options.seed}\n")
    print("| kind | shapes | goal | mean | worst | on | met |\n|---|---|---|---|---|---|---|")
    missed = False
    for kind, ratios in found.items():
        goal, mean, worst = GOALS[kind][1], geometric_mean(ratios.values()), min(ratios, key=ratios.get)
        met = mean >= goal and ratios[worst] >= WORST_ALLOWED
        missed |= not met
        figures = f"{len(ratios)} | {goal} | {mean:.2f} | {ratios[worst]:.2f}"
        print(f"| {kind} | {figures} | {worst} | {'yes' if met else 'NO'} |")
    return int(missed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except GfxgateError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
