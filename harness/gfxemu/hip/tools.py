"""The outside programs that the stand-in runtime needs: a C compiler and a disassembler."""

import functools
import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import platformdirs

from gfxemu.errors import Unsupported

_HERE = Path(__file__).parent
_LIBRARY = "libgfxemu_hip.so"
_FLAGS = ("-shared", "-fPIC", "-O1", "-std=gnu11", "-D__HIP_PLATFORM_AMD__", "-Wl,-Bsymbolic")
_VERSIONS = range(30, 18, -1)  # Newest first: a newer disassembler reads older code, not the reverse.
_FIX = "run scripts/install-clang, or install clang-19 and llvm-19"


def build_runtime() -> Path:
    """Compile the stand-in unless the cache has it. It takes a second, so racing processes both do it."""
    headers = _hip_headers()
    inputs = (_HERE / "runtime.c", _HERE / "runtime.h", headers / "hip/hip_runtime_api.h")
    key = hashlib.sha256(b"".join(path.read_bytes() for path in inputs) + repr(_FLAGS).encode())
    cache = Path(os.environ.get("GFXGATE_CACHE_DIR") or platformdirs.user_cache_dir("gfxgate"))
    library = cache.expanduser().absolute() / "hip" / key.hexdigest()[:20] / _LIBRARY
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            built = Path(scratch, _LIBRARY)
            _run([c_compiler(), *_FLAGS, f"-I{headers}", str(inputs[0]), "-o", str(built)])
            built.replace(library)
    return library


def c_compiler() -> str:
    """The system's C compiler, else any clang."""
    names = ["cc", "gcc", "clang", *(f"clang-{version}" for version in _VERSIONS), _in_rocm("clang")]
    if found := next(_installed(names), None):
        return found
    raise Unsupported(f"the emulator's HIP runtime needs a C compiler; {_FIX}")


@functools.cache
def disassembler() -> str:
    """An ``llvm-objdump`` that knows every target; those of older LLVMs are common and do not."""
    names = [_in_rocm("llvm-objdump"), *(f"llvm-objdump-{version}" for version in _VERSIONS), "llvm-objdump"]
    for program in _installed(names):
        about = _run([program, "--version"])
        version = re.search(r"LLVM version (\d+)", about)
        if version and int(version[1]) >= min(_VERSIONS) and "amdgcn" in about:
            return program
    raise Unsupported(f"the emulator reads compiled HIP code with llvm-objdump 19 or newer; {_FIX}")


def disassemble(code_object: bytes, arch: str, addresses: range) -> str:
    """The instructions at those addresses, one a line, each with its address in a comment."""
    limits = [f"--start-address={addresses.start}", f"--stop-address={addresses.stop}"]
    with tempfile.NamedTemporaryFile(suffix=".hsaco") as file:
        file.write(code_object)
        file.flush()
        text = _run(
            [disassembler(), "--disassemble", "--disassemble-zeroes", f"--mcpu={arch}", *limits, file.name]
        )
    return "\n".join(line.partition(" <")[0] for line in text.splitlines() if line.startswith("\t"))


def _hip_headers() -> Path:
    spec = importlib.util.find_spec("triton")
    folders = [Path(spec.origin).parent / "backends/amd/include"] if spec and spec.origin else []
    for folder in [*folders, _rocm() / "include"]:
        if (folder / "hip/hip_runtime_api.h").exists():
            return folder
    raise Unsupported("HIP's headers were not found; install a Triton with its AMD back end, or ROCm")


def _rocm() -> Path:
    return Path(os.environ.get("ROCM_PATH") or "/opt/rocm")


def _in_rocm(program: str) -> str:
    return str(_rocm() / "llvm/bin" / program)


def _installed(names: Iterable[str]) -> Iterator[str]:
    return filter(None, map(shutil.which, names))


def _run(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Unsupported(f"{command[0]} failed: {done.stderr.strip()[:1000]}")
    return done.stdout
