"""Finds a compiler that builds HIP, and knows the headers and flags that go with it."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gfxkernels.conv.ck import settings
from gfxkernels.conv.ck.errors import SettingError, UnavailableError

OLDEST_CLANG = 19
_HERE = Path(__file__).parent
_FIX = (
    f"Run scripts/install-clang, or install clang-{OLDEST_CLANG}, lld-{OLDEST_CLANG}, llvm-{OLDEST_CLANG} "
    f"and clang-tools-{OLDEST_CLANG} (or newer), or ROCm."
)

# CK's release flags, as its CMakeLists.txt gives them.
_CK_FLAGS = (
    *("-x", "hip", "-std=c++20", "-fPIC", "-fvisibility=hidden", "-DNDEBUG", "-DCK_TIME_KERNEL=0"),
    *("-fno-offload-uniform-block", "-mllvm", "-amdgpu-function-calls=false"),
    *("-mllvm", "-enable-post-misched=0"),
)
# With upstream clang this flag of CK's more than triples the optimiser's time, and all is inlined anyway.
_ROCM_FLAGS = ("-mllvm", "-amdgpu-early-inline-all=true")
_WITHOUT_ROCM_FLAGS = (
    *("-nogpuinc", "-include", "__clang_hip_runtime_wrapper.h"),
    *("-nogpulib", "-include", "device_library.h"),
)


@dataclass(frozen=True)
class Compiler:
    """A clang that can build for AMD cards. `rocm` is the install whose HIP headers and bitcode it uses."""

    path: Path
    version: str
    hip_headers: Path
    rocm: Path | None = None

    @property
    def release(self) -> str:
        """Without the distribution's patch level, which does not change the code that is generated."""
        number = re.findall(r"clang version ([\w.]+)", self.version)[0]
        return f"{'ROCm clang' if self.rocm else 'clang'} {number}"

    @property
    def flags(self) -> tuple[str, ...]:
        return _CK_FLAGS + (_ROCM_FLAGS if self.rocm else _WITHOUT_ROCM_FLAGS)

    @property
    def include_dirs(self) -> tuple[Path, ...]:
        if self.rocm:
            return (self.hip_headers, _HERE / "include")
        return (_HERE / "include", _HERE / "without_rocm", self.hip_headers)


def find() -> Compiler:
    """The compiler that GFXGATE_CK_COMPILER names, else ROCm's, else the oldest usable clang on PATH."""
    return _find(settings.named_compiler(), settings.rocm_path(), os.environ.get("PATH", ""))


@functools.cache
def _find(named: str | None, rocm: Path, search_path: str) -> Compiler:
    if named:
        try:
            return _inspect(Path(shutil.which(named, path=search_path) or named), rocm)
        except UnavailableError as error:
            raise SettingError(f"{settings.COMPILER} is not usable: {error}. {_FIX}") from error
    refusals = []
    for path in _installed(rocm, search_path):
        try:
            return _inspect(path, rocm)
        except UnavailableError as error:
            refusals.append(str(error))
    detail = f" ({'; '.join(refusals)})" if refusals else ""
    raise UnavailableError(f"No compiler for CK was found{detail}. {_FIX}")


def _installed(rocm: Path, search_path: str) -> Iterator[Path]:
    """Oldest first: installing one more clang should not change the code that baselines were taken from."""
    if (own := rocm / "llvm/bin/clang++").exists():
        yield own
    numbered = [path for folder in search_path.split(os.pathsep) for path in Path(folder).glob("clang++-*")]
    majors = {int(major) for path in numbered if (major := path.name.removeprefix("clang++-")).isdecimal()}
    for name in [*(f"clang++-{major}" for major in sorted(majors)), "clang++"]:
        if found := shutil.which(name, path=search_path):
            yield Path(found)


def _inspect(path: Path, rocm: Path) -> Compiler:
    version = _ask(path, "--version")
    match = re.search(r"clang version (\d+)", version)
    if not match:
        raise UnavailableError(f"{path} is not clang")
    if path.resolve().is_relative_to(rocm.resolve()) and (rocm / "include/hip/hip_runtime.h").exists():
        return Compiler(path, version, rocm / "include", rocm)
    if int(match[1]) < OLDEST_CLANG:
        raise UnavailableError(f"{path} is clang {match[1]}, older than {OLDEST_CLANG}")
    for tool in ("lld", "clang-offload-bundler"):
        if not shutil.which(_ask(path, f"-print-prog-name={tool}")):
            raise UnavailableError(f"{path} has no {tool}")
    return Compiler(path, version, _triton_hip_headers())


def _ask(compiler: Path, option: str) -> str:
    try:
        done = subprocess.run([compiler, option], capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise UnavailableError(f"{compiler} does not run: {error}") from error
    return done.stdout.partition("\n")[0].strip()


def _triton_hip_headers() -> Path:
    spec = importlib.util.find_spec("triton")
    if spec and spec.origin:
        folder = Path(spec.origin).parent / "backends/amd/include"
        if (folder / "hip/hip_runtime.h").exists():
            return folder
    raise UnavailableError("without ROCm, HIP's headers come from Triton's AMD back end, which is missing")
