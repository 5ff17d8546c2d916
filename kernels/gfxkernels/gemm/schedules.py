"""How the K steps of all tiles are divided among workgroups.

Every schedule is one shape of plan. The first tiles get a workgroup each. The steps of the remaining, shared
tiles are laid end to end and cut into equal runs, one for each further workgroup. A run that covers only part
of a tile leaves a partial sum in the workspace, and a second launch adds those up in a fixed order. So no
workgroup waits for another, and the workspace needs no initial value.
"""

import math
from dataclasses import dataclass

from gfxkernels.launch import INT32_LIMIT, cdiv

DATA_PARALLEL, SPLIT_K, STREAM_K, HYBRID = SCHEDULES = ("data-parallel", "split-k", "stream-k", "hybrid")
_FEW_DEPTHS, _MOST_DEPTHS = 5, 7
_LONGEST_RUN = 1.1


@dataclass(frozen=True)
class Plan:
    schedule: str
    whole_tiles: int
    shared_tiles: int
    steps: int
    """K steps of a tile; split-K pads them to a multiple of `run`."""
    run: int
    """Steps of each workgroup that works on the shared tiles."""

    @property
    def sharers(self) -> int:
        return cdiv(self.shared_tiles * self.steps, self.run)

    @property
    def splits(self) -> int:
        """The runs of each shared tile if they line up with the tiles, and otherwise 1."""
        return 1 if self.steps % self.run else self.steps // self.run

    @property
    def depths(self) -> int:
        """At how many different steps of their tiles the runs begin."""
        return self.steps // math.gcd(self.steps, self.run)

    @property
    def slots(self) -> int:
        """Partial tiles to make room for: a run can begin in one tile and end in another."""
        if self.run % self.steps == 0:
            return 0
        return self.sharers if self.splits > 1 else 2 * self.sharers


def make_plan(schedule: str, tiles: int, steps: int, workgroups: int) -> Plan:
    """The plan of `schedule` for a device that runs `workgroups` at a time."""
    ragged = tiles % workgroups
    if schedule == DATA_PARALLEL or tiles == 0:
        return Plan(schedule, tiles, 0, steps, steps)
    if schedule == SPLIT_K:
        shared = ragged or workgroups
        run = cdiv(steps, max(workgroups // shared, 2))
        return Plan(schedule, tiles - shared, shared, cdiv(steps, run) * run, run)
    if schedule == STREAM_K:
        return _streaming(schedule, tiles, min(tiles, INT32_LIMIT // 2 // steps), steps, workgroups)
    if 2 * ragged > workgroups:
        plan = _streaming(schedule, tiles, ragged, steps, workgroups)
        if plan.slots and plan.depths <= _FEW_DEPTHS:
            return plan
    # Sharing a full wave as well as the ragged one gives each workgroup between one and two tiles.
    return _streaming(schedule, tiles, min(tiles, ragged + workgroups), steps, workgroups)


def _streaming(schedule: str, tiles: int, shared: int, steps: int, workgroups: int) -> Plan:
    return Plan(schedule, tiles - shared, shared, *_in_step(shared, steps, workgroups))


def _in_step(tiles: int, steps: int, workgroups: int) -> tuple[int, int]:
    """A tile's steps, padded, and a run's.

    Workgroups find each other's operands in L2 only if they are at the same depth. So runs begin at one of a
    few depths, unless that makes them much longer than an even share.
    """
    even = cdiv(tiles * steps, workgroups)
    cuts = ((cdiv(steps, parts), parts) for parts in range(1, _MOST_DEPTHS + 1))
    run, padded = min((cdiv(tiles * parts, workgroups) * part, parts * part) for part, parts in cuts)
    return (padded, run) if tiles < workgroups and run <= _LONGEST_RUN * even else (steps, even)
