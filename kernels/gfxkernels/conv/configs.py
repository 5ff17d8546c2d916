"""The configurations that are valid for a convolution."""

from dataclasses import dataclass, replace

from gfxkernels.conv.layout import GENERAL, staged, widths
from gfxkernels.conv.problem import Convolution
from gfxkernels.conv.strips import can_slide, strip_height, strip_tiles
from gfxkernels.launch import cdiv
from gfxkernels.tiles import Tile


@dataclass(frozen=True)
class Config(Tile):
    merged: bool = False
    """A tile covers as many narrow groups as fit."""
    staged: bool = False
    """Operands are first copied to channels-last."""
    sliding: bool = False
    """The sliding-window kernel runs, not the implicit GEMM."""

    def __str__(self) -> str:
        return (
            super().__str__() + "-sliding" * self.sliding + "-merged" * self.merged + "-staged" * self.staged
        )

    def merge(self, problem: Convolution) -> int:
        """Groups in one tile."""
        fitting = self.n // max(problem.group_in, problem.group_out, 1)
        return max(min(fitting, problem.groups), 1) if self.merged else 1

    def tiles(self, problem: Convolution) -> int:
        merge = self.merge(problem)
        if self.sliding:
            return strip_tiles(problem, self, merge, strip_height(problem, self, merge))
        return (
            cdiv(problem.pixels, self.m)
            * cdiv(problem.groups, merge)
            * cdiv(merge * problem.group_out, self.n)
        )

    def steps(self, problem: Convolution) -> int:
        return cdiv(problem.taps * self.merge(problem) * problem.group_in, self.k)


# By element size. Each list begins with the one tile that is also built for operands of any layout.
# Chosen from compiler resources and emulated cost, not from timings.
_GFX = {
    2: (Config(64, 32, 32), Config(128, 64, 32), Config(128, 16, 32, merged=True)),
    4: (Config(32, 32, 16), Config(64, 64, 16), Config(64, 16, 16, merged=True)),
}
# Chosen from timings on an H200.
_NVIDIA = {
    2: (
        Config(128, 32, 32, stages=3),
        Config(256, 16, 32, stages=3),
        Config(256, 32, 32, stages=3),
        Config(128, 32, 64, stages=3),
        Config(64, 32, 128, stages=5),
        Config(64, 64, 64, stages=4),
        Config(64, 64, 128, stages=5),
        Config(128, 64, 32, stages=3),
        Config(128, 64, 64, stages=3),
        Config(64, 128, 64, stages=4),
        Config(128, 128, 32, stages=4),
        Config(128, 128, 64, stages=3),
        Config(128, 128, 64, warps=8, stages=3),
        Config(128, 128, 64, warps=8, stages=6),
        Config(128, 32, 32, stages=3, merged=True),
        Config(256, 32, 32, stages=3, merged=True),
    ),
    4: (
        Config(64, 32, 16, stages=3),
        Config(64, 64, 16, stages=3),
        Config(128, 64, 16, stages=3),
        Config(128, 16, 16, stages=3, merged=True),
    ),
}
# For stride 1, and for stride 2, whose loads gain more from longer runs of channels. Timed on an H100.
_NVIDIA_SLIDING = (
    Config(32, 16, 16, warps=2, stages=3, merged=True, sliding=True),
    Config(64, 32, 32, stages=3, merged=True, sliding=True),
)
_GFX_SLIDING = (Config(64, 16, 16, stages=1, merged=True, sliding=True),)


def configs(problem: Convolution) -> list[Config]:
    """Every valid configuration, in a fixed order: those that work in place, then those that stage."""
    in_place = _suiting(problem)
    copied = staged(problem, planning=True)
    if copied is problem:
        return in_place
    return in_place + [replace(tile, staged=True) for tile in _suiting(copied) if _vectorised(copied, tile)]


def _suiting(problem: Convolution) -> list[Config]:
    device, item_bytes = problem.device, problem.x.element_size()
    first, *others = (_GFX if device.is_hip else _NVIDIA)[item_bytes]
    suiting = [first]
    for tile in others:
        filled = tile.merge(problem) > 1 if tile.merged else tile.n < 2 * max(problem.group_out, 16)
        fits = device.is_hip or tile.resident(device, item_bytes)
        if filled and fits and _vectorised(problem, tile):
            suiting.append(tile)
    for tile in _GFX_SLIDING if device.is_hip else _NVIDIA_SLIDING:
        merge = tile.merge(problem)
        if 2 * merge * problem.group_in > tile.n and can_slide(problem, tile, merge):
            suiting.append(replace(tile, merged=merge > 1))
    return suiting


def _vectorised(problem: Convolution, tile: Config) -> bool:
    access = widths(problem, tile.merge(problem))
    return access != GENERAL if problem.device.few_builds else access.x > 1
