"""What the batches of one launch share."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from gfxemu.dispatch import Dispatch
from gfxemu.memory.global_memory import GlobalMemory
from gfxemu.memory.views import MemoryMap, View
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

    def __init__(
        self, dispatch: Dispatch, settings: Settings, views: Iterable[View], whole_storages: bool
    ) -> None:
        self.dispatch = dispatch
        self.settings = settings
        regions = MemoryMap([*views, *dispatch.views], whole_storages or not settings.sanitize)
        self.memory = GlobalMemory(regions, settings.sanitize, reads_whole_words=dispatch.program.swaps)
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
