"""What the batches of one launch share."""

from collections import Counter
from dataclasses import dataclass

from gfxemu.dispatch import Dispatch
from gfxemu.errors import Fault
from gfxemu.memory.global_memory import GlobalMemory
from gfxemu.memory.journal import Journal
from gfxemu.memory.views import MemoryMap
from gfxemu.sanitizers.writes import LaunchWrites

DEFAULT_MAX_STEPS = 3_000_000


@dataclass(frozen=True)
class Settings:
    """The arguments of `gfxemu.emulate`."""

    seed: int = 0
    sanitize: bool = True
    execute: bool = True
    count: bool = True
    max_steps: int = DEFAULT_MAX_STEPS


class Execution:
    """Memory, sanitizer state and counters of a running launch."""

    def __init__(self, dispatch: Dispatch, settings: Settings, regions: MemoryMap, lds_fill: int = 0) -> None:
        self.dispatch = dispatch
        self.settings = settings
        self.lds_fill = lds_fill
        """The byte that fresh LDS holds."""
        self.doubt: Fault | None = None
        """The first read of unwritten LDS, which is a fault only if it matters."""
        journal = Journal() if settings.sanitize and dispatch.program.uses_lds else None
        self.memory = GlobalMemory(regions, settings.sanitize, dispatch.program.swaps, journal)
        self.writes = LaunchWrites(regions, dispatch.workgroups, dispatch.name) if settings.sanitize else None
        self.cost: Counter[str] = Counter()
        self.visits = [0] * len(dispatch.program.blocks)
        """For each block, how many waves it is charged to."""
        self.steps = 0
        """Instructions issued, each to a group of waves, since a batch last finished."""

    def total_cost(self) -> Counter[str]:
        """The counters so far."""
        total = self.cost.copy()
        for block, visits in zip(self.dispatch.program.blocks, self.visits, strict=True):
            if visits:
                total["instructions"] += visits * len(block.pcs)
                total.update({unit: visits * count for unit, count in block.units.items()})
        return total
