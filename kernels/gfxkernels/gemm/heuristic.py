"""Choosing a tile and a plan from the shape alone."""

import functools
from collections.abc import Iterator

from gfxkernels.gemm.configs import Config, configs
from gfxkernels.gemm.problem import Shape
from gfxkernels.gemm.schedules import SCHEDULES, Plan, make_plan
from gfxkernels.launch import cdiv
from gfxkernels.tiles import Rates, smooth_max

_RATES = Rates(
    product=1.95e-7,
    left=1.8e-6,
    right=1.25e-6,
    narrow=1.13,
    straddle=0.563,
    crowd=3.02,
    step=0.0758,
    latency=0.998,
    blocking=0.552,
    stage=0.213,
    finish=9.78e-5,
    memory=3.9e-7,
)
_SECOND_LAUNCH = 1.32
_PARTIAL_ELEMENT = 2.43e-6
_STAGGER = 1.34
"""Runs that start at different depths of their tiles, or tiles apart, share fewer operands in L2."""

_GFX_SECOND_LAUNCH_STEPS = 16


@functools.lru_cache(maxsize=1024)
def cheapest(
    shape: Shape, config: Config | None, schedule: str | None, workgroups: int | None
) -> tuple[Config, Plan]:
    """Fills in whichever of the three is None."""
    options = [config] if config else configs(shape)
    if shape.device.is_hip:
        tile = min(options, key=lambda each: each.tiles(shape) * each.issued(each.steps(shape)))
        units = workgroups or shape.device.units
        return tile, min(_plans(shape, tile, schedule, [units]), key=lambda plan: _longest_path(plan, units))
    pairs = [
        (tile, plan)
        for tile in options
        for plan in _plans(shape, tile, schedule, [workgroups] if workgroups else _widths(shape, tile))
    ]
    return min(pairs, key=lambda pair: _estimate(shape, *pair))


def _plans(shape: Shape, tile: Config, schedule: str | None, widths: list[int]) -> Iterator[Plan]:
    for name in [schedule] if schedule else SCHEDULES:
        for workgroups in widths:
            yield make_plan(name, tile.tiles(shape), tile.steps(shape), workgroups)


def _widths(shape: Shape, tile: Config) -> list[int]:
    """Numbers of workgroups worth planning for: one a unit, fewer partial sums, or a full card."""
    units = shape.device.units
    resident = tile.resident(shape.device, shape.loads.item_bytes)
    return [units, cdiv(units, 2), *(units * count for count in (2, 4) if count <= resident)]


def _longest_path(plan: Plan, units: int) -> int:
    """In steps."""
    steps = cdiv(plan.whole_tiles, units) * plan.steps + cdiv(plan.sharers, units) * plan.run
    return steps + (_GFX_SECOND_LAUNCH_STEPS if plan.slots else 0)


def _estimate(shape: Shape, tile: Config, plan: Plan) -> float:
    whole = _RATES.waves(shape.device, tile, shape.loads, plan.whole_tiles, plan.steps)
    visits = cdiv(plan.run, plan.steps)
    shared = _RATES.waves(shape.device, tile, shape.loads, plan.sharers, plan.run, visits)
    if visits > 1 or (plan.slots and plan.splits == 1):
        shared *= _STAGGER
    elements = shape.batch * (shape.m * shape.n + (shape.m + shape.n) * shape.k)
    adding = _SECOND_LAUNCH + plan.slots * tile.m * tile.n * _PARTIAL_ELEMENT if plan.slots else 0.0
    return smooth_max(whole + shared, elements * shape.loads.item_bytes * _RATES.memory) + adding
