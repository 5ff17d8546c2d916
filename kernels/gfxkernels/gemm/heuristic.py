"""Choosing a tile and a plan from the shape alone."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from gfxkernels.gemm.configs import BRIEF_K, BRIEF_TILE, Config, configs, is_thin
from gfxkernels.gemm.problem import Shape
from gfxkernels.gemm.rates import RATES
from gfxkernels.gemm.schedules import DATA_PARALLEL, SCHEDULES, Plan, make_plan
from gfxkernels.launch import cdiv
from gfxkernels.tiles import Rates, for_target, smooth_max

_SECOND_LAUNCH_STEPS = 16
_SCATTERED = 10
"""Runs that begin at this many depths share nothing in L2, and further depths cost no more."""
_THIN_WORKGROUPS = 4
"""For each compute unit, below which thin tiles gain from sharing a long K."""


@functools.lru_cache(maxsize=1024)
def cheapest(
    shape: Shape, config: Config | None, schedule: str | None, workgroups: int | None
) -> tuple[Config, Plan]:
    """Fills in whichever of the three is None."""
    options = [config] if config else _promising(shape)
    if shape.device.is_hip and workgroups:
        shape = shape.on(replace(shape.device, units=workgroups))
    if is_thin(options[0]):
        tile, units = options[0], workgroups or _THIN_WORKGROUPS * shape.device.units
        return tile, min(_plans(shape, tile, schedule, [units]), key=lambda plan: _longest_path(plan, units))
    pairs = [
        (tile, plan)
        for tile in options
        for plan in _plans(shape, tile, schedule, [workgroups] if workgroups else _widths(shape, tile))
    ]
    rates = for_target(RATES, shape.device)
    return min(pairs, key=lambda pair: _estimate(rates, shape, *pair))


def _promising(shape: Shape) -> list[Config]:
    """On NVIDIA some kinds of tile win wherever they apply, in ways that the rates do not describe."""
    options = configs(shape)
    if shape.k <= BRIEF_K and BRIEF_TILE.tiles(shape) >= 2 * shape.device.units and BRIEF_TILE in options:
        return [tile for tile in options if replace(tile, staged=False) == BRIEF_TILE]
    thin, doubles = list(filter(is_thin, options)), [tile for tile in options if tile.double]
    return thin or doubles or [tile for tile in options if tile.staged and shape.has_conflicts] or options


def _plans(shape: Shape, tile: Config, schedule: str | None, widths: list[int]) -> Iterator[Plan]:
    for name in [schedule] if schedule else SCHEDULES:
        for workgroups in widths:
            plan = make_plan(name, tile.tiles(shape), tile.steps(shape), workgroups)
            # Runs of under half a tile do better as split-K, where they line up.
            useful = plan.slots and (plan.splits > 1 or 2 * plan.run > plan.steps)
            if schedule or name == DATA_PARALLEL or useful:
                yield plan


def _widths(shape: Shape, tile: Config) -> list[int]:
    """Numbers of workgroups worth planning for: one a unit, fewer partial sums, or a full card."""
    units = shape.device.units
    resident = tile.resident(shape.device, shape.loads.item_bytes)
    return [units, cdiv(units, 2), *(units * count for count in (2, 4) if count <= resident)]


def _longest_path(plan: Plan, units: int) -> int:
    """In steps."""
    steps = cdiv(plan.whole_tiles, units) * plan.steps + cdiv(plan.sharers, units) * plan.run
    return steps + _SECOND_LAUNCH_STEPS * (plan.slots > 0)


def _estimate(rates: Rates, shape: Shape, tile: Config, plan: Plan) -> float:
    shape = shape.staged if tile.staged and shape.staged else shape
    device, loads = shape.device, replace(shape.loads, double=tile.double)
    staggered = plan.slots > 0 and plan.splits == 1
    apart = staggered * rates.inside_tile * max(1 - plan.run / plan.steps, 0)
    shared = rates.waves(device, tile, loads, plan.sharers, plan.run, cdiv(plan.run, plan.steps), apart)
    shared *= 1 + staggered * rates.stagger * min(plan.depths, _SCATTERED) ** 2
    waves = rates.waves(device, tile, loads, plan.whole_tiles, plan.steps) + shared
    elements = shape.batch * (shape.m * shape.n + (shape.m + shape.n) * shape.k)
    partials = (plan.sharers + staggered * plan.shared_tiles) * tile.m * tile.n
    adding = rates.second_launch + partials * rates.partial if plan.slots else 0.0
    copying = rates.copying(shape.copied, loads.item_bytes)
    return smooth_max(waves, elements * loads.item_bytes * rates.memory) + adding + copying
