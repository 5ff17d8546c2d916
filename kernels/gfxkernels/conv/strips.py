"""When the sliding-window kernel applies, and how it cuts images into strips."""

from gfxkernels.conv.layout import widths
from gfxkernels.conv.problem import Convolution
from gfxkernels.launch import cdiv
from gfxkernels.tiles import RESERVED_LDS, Tile

_LOWEST_STRIP = 4
_STRIP_COUNTS = (*range(1, 32), *(2**power for power in range(5, 16)))
_START_STEPS = 3
"""Loading the filter and filling the pipeline take about as long as this many steps."""
_SATURATING_WORKGROUPS = 10
"""More than this many on a compute unit only slow each other down."""


def can_slide(problem: Convolution, tile: Tile, merge: int) -> bool:
    window = problem.w.shape[2:] == (1, 3, 3) and problem.stride[1] <= 2 and problem.dilation[1] == 1
    narrow = max(problem.group_in, problem.group_out) <= tile.n and problem.x.element_size() == 2
    if not (problem.is_flat and window and narrow and _resident(problem, tile)):
        return False
    access = widths(problem, merge)
    return min(access.out, access.x) > 1 and not access.wide


def strip_height(problem: Convolution, tile: Tile, merge: int) -> int:
    """Low strips fill the card; high ones load fewer rows twice, and the filter less often."""
    height = problem.out.shape[3]
    at_once = problem.device.units * min(_resident(problem, tile), _SATURATING_WORKGROUPS)

    def steps(rows: int) -> int:
        waves = cdiv(strip_tiles(problem, tile, merge, rows), at_once)
        return waves * (_START_STEPS + rows + 3 - problem.stride[1])

    most = cdiv(height, _LOWEST_STRIP)
    return min((cdiv(height, strips) for strips in _STRIP_COUNTS if strips <= most), key=steps)


def strip_tiles(problem: Convolution, tile: Tile, merge: int, rows: int) -> int:
    batch, _, _, height, width = problem.out.shape
    return cdiv(batch * cdiv(height, rows) * width, tile.m) * cdiv(problem.groups, merge)


def _resident(problem: Convolution, tile: Tile) -> int:
    """The workgroups whose filter, input rows and output row fit in one compute unit's LDS."""
    rows = 3 * problem.stride[1] * tile.stages + 1
    elements = (9 * tile.n + rows * tile.m) * tile.n
    return problem.device.lds_bytes // (elements * problem.x.element_size() + RESERVED_LDS)
