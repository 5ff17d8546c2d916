"""The copy's fast paths, where each may run, and their tiles."""

from collections.abc import Callable
from dataclasses import dataclass

from gfxkernels.access import Access, full_width, needs_64_bits, tile_access
from gfxkernels.device import CDNA, NVIDIA, RDNA, Device
from gfxkernels.launch import cdiv, next_power_of_2
from gfxkernels.permute.problem import Copy

GENERAL = "general"


@dataclass(frozen=True)
class Config:
    path: str
    rows: int
    columns: int
    warps: int = 4

    def __str__(self) -> str:
        return f"{self.path}-{self.rows}x{self.columns}-w{self.warps}"


GENERAL_CONFIG = Config(GENERAL, 1, 512)


@dataclass(frozen=True)
class Path:
    name: str
    architectures: frozenset[str]
    bits: frozenset[int]
    """The sizes of source elements that it takes."""
    fits: Callable[[Copy], bool]


_ANY_BITS = frozenset({8, 16, 32, 64})

PATHS = (
    Path("rows", frozenset({CDNA, RDNA, NVIDIA}), _ANY_BITS, lambda copy: copy.keeps_rows),
    Path("tiled021-16bit", frozenset({CDNA}), frozenset({16}), lambda copy: copy.transposes),
    Path("tiled021", frozenset({CDNA, RDNA}), _ANY_BITS - {16}, lambda copy: copy.transposes),
    Path("tiled021", frozenset({NVIDIA}), _ANY_BITS, lambda copy: copy.transposes),
)
"""The first that matches is used; a copy that matches none takes the general path."""

_MIN_TILE_USE = 1 / 8
"""Below this share of useful lanes, the general path is better than a tile."""


def accesses(copy: Copy, device: Device) -> tuple[Access, Access, bool]:
    """How tiles reach dst and src, and whether offsets need 64 bits."""
    dst, src, wide = tile_access(copy.dst), tile_access(copy.src), needs_64_bits(copy.dst, copy.src)
    if device.few_builds and (wide or dst.width < full_width(copy.dst) or src.width < full_width(copy.src)):
        return Access(dst.axis), Access(src.axis), True
    return dst, src, wide


def configs(copy: Copy, device: Device) -> list[Config]:
    """Every configuration for this copy, the heuristic's pick first."""
    bits = 8 * copy.src.element_size()
    for path in PATHS:
        if device.family in path.architectures and bits in path.bits and path.fits(copy):
            tiles = _fixed_tiles(path, copy) if device.few_builds else _fitted_tiles(path, copy)
            if _use(tiles[0], copy) >= _MIN_TILE_USE:
                return [*tiles, GENERAL_CONFIG]
            return [GENERAL_CONFIG, *tiles]
    return [GENERAL_CONFIG]


def _use(config: Config, copy: Copy) -> float:
    rows, columns = copy.dst.shape[-2:]
    covered = cdiv(rows, config.rows) * config.rows * cdiv(columns, config.columns) * config.columns
    return rows * columns / max(covered, 1)


def _fixed_tiles(path: Path, copy: Copy) -> list[Config]:
    """A square tile, or a thin one for a thin matrix such as an image of three channels."""
    rows, columns = copy.dst.shape[-2:]
    if not copy.transposes:
        return [Config(path.name, 1, 2048) if columns >= 1024 or rows == 1 else Config(path.name, 32, 64)]
    if rows <= 4:
        return [Config(path.name, 4, 512)]
    if columns <= 4:
        return [Config(path.name, 512, 4)]
    return [Config(path.name, 64, 64) if copy.src.element_size() <= 2 else Config(path.name, 32, 32)]


def _fitted_tiles(path: Path, copy: Copy) -> list[Config]:
    """Tiles cut to the matrix. Narrow accesses like long runs of `dst`, and thin matrices small tiles."""
    rows, columns = map(next_power_of_2, copy.dst.shape[-2:])
    vectors = all(tile_access(tensor).width == full_width(tensor) for tensor in (copy.dst, copy.src))
    small, square, long, large = (32, 32, 4), (64, 64, 8), (32, 128, 4), (64, 128, 8)
    if not copy.transposes:
        shapes = [(1, 2048, 4), (1, 1024, 4), (1, 4096, 8)]
    elif min(rows, columns) < 16 or (vectors and copy.src.element_size() > 2):
        shapes = [small, square, long]
    else:
        shapes = [square, large, small] if vectors else [large, long, small]
    tiles = []
    for height, width, warps in shapes:
        elements = height * width
        width = min(columns, elements // min(rows, height))
        tiles.append(Config(path.name, min(rows, elements // width), width, warps))
    return list(dict.fromkeys(tiles))
