"""Our kernel beside its peers and the roofline."""

from collections.abc import Sequence
from dataclasses import dataclass

from gfxgate.checking.calls import make_arguments
from gfxgate.families.model import Case, Family
from gfxgate.tuning.bench import Bench, Contender, Outcome
from gfxgate.tuning.cases import case_name
from gfxgate.tuning.roofline import Roofline

OURS = "triton"


@dataclass(frozen=True)
class Comparison:
    name: str
    floor_micros: float
    outcomes: dict[str, Outcome]

    def against(self, micros: float | None) -> float | None:
        """How many times as fast as `micros` ours is."""
        ours = self.outcomes[OURS].micros
        return micros / ours if micros and ours else None


def compare(bench: Bench, roofline: Roofline, family: Family, case: Case, peers: Sequence[str]) -> Comparison:
    outcomes = bench.race(family, case, {name: Contender(family.impls[name]) for name in (OURS, *peers)})
    moved = make_arguments(family, case, bench.executor.device, checked=False).bytes
    floor = roofline.floor(case.dtype, family.flops(case) if family.flops else 0, moved)
    return Comparison(case_name(family, case), floor, outcomes)
