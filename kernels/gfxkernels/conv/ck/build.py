"""Renders the C++ source of one instance and compiles it for one target."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gfxkernels.conv.ck import cache, settings
from gfxkernels.conv.ck.errors import BuildError, CKError
from gfxkernels.conv.ck.lists import Instance
from gfxkernels.conv.ck.sources import Sources
from gfxkernels.conv.ck.toolchain import Compiler

_SOURCE, _DEVICE_CODE, _OBJECT = "conv.cpp", "conv.hipfb", "conv.o"
_SHOWN_LINES, _SHOWN_COLUMNS = 12, 400

_TEMPLATE = """\
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstring>

#include "{header}"

namespace ck::tensor_operation::device::instance {{
using Chosen = {template}<
{arguments}
    >;
}}

using Instance      = ck::tensor_operation::device::instance::Chosen;
constexpr int kRank = {rank};

#include "gfxkernels/entry.hpp"
"""


def render(instance: Instance) -> str:
    """The source of one instance. It holds no shape, so a new shape never needs a new build."""
    arguments = ",\n".join(f"    /* {name} */ {value}" for name, value in instance.arguments)
    return _TEMPLATE.format(
        header=instance.header, template=instance.template, arguments=arguments, rank=instance.rank
    )


@dataclass(frozen=True)
class Build:
    """One instance for one target. Calling it compiles, unless the cache is current, and gives the object."""

    instance: Instance
    arch: str
    sources: Sources
    compiler: Compiler

    def __str__(self) -> str:
        return f"{self.instance} for {self.arch}"

    def __call__(self) -> Path:
        try:
            return cache.obtain(self._recipe(), self._include_dirs(), _OBJECT, self._compile)
        except OSError as error:
            raise CKError(
                f"{self} cannot be built in {settings.cache_dir()}: {error}. "
                "GFXGATE_CACHE_DIR names another folder."
            ) from error

    def is_cached(self) -> bool:
        return cache.lookup(self._recipe(), self._include_dirs(), _OBJECT) is not None

    def _include_dirs(self) -> tuple[Path, ...]:
        return self.sources.include_dirs + self.compiler.include_dirs

    def _recipe(self) -> Path:
        key = cache.digest([self.compiler.version, self._passes(), render(self.instance)])
        return settings.cache_dir() / "builds" / f"{self.arch}-{self.instance}-{key}"

    def _passes(self) -> list[list[str]]:
        """Device code, then the host code that embeds it. Apart, each can say which headers it read."""
        shared = [*self.compiler.flags, f"--offload-arch={self.arch}", "-cuid=conv", "-w", "-c", _SOURCE]
        device = ["--offload-device-only", "-O3", "-o", _DEVICE_CODE]
        # The device pass has already checked the templates that nothing uses: skipping them saves a fifth.
        host = ["--offload-host-only", "-O1", "-fdelayed-template-parsing", "-o", _OBJECT]
        return [
            shared + device,
            [*shared, *host, "-Xclang", "-fcuda-include-gpubinary", "-Xclang", _DEVICE_CODE],
        ]

    def _compile(self, folder: Path) -> set[Path]:
        (folder / _SOURCE).write_text(render(self.instance))
        places = [f"-I{path}" for path in self._include_dirs()]
        if self.compiler.rocm:
            places.append(f"--rocm-path={self.compiler.rocm}")
        rule = folder / "conv.d"
        headers: set[Path] = set()
        for flags in self._passes():
            run_compiler(
                [str(self.compiler.path), *flags, *places, "-MD", "-MF", rule.name], folder, str(self)
            )
            headers |= _prerequisites(rule.read_text())
        rule.unlink()
        (folder / _DEVICE_CODE).unlink()
        return headers


def run_compiler(command: Sequence[str], folder: Path, subject: str) -> None:
    """Raises with the first error on top, since a template error runs to thousands of long lines."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        return
    lines = done.stderr.splitlines() or [f"the compiler ended with status {done.returncode} (out of memory?)"]
    first = next((number for number, line in enumerate(lines) if "error:" in line), 0)
    shown = [line[:_SHOWN_COLUMNS] for line in lines[first : first + _SHOWN_LINES]]
    raise BuildError("\n".join([*shown, f"while building CK's {subject}"]))


def _prerequisites(rule: str) -> set[Path]:
    """The absolute paths in a make rule; the relative ones are the build's own files."""
    words = re.findall(r"(?:\\.|[^\s\\])+", rule.replace("\\\n", " "))
    paths = (Path(re.sub(r"\\(.)", r"\1", word).replace("$$", "$")) for word in words)
    return {path for path in paths if path.is_absolute()}
