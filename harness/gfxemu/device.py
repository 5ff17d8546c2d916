"""The emulated card: takes launches and keeps their record."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from gfxemu.arch import Arch
from gfxemu.dispatch import Dispatch
from gfxemu.errors import StepLimit
from gfxemu.execution import Execution, Settings
from gfxemu.memory.views import MemoryMap
from gfxemu.program import Program
from gfxemu.records import COST_KEYS, Dim3, Launch
from gfxemu.sanitizers.uninitialized import check_unwritten_reads
from gfxemu.scheduler import Scheduler
from gfxemu.tensors import ExposedTensors, PointedTo, view_of

_MOST_WORKGROUPS = 1 << 26


class Device:
    """What `gfxemu.emulate` gives. `launches` holds every launch so far, those that faulted too."""

    def __init__(self, arch: Arch, settings: Settings) -> None:
        self.arch = arch
        self.settings = settings
        self.launches: list[Launch] = []
        self.exposed = ExposedTensors()

    @property
    def cost(self) -> dict[str, int]:
        """The counters of all launches together."""
        return {key: sum(launch.cost[key] for launch in self.launches) for key in COST_KEYS}

    def launch(
        self,
        program: Program,
        grid: Sequence[int],
        block: Sequence[int],
        kernarg: bytes,
        dynamic_lds: int = 0,
        *,
        tensors: Mapping[str, torch.Tensor] | None = None,
    ) -> Launch:
        """Run a kernel on `grid` workgroups of `block` work-items, with these argument bytes.

        The kernel may use `tensors`, and any tensor whose ``data_ptr()`` was taken inside the ``emulate``
        block. Without `tensors`, reads are checked against whole storages: libraries such as Composable
        Kernel load from around a view and discard the values.
        """
        if program.arch is not self.arch:
            raise ValueError(f"{program.title} cannot be launched on {self.arch.name}")
        dispatch = Dispatch(program, _three(grid), _three(block), kernarg, dynamic_lds)
        info = program.info(dispatch.waves, dynamic_lds)
        launch = Launch(info, dispatch.grid, dispatch.block, self.arch.name, dict.fromkeys(COST_KEYS, 0))
        self.launches.append(launch)
        dispatch.check_limits()
        if not self.settings.execute or not dispatch.workgroups:
            return launch
        if dispatch.workgroups > _MOST_WORKGROUPS:
            raise StepLimit(f"{dispatch.workgroups} workgroups are too many to emulate\n  in {program.title}")
        exposed = self.exposed.alive()
        arguments = tensors or {}
        views = [view_of(f"argument `{name}`", tensor) for name, tensor in arguments.items()]
        regions = MemoryMap(
            [*views, *exposed, *dispatch.views],
            whole_storages=tensors is None or not self.settings.sanitize,
            discover=PointedTo(kernarg, arguments.values()),
        )
        execution = Execution(dispatch, self.settings, regions)
        try:
            with np.errstate(all="ignore"):
                Scheduler(execution).run()
                check_unwritten_reads(execution)
        finally:
            launch.cost.update(execution.total_cost())
        return launch


def _three(sizes: Sequence[int]) -> Dim3:
    x, y, z = (*map(int, sizes), *[1] * (3 - len(sizes)))
    return x, y, z
