"""Wall time and memory of the main job without a card, with empty caches and then with full ones.

    python benchmarks/main_job.py [PART...]

Parts: triton (the kernel set without CK), impl (`--impl` on one family and target).
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KERNELS = Path(__file__).parents[1] / "tests" / "faults" / "kernels"
TYPICAL = {
    "conv": ("conv_implicit_2d.py", "conv"),
    "gemm": ("gemm_tiled.py", "gemm"),
    "atomic": ("atomic_native.py", "atomic"),
    "permute": ("permute_general.py", "permute"),
}
# In the fault collection they decline all but one dtype and rank.
WIDEN = "\nDTYPES = (torch.float16, torch.bfloat16, torch.float32)\nRANKS = (1, 2, 3, 4)\n"


def tree_memory(root: int) -> int:
    """Bytes of a process and its descendants. Pages that they share count once."""
    total, waiting = 0, [root]
    while waiting:
        folder = Path(f"/proc/{waiting.pop()}")
        try:
            waiting += [
                int(pid) for file in folder.glob("task/*/children") for pid in file.read_text().split()
            ]
            total += 1024 * int(re.findall(r"^Pss: +(\d+)", (folder / "smaps_rollup").read_text(), re.M)[0])
        except (OSError, IndexError):  # It ended meanwhile.
            continue
    return total


def measure(label: str, cache: Path, *options: str) -> None:
    env = {
        **os.environ,
        "TRITON_CACHE_DIR": str(cache / "triton"),
        "GFXGATE_CACHE_DIR": str(cache / "gfxgate"),
    }
    command = [sys.executable, "-m", "gfxgate", "run", "--on=emulator", f"--out={cache / 'out'}", *options]
    start, peak = time.monotonic(), 0
    with (cache / "log").open("w") as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, tree_memory(process.pid))
            time.sleep(0.5)
    verdict = (cache / "log").read_text().splitlines()[-1]
    print(f"{label}: {time.monotonic() - start:.0f} s, {peak / 1e9:.1f} GB; {verdict}", flush=True)


def cold_and_warm(label: str, *options: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        for state in ("cold", "warm"):
            measure(f"{label}, {state}", Path(cache), *options)


def triton() -> None:
    cold_and_warm("main job without CK", "--ck=off")


def impl() -> None:
    for family, (file, function) in TYPICAL.items():
        with tempfile.TemporaryDirectory() as folder:
            kernel = Path(folder, file)
            kernel.write_text((KERNELS / file).read_text() + WIDEN)
            measure(
                f"--impl {file}, cold",
                Path(folder),
                "--target=gfx942",
                f"--impl={family}={kernel}:{function}",
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (triton, impl)}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        parts[name]()
