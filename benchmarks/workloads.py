"""How fast `gfxgate cases` reads 100 MB logs. The goal is under 10 s and 300 MB for each.

Run: python benchmarks/workloads.py
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

LOG_BYTES = 100_000_000
GOAL_SECONDS, GOAL_MEGABYTES = 10, 300


def command(index: int, direction: int = 1) -> str:
    """One of 1,000 different problems, as the libraries log them."""
    size = 8 * (1 + index % 1000)
    if index % 2:
        return (
            f"./rocblas-bench -f gemm -r f32_r --transposeA N --transposeB T -m {size} -n 64 -k 96 "
            f"--alpha 1 --lda {size} --ldb 64 --beta 0 --ldc {size}"
        )
    return (
        f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n 8 -c {size} -H 28 -W 28 "
        f"-k 64 -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F {direction} -t 1"
    )


def mostly_noise(index: int) -> str:
    if index % 500 == 0:
        return command(index // 500)
    return f"MIOpen(HIP): Info2 [SearchForAllSolutions] ConvHipImplicitGemm: Not applicable, record {index}"


LOGS: dict[str, Callable[[int], str]] = {
    "mostly noise": mostly_noise,
    "short lines of noise": lambda index: f"step {index}" if index else command(0),
    "repeated commands": lambda index: f"[{index / 1000:.3f}] {command(index)}",
    "each with its own remark": lambda index: f"{command(index)}  # call {index}",
    "mostly skipped": lambda index: command(2 * index, direction=2 ** (index % 3)),
}


def write_log(path: Path, line: Callable[[int], str]) -> None:
    with path.open("w") as file:
        for start in itertools.count(step=1000):
            file.write("".join(f"{line(index)}\n" for index in range(start, start + 1000)))
            if file.tell() >= LOG_BYTES:
                return


def measure(path: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "gfxgate", "cases", str(path), "--json"]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("gfxgate cases failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "workload.log")
        for name, line in LOGS.items():
            write_log(path, line)
            wall, cpu, megabytes = measure(path)
            missed |= wall >= GOAL_SECONDS or megabytes >= GOAL_MEGABYTES
            print(f"{name:26} {wall:5.1f} s ({cpu:.1f} s of CPU) {megabytes:4.0f} MB")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
