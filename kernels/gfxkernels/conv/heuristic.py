"""The immediate pick: a configuration from the shape alone, with no search."""

from gfxkernels.conv.configs import Config
from gfxkernels.conv.layout import GENERAL, staged, widths
from gfxkernels.conv.problem import Convolution
from gfxkernels.tiles import Load, Loads, Rates, smooth_max

_RATES = Rates(
    product=2.8e-7,
    left=1.11e-5,
    right=3.28e-6,
    narrow=1.35,
    step=0.0164,
    solo=0.0918,
    latency=0.725,
    blocking=0.3,
    start=1.13,
    finish=8.21e-5,
    memory=2.42e-7,
)
_COPY_LAUNCH = 2.0
_COPY_PASSES = 2.5
"""A copy reads and writes each byte, somewhat below the speed of a flat one."""
_QUICK_WIDTH = 16
"""A wider sliding tile takes twice as long for a step, which only a full card hides."""

# In the units of `Tile.issued`.
_GFX_GENERAL_FACTOR = 3
_GFX_COPY_LAUNCH = 2**17


def pick(problem: Convolution, options: list[Config]) -> Config:
    copied = staged(problem, planning=True)
    pairs = zip((problem.out, problem.x, problem.w), (copied.out, copied.x, copied.w), strict=True)
    copies = [copy.numel() for tensor, copy in pairs if copy is not tensor]
    cost = _issued if problem.device.is_hip else _estimate
    best = min(
        (tile for tile in options if not tile.sliding),
        key=lambda tile: cost(copied, tile, copies) if tile.staged else cost(problem, tile, []),
    )
    # On the same operands, a sliding window loads less than any implicit GEMM.
    sliding = [tile for tile in options if tile.sliding and tile.staged == best.staged]
    sliding = [
        tile for tile in sliding if tile.n <= _QUICK_WIDTH or tile.tiles(problem) >= problem.device.units
    ]
    return (min if problem.stride[1] == 1 else max)(sliding, key=lambda tile: tile.n, default=best)


def _issued(problem: Convolution, tile: Config, copies: list[int]) -> float:
    factor = _GFX_GENERAL_FACTOR if widths(problem, tile.merge(problem)) == GENERAL else 1
    copying = sum(_GFX_COPY_LAUNCH + elements for elements in copies)
    return factor * tile.tiles(problem) * tile.issued(tile.steps(problem)) + copying


def _estimate(problem: Convolution, tile: Config, copies: list[int]) -> float:
    access, item_bytes = widths(problem, tile.merge(problem)), problem.x.element_size()
    loads = Loads(item_bytes, Load(access.x * item_bytes), Load(access.w * item_bytes))
    waves = _RATES.waves(problem.device, tile, loads, tile.tiles(problem), tile.steps(problem))
    element = item_bytes * _RATES.memory
    moving = element * (problem.out.numel() + problem.x.numel() + problem.w.numel())
    return smooth_max(waves, moving) + sum(_COPY_LAUNCH + _COPY_PASSES * element * count for count in copies)
