"""Whether what a change gained on its own branch is also gained on the release branch."""

from collections.abc import Iterator, Sequence

from gfxgate.gating.speed import describe
from gfxgate.gating.verdict import GAINS, Change, Row

_CARRIED, _IN_PART, _LOST, _UNKNOWN = "carried over", "carried over in part", "lost", "not measured"
_WORST_FIRST = (_LOST, _UNKNOWN, _IN_PART, _CARRIED)


def describe_gains(source: Sequence[Row], release: Sequence[Row]) -> Iterator[str]:
    """A count, and then a line for each gain of the source branch."""
    backported = {row.id: row for row in release}
    gains = [(row.id, row.change) for row in source if row.reason in GAINS and row.change]
    if not gains:
        compared = sum(row.change is not None for row in source)
        yield f"The source branch shows no gain to carry over, in the {compared} cases that it could compare."
        return
    fates = {key: _fate(change, backported.get(key)) for key, change in gains}
    yield f"Gains of the source branch: {list(fates.values()).count(_CARRIED)} of {len(gains)} carried over."
    for key, change in sorted(gains, key=lambda gain: _WORST_FIRST.index(fates[gain[0]])):
        here = backported[key].change if key in backported else None
        figures = f"source: {describe(change)}" + (f"; release: {describe(here)}" if here else "")
        yield f"Gain {fates[key]}: {key} ({figures})"


def _fate(gain: Change, row: Row | None) -> str:
    if row is None or row.change is None:
        return _UNKNOWN
    if row.reason not in GAINS:
        return _LOST
    return _CARRIED if row.change.amount <= gain.amount / 2 else _IN_PART
