"""How long `gfxgate gate` takes, from the start of its process to the end, as the run grows.

    python benchmarks/gate.py [RESULTS...]

The results are made up: three targets, of whose cases one in ten is a cost and one in twenty a timing.
"""

import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gfxgate.baselines import accept
from gfxgate.results import (
    FORMAT,
    FORMAT_VERSION,
    Accuracy,
    Environment,
    Evidence,
    Kernel,
    Result,
    Run,
    Stage,
    Status,
    Timing,
    save_run,
)

TARGETS = ("gfx90a", "gfx942", "gfx1100")
KERNEL = Kernel("gemm_kernel", "0123456789abcdef", 128, 0, 40, 0, 0, 16384, 2, 9000)


def made_up_result(number: int, rng: random.Random) -> Result:
    is_timed, is_counted = number % 20 == 0, number % 10 == 1
    processes = (tuple(round(rng.gauss(100, 0.3), 3) for _ in range(40)) for _ in range(3))
    return Result(
        family="gemm",
        impl="triton",
        target=TARGETS[number % len(TARGETS)],
        case=f"fp16-{number}x512x512",
        stage=Stage.PERF if is_timed or is_counted else Stage.NUMERICS,
        status=Status.PASSED,
        evidence=Evidence.HARDWARE if is_timed else Evidence.EMULATED,
        kernels=(KERNEL,),
        accuracy=Accuracy(0.2, 3e-4),
        cost={"instructions": 1000 + number, "transactions": 200} if is_counted else None,
        timing=Timing(tuple(processes)) if is_timed else None,
    )


def made_up_run(size: int, seed: int) -> Run:
    rng = random.Random(seed)
    results = tuple(made_up_result(number, rng) for number in range(size))
    return Run(FORMAT, FORMAT_VERSION, tuple(Environment(target) for target in TARGETS), results)


def measure(folder: Path, *options: str) -> str:
    """The best of three, as wall and CPU seconds."""
    command = [sys.executable, "-m", "gfxgate", "gate", "results.json", *options]
    tries = []
    for _ in range(3):
        started, cpu_before = time.perf_counter(), children_cpu()
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        tries.append((time.perf_counter() - started, children_cpu() - cpu_before))
    wall, cpu = min(tries)
    return f"{wall:.2f} s ({cpu:.2f} s of CPU)"


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    print("| results | gate | gate --out |\n|---|---|---|")
    for size in map(int, sys.argv[1:] or (1500, 10_000, 100_000)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            accept([made_up_run(size, seed=0)], folder / "baselines", "benchmark")
            save_run(made_up_run(size, seed=1), folder / "results.json")
            print(f"| {size:,} | {measure(folder)} | {measure(folder, '--out', 'out')} |", flush=True)


if __name__ == "__main__":
    main()
