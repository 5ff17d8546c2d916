"""The tiles that a product may use."""

from dataclasses import dataclass

from gfxkernels.gemm.problem import Shape
from gfxkernels.launch import cdiv
from gfxkernels.tiles import Tile


@dataclass(frozen=True)
class Config(Tile):
    def tiles(self, shape: Shape) -> int:
        return shape.batch * cdiv(shape.m, self.m) * cdiv(shape.n, self.n)

    def steps(self, shape: Shape) -> int:
        """At least one, so that K = 0 writes zeros."""
        return max(cdiv(shape.k, self.k), 1)


# By element size. Chosen from compiler resources and emulated cost, not from timings.
_GFX = {2: (Config(64, 64, 32), Config(128, 128, 32, warps=8)), 4: (Config(32, 32, 16), Config(64, 64, 16))}

# Chosen from timings on an H200. Each list begins with a tile that fits every card.
_NVIDIA_16_BIT = (
    Config(64, 16, 128, stages=4),
    Config(64, 16, 128, stages=8),
    Config(64, 32, 128, stages=4),
    Config(64, 32, 128, stages=8),
    Config(64, 64, 128, stages=6),
    Config(128, 64, 64, stages=4),
    Config(128, 64, 64, stages=8),
    Config(128, 128, 64, stages=3),
    Config(128, 128, 64, warps=8, stages=6),
    Config(128, 256, 64, warps=8, stages=4),
    Config(256, 128, 64, warps=8, stages=4),
)
# Loads of single 16-bit elements go through registers, which large tiles have none to spare for.
_NVIDIA_UNALIGNED = (
    Config(64, 16, 64, stages=3),
    Config(64, 64, 32, stages=3),
    Config(128, 64, 64, stages=3),
    Config(128, 128, 32, warps=8, stages=3),
)
_NVIDIA_FP32 = (
    Config(64, 16, 32, stages=3),
    Config(64, 64, 16, stages=3),
    Config(128, 64, 16, stages=3),
    Config(128, 128, 16, warps=8, stages=3),
)


def configs(shape: Shape) -> list[Config]:
    loads = shape.loads
    if shape.device.is_hip:
        tiles = _GFX[loads.item_bytes]
        return list(tiles[:1] if shape.general else tiles)
    aligned = loads.narrowest > loads.item_bytes
    first, *others = (
        _NVIDIA_FP32 if loads.item_bytes == 4 else _NVIDIA_16_BIT if aligned else _NVIDIA_UNALIGNED
    )
    fitting = (tile for tile in others if tile.resident(shape.device, loads.item_bytes))
    return [
        first,
        *(tile for tile in fitting if tile.n < 2 * max(shape.n, 16) and tile.m <= 2 * max(shape.m, 32)),
    ]
