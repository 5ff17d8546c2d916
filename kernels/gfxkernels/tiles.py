"""A tile of a matrix product, and estimates by which the heuristics rank tiles without running them."""

from dataclasses import dataclass

from gfxkernels.device import Device
from gfxkernels.launch import cdiv

_REGISTER_FILE = 65536
_REGISTERS_BESIDE_SUMS = 64
_RESERVED_LDS = 1024
_FMA_SLOWDOWN = 24
"""How much longer an fp32 product takes on the vector unit than a 16-bit one on the matrix unit."""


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
        """About how many workgroups fit on one NVIDIA multiprocessor; 0 if not even one does."""
        lds = self.stages * (self.m + self.n) * self.k * item_bytes + _RESERVED_LDS
        registers = self.m * self.n + self.warps * device.wave_size * _REGISTERS_BESIDE_SUMS
        return min(device.lds_bytes // lds, _REGISTER_FILE // registers)

    def issued(self, steps: int) -> int:
        """Proportional to the instructions that one workgroup issues on a gfx target, roughly."""
        return steps * (self.m + self.n) * self.k + self.m * self.n


@dataclass(frozen=True)
class Loads:
    """How a kernel reads its two operands: the size of an element, and the bytes of each one's vectors."""

    item_bytes: int
    left: int
    right: int


@dataclass(frozen=True)
class Rates:
    """Microseconds, fitted to sweeps of 16-bit problems on an H200. They rank tiles and predict no time."""

    product: float
    """For one multiply-add of a step."""
    left: float
    """For one byte of a step's left operand."""
    right: float
    narrow: float
    """The share that is added to a byte's cost for each extra load that a 16-byte vector is split into."""
    step: float
    """For a step, whatever its size."""
    solo: float
    """For a step, unless another workgroup's work hides it."""
    latency: float
    """For a load to arrive. The stages of the pipeline divide it."""
    blocking: float
    """The same for a load of under four bytes, which cannot be pipelined."""
    start: float
    finish: float
    """For one element of a tile's result."""
    memory: float
    """For one byte of device memory."""

    def waves(self, device: Device, tile: Tile, loads: Loads, workgroups: int, steps: int) -> float:
        """The time of `workgroups`, each of `steps` steps, as the busiest compute unit sees it."""
        work, alone = self._step(tile, loads)

        def together(count: int) -> float:
            stepping = steps * smooth_max(alone, count * work)
            return self.start + stepping + count * tile.m * tile.n * self.finish if count else 0.0

        resident = max(tile.resident(device, loads.item_bytes), 1)
        full, rest = divmod(cdiv(workgroups, device.units), resident)
        return full * together(resident) + together(rest)

    def _step(self, tile: Tile, loads: Loads) -> tuple[float, float]:
        """A step's share of a busy compute unit, and its time when it has the unit to itself."""
        left = tile.m * self.left * (1 + self.narrow * (16 / loads.left - 1))
        right = tile.n * self.right * (1 + self.narrow * (16 / loads.right - 1))
        products = tile.m * tile.n * self.product * (_FMA_SLOWDOWN if loads.item_bytes == 4 else 1)
        work = tile.k * smooth_max(products, (left + right) * loads.item_bytes) + self.step
        exposed = self.solo + (self.blocking if min(loads.left, loads.right) < 4 else 0.0)
        return work, smooth_max(work + exposed, self.latency / max(tile.stages - 1, 1))


def smooth_max(a: float, b: float) -> float:
    """Two limits that are close to each other both cost something."""
    return (a**4 + b**4) ** 0.25
