"""What `gfxgate tune` and `gfxgate peers` print."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track
from rich.table import Column, Table
from rich.text import Text

from gfxgate.tuning.bench import Outcome
from gfxgate.tuning.comparison import OURS, Comparison
from gfxgate.tuning.search import Search

Item = TypeVar("Item")

_PIPE_WIDTH = 200


def with_progress(items: Sequence[Item], label: str) -> Iterable[Item]:
    errors = Console(stderr=True)
    return track(items, label, console=errors, transient=True, disable=not errors.is_terminal)


def print_searches(searches: Mapping[str, Search]) -> None:
    rows = []
    for name, found in searches.items():
        pick, best = found.times.get(found.pick), found.times.get(found.best or "")
        gain = _ratio(pick / best if pick and best else None)
        rows.append([name, found.pick, _micros(pick), found.best or "-", _micros(best), gain])
    _print_table(["case", "heuristic", ">us", "best", ">us", ">gain"], rows)
    _print_problems({name: found.outcomes for name, found in searches.items()})


def print_comparisons(comparisons: Sequence[Comparison], peers: Sequence[str]) -> None:
    rows = []
    for each in comparisons:
        ours, share = each.outcomes[OURS], each.against(each.floor_micros)
        row = [each.name, _micros(ours.micros), f"{share:.0%}" if share else "-"]
        for peer in peers:
            theirs = each.outcomes[peer].micros
            row += [_micros(theirs), _ratio(each.against(theirs))]
        rows.append([*row, ours.path])
    pairs = [title for peer in peers for title in (f">{peer} us", ">speed-up")]
    _print_table(["case", ">ours us", ">of roofline", *pairs, "our path"], rows)
    _print_problems({each.name: each.outcomes for each in comparisons})


def _micros(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def _ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}x"


def _print_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A title that begins with > is that of a right-aligned column."""
    columns = (
        Column(title.lstrip(">"), justify="right" if title[0] == ">" else "left", overflow="fold")
        for title in titles
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    (console if console.is_terminal else Console(width=_PIPE_WIDTH)).print(table)


def _print_problems(outcomes: Mapping[str, Mapping[str, Outcome]]) -> None:
    for case, contenders in outcomes.items():
        for name, outcome in contenders.items():
            if outcome.problem:
                print(f"{case}: {name} {'is wrong' if outcome.wrong else 'was not timed'}: {outcome.problem}")
