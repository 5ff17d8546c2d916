"""Draws cases from a family's Hypothesis strategy."""

import copy

import hypothesis
from hypothesis.strategies import SearchStrategy

from gfxgate.families.model import Case


def draw_cases(strategy: SearchStrategy[Case], count: int, seed: int) -> list[Case]:
    """At most `count`, the same for the same count and seed. They run in workers, so nothing is shrunk."""
    cases: list[Case] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def keep(drawn: Case) -> None:
        case = copy.copy(drawn)
        case.name = f"fuzz-{seed}-{len(cases)}"
        cases.append(case)

    keep()
    return cases
