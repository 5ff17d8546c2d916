"""A tile of a matrix product, and estimates by which the heuristics rank tiles without running them."""

from dataclasses import dataclass

from gfxkernels.device import Device
from gfxkernels.launch import cdiv

_REGISTER_FILE = 65536
_REGISTERS_BESIDE_SUMS = 64
RESERVED_LDS = 1024
_FMA_SLOWDOWN = 20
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
        lds = self.stages * (self.m + self.n) * self.k * item_bytes + RESERVED_LDS
        registers = self.m * self.n + self.warps * device.wave_size * _REGISTERS_BESIDE_SUMS
        return min(device.lds_bytes // lds, _REGISTER_FILE // registers)

    def issued(self, steps: int) -> int:
        """Proportional to the instructions that one workgroup issues on a gfx target, roughly."""
        return steps * (self.m + self.n) * self.k + self.m * self.n


@dataclass(frozen=True)
class Load:
    """How a kernel reads one operand."""

    vector_bytes: int
    straddling: int = 0
    """Of the boundaries of 32, 64 and 128 bytes, how many its rows do not begin on."""


@dataclass(frozen=True)
class Loads:
    item_bytes: int
    left: Load
    right: Load

    @property
    def narrowest(self) -> int:
        return min(self.left.vector_bytes, self.right.vector_bytes)


@dataclass(frozen=True, kw_only=True)
class Rates:
    """Microseconds, fitted to sweeps of 16-bit problems on Hopper. They rank tiles and predict no time."""

    product: float  # for one multiply-add
    left: float  # for one byte of the left operand
    right: float
    narrow: float  # the share added to that for each further load that 16 bytes take
    straddle: float = 0.0  # the share added for each step of `Load.straddling`
    crowd: float = 0.0  # the share added when every compute unit reads at once
    step: float  # for a step of any size
    solo: float = 0.0  # for a step, unless another workgroup's work hides it
    latency: float  # for a load to arrive; the pipeline's stages divide it
    blocking: float  # for a load of under four bytes, which cannot be pipelined
    start: float = 0.0  # for a workgroup
    stage: float = 0.0  # for filling one stage of its pipeline
    finish: float  # for one element of its result
    memory: float  # for one byte of device memory

    def waves(
        self, device: Device, tile: Tile, loads: Loads, workgroups: int, steps: int, visits: int = 1
    ) -> float:
        """The busiest compute unit's time, if each workgroup takes `steps` steps in `visits` tiles."""
        work = self._work(tile, loads, busy=min(workgroups / device.units, 1))
        exposed = self.solo + (self.blocking if loads.narrowest < 4 else 0.0)
        alone = smooth_max(work + exposed, self.latency / max(tile.stages - 1, 1))

        def together(count: int) -> float:
            ends = self.start + tile.stages * self.stage + count * tile.m * tile.n * self.finish
            return visits * ends + steps * smooth_max(alone, count * work) if count else 0.0

        resident = max(tile.resident(device, loads.item_bytes), 1)
        full, rest = divmod(cdiv(workgroups, device.units), resident)
        return full * together(resident) + together(rest)

    def _work(self, tile: Tile, loads: Loads, busy: float) -> float:
        """How long one step occupies a compute unit."""
        operands = tile.m * self.left * self._factor(loads.left) + tile.n * self.right * self._factor(
            loads.right
        )
        reading = operands * loads.item_bytes * (1 + self.crowd * busy)
        products = tile.m * tile.n * self.product * (_FMA_SLOWDOWN if loads.item_bytes == 4 else 1)
        return tile.k * smooth_max(products, reading) + self.step

    def _factor(self, load: Load) -> float:
        return 1 + self.narrow * (16 / load.vector_bytes - 1) + self.straddle * load.straddling


def smooth_max(a: float, b: float) -> float:
    """Two limits that are close to each other both cost something."""
    return (a**4 + b**4) ** 0.25
