"""The configurations that are valid for a convolution, and the immediate pick among them."""

from dataclasses import dataclass, replace

from gfxkernels.conv.layout import GENERAL, has_vector_channels, padded_channels, widths
from gfxkernels.conv.problem import Convolution
from gfxkernels.launch import cdiv


@dataclass(frozen=True)
class Config:
    m: int
    n: int
    k: int
    warps: int = 4
    stages: int = 2
    merged: bool = False
    """A tile covers as many narrow groups as fit."""
    staged: bool = False
    """Operands are first copied to channels-last."""

    def __str__(self) -> str:
        extras = "-merged" * self.merged + "-staged" * self.staged
        return f"{self.m}x{self.n}x{self.k}-w{self.warps}-s{self.stages}{extras}"

    def merge(self, problem: Convolution) -> int:
        """Groups in one tile."""
        fitting = self.n // max(problem.group_in, problem.group_out, 1)
        return max(min(fitting, problem.groups), 1) if self.merged else 1


# By element size. Chosen from compiler resources and emulated cost, not from timings.
_GFX = {
    2: (Config(64, 32, 32), Config(128, 64, 32), Config(64, 16, 16, merged=True)),
    4: (Config(32, 32, 16), Config(64, 64, 16), Config(64, 16, 16, merged=True)),
}


def configs(problem: Convolution) -> list[Config]:
    """Every valid configuration, in a fixed order."""
    tiles = _GFX[problem.x.element_size()]
    valid = [tile for tile in tiles if not tile.merged or tile.merge(problem) > 1]
    direct = [tile for tile in valid if tile is tiles[0] or widths(problem, tile.merge(problem)) != GENERAL]
    in_place = all(map(has_vector_channels, (problem.out, problem.x, problem.w)))
    if in_place and padded_channels(problem) == problem.group_in:
        return direct
    return direct + [replace(tiles[0], staged=True)]


def pick(problem: Convolution, options: list[Config]) -> Config:
    return min(options, key=lambda config: _cost(problem, config))


def _cost(problem: Convolution, config: Config) -> float:
    merge = config.merge(problem)
    tiles = cdiv(problem.pixels, config.m) * cdiv(problem.groups, merge)
    tiles *= cdiv(merge * problem.group_out, config.n)
    steps = cdiv(problem.taps * merge * problem.group_in, config.k)
    return cdiv(tiles, problem.device.units) * steps * (config.m + config.n) * config.k
