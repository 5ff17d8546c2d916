"""Finds each case's fastest right configuration, and stores those that beat the heuristic."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import triton

from gfxgate.checking.calls import make_arguments
from gfxgate.errors import UsageError
from gfxgate.families.model import Case, Family, resolve
from gfxgate.files import write_atomically
from gfxgate.tuning.bench import Bench, Contender, Outcome
from gfxkernels import tables

LEAST_GAIN = 1.02
"""Smaller gains are within the spread between cards of one model, and would only make the table long."""


@dataclass(frozen=True)
class Search:
    key: str
    pick: str  # the heuristic's configuration
    outcomes: dict[str, Outcome]

    @property
    def times(self) -> dict[str, float]:
        return {name: outcome.micros for name, outcome in self.outcomes.items() if outcome.micros is not None}

    @property
    def best(self) -> str | None:
        return min(self.times, key=self.times.__getitem__, default=None)

    @property
    def entry(self) -> str | None:
        """What the table should hold; None leaves the case to the heuristic."""
        if self.best is None or self.pick not in self.times:
            return self.best
        return self.best if self.times[self.pick] > LEAST_GAIN * self.times[self.best] else None


@contextmanager
def heuristic_only() -> Iterator[None]:
    """Hide every tuning table from the kernels."""
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, {tables.DIRECTORY_VARIABLE: empty}):
        yield


def search(bench: Bench, family: Family, case: Case) -> Search:
    impl = family.impls["triton"]
    assert impl.candidates is not None and impl.choose is not None
    arguments = make_arguments(family, case, bench.executor.device, checked=False).call.args
    try:
        with bench.executor.session(execute=False), heuristic_only():
            configs, pick = resolve(impl.candidates)(*arguments), resolve(impl.choose)(*arguments)
    except ValueError as error:
        raise UsageError(f"cannot tune {case.id}: {error}") from None
    outcomes = bench.race(family, case, {str(config): Contender(impl, config) for config in configs})
    return Search(tables.problem_key(family.name, *arguments), str(pick), outcomes)


def read_table(path: Path) -> dict[str, str]:
    try:
        return tables.load(path)
    except ValueError as error:
        raise UsageError(str(error)) from None


def update_table(path: Path, model: str, searches: Iterable[Search]) -> int:
    """Replace the entries of the searched problems and keep the others. Returns how many there now are."""
    entries: dict[str, str | None] = {**read_table(path), **{each.key: each.entry for each in searches}}
    configs = {key: name for key, name in sorted(entries.items()) if name is not None}
    table = {
        "format": tables.FORMAT_VERSION,
        "model": model,
        "triton": triton.__version__,
        "configs": configs,
    }
    write_atomically(path, json.dumps(table, indent=1) + "\n")
    return len(configs)
