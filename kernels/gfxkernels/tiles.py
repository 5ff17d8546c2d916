"""A tile of a matrix product, and estimates by which the heuristics rank tiles without running them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gfxkernels.device import CDNA, NVIDIA, RDNA, Device
from gfxkernels.launch import cdiv

_REGISTER_FILES = {NVIDIA: 2**16, CDNA: 2**17, RDNA: 3 * 2**16}
"""Of a compute unit, which on RDNA is a pair with twice the LDS that one workgroup may use."""
_REGISTERS_BESIDE_SUMS = 64
_BEST_KNOWN = {NVIDIA: "sm_90", CDNA: "gfx942", RDNA: "gfx1100"}
RESERVED_LDS = 1024
_DOUBLE_SLOWDOWN = 17


@dataclass(frozen=True)
class Tile:
    m: int
    n: int
    k: int
    warps: int = 4
    stages: int = 2

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}-w{self.warps}-s{self.stages}"

    def resident(self, device: Device, item_bytes: int) -> int:
        """About how many workgroups fit on one compute unit; 0 if not even one does."""
        stage = (self.m + self.n) * self.k * item_bytes
        lds = max(self.stages - 1, 1) * stage if device.is_hip else self.stages * stage + RESERVED_LDS
        registers = self.m * self.n + self.warps * device.wave_size * _REGISTERS_BESIDE_SUMS
        by_lds = device.lds_bytes // lds * (2 if device.family == RDNA else 1)
        return min(by_lds, _REGISTER_FILES[device.family] // registers)


@dataclass(frozen=True)
class Load:
    """How a kernel reads one operand."""

    vector_bytes: int
    straddling: int = 0
    """Of the boundaries of 32, 64 and 128 bytes, how many its rows do not begin on."""
    along_k: bool = False
    """Whether its unit stride is along the reduction."""


@dataclass(frozen=True)
class Loads:
    item_bytes: int
    left: Load
    right: Load
    double: bool = False
    """Whether they are widened to fp64 for the matrix unit."""

    @property
    def narrowest(self) -> int:
        return min(self.left.vector_bytes, self.right.vector_bytes)


@dataclass(frozen=True, kw_only=True)
class Rates:
    """Fitted costs, in a unit of each table's own. They rank tiles and predict no time."""

    product: float  # for one multiply-add
    least_tile: int = 0  # elements: waves repeat each other's products in a smaller tile
    fp32: float = 20.0  # how many times as much that is in fp32
    throttle: float = 0.0  # the share added when every compute unit multiplies, at the power limit
    tail: float = 0.0  # for one term of a tail's row, where eight warps halve the tail's instructions
    left: float  # for one byte of the left operand
    right: float
    narrow: float  # the share added to that for each further load that 16 bytes take
    straddle: float = 0.0  # the share added for each step of `Load.straddling`
    crowd: float = 0.0  # the share added when every compute unit reads at once
    step: float = 0.0  # for a step of any size
    solo: float = 0.0  # for a step, unless another workgroup's work hides it
    latency: float  # for a load to arrive; the pipeline's stages divide it
    blocking: float  # for a load of under four bytes, which cannot be pipelined
    start: float = 0.0  # for a workgroup
    stage: float = 0.0  # for filling one stage of its pipeline
    finish: float  # for one element of its result
    narrow_store: float = 0.0  # the share added to that for each further store that 16 bytes of pixels take
    stacking: float = 1.0  # the power by which that grows with the workgroups on a compute unit
    memory: float  # for one byte of device memory
    second_launch: float  # for adding up partial sums
    partial: float  # for one element of those
    copy_launch: float  # for a staged copy
    copied: float  # for one byte of it
    stagger: float = 0.0  # the share added to runs that begin at several depths, for the square of how many
    inside_tile: float = 0.0  # the share added to their reading if they lie far inside one tile

    def waves(
        self,
        device: Device,
        tile: Tile,
        loads: Loads,
        workgroups: int,
        steps: int,
        visits: int = 1,
        apart: float = 0.0,
    ) -> float:
        """The busiest compute unit's time, if each workgroup takes `steps` steps in `visits` tiles.

        `apart` is the share added to reading when workgroups miss each other's operands in L2.
        """
        work = self._work(tile, loads, min(workgroups / device.units, 1), apart)
        exposed = self.solo + (self.blocking if loads.narrowest < 4 else 0.0)
        alone = smooth_max(work + exposed, self.latency / max(tile.stages - 1, 1))

        def together(count: int) -> float:
            ends = (
                self.start + tile.stages * self.stage + count**self.stacking * tile.m * tile.n * self.finish
            )
            return visits * ends + steps * smooth_max(alone, count * work) if count else 0.0

        resident = max(tile.resident(device, loads.item_bytes), 1)
        full, rest = divmod(cdiv(workgroups, device.units), resident)
        return full * together(resident) + together(rest)

    def copying(self, copies: Sequence[int], item_bytes: int) -> float:
        """For copies of so many elements."""
        return sum(self.copy_launch + count * item_bytes * self.copied for count in copies)

    def _work(self, tile: Tile, loads: Loads, fill: float, apart: float) -> float:
        """How long one step occupies a compute unit."""
        left, right = self.left * self._factor(loads.left), self.right * self._factor(loads.right)
        reading = (tile.m * left + tile.n * right) * loads.item_bytes * (1 + self.crowd * fill) * (1 + apart)
        slowdown = 1 if loads.item_bytes == 2 else _DOUBLE_SLOWDOWN if loads.double else self.fp32
        halved = tail_of(tile.m) if tile.warps > 4 else 0
        products = max(tile.m * tile.n, self.least_tile) * self.product * slowdown + halved * self.tail
        return tile.k * smooth_max(products * (1 + self.throttle * fill), reading) + self.step

    def _factor(self, load: Load) -> float:
        return 1 + self.narrow * (16 / load.vector_bytes - 1) + self.straddle * load.straddling


def for_target(table: Mapping[str, Rates], device: Device) -> Rates:
    """A device without rates of its own takes those of its family's best-known member."""
    return table.get(device.arch) or table[_BEST_KNOWN[device.family]]


def tail_of(side: int) -> int:
    """Triton's blocks are powers of two, so a side of 192 or 320 is one of those and then a *tail*."""
    return side - (1 << side.bit_length() - 1)


def smooth_max(a: float, b: float) -> float:
    """Two limits that are close to each other both cost something."""
    return (a**4 + b**4) ** 0.25
