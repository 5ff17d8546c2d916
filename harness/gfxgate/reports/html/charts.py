"""The geometry of the page's three pictures. Positions are percentages unless they say otherwise."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from gfxgate.gating import Change
from gfxgate.results import Mismatch

_LINEAR_UP_TO = 0.04
_TICKS = (0, 0.05, -0.05, 1, -0.5, 0.2, -0.2, 10, -0.9)  # the earlier wins where two would collide
_TICK_GAP = 11
_MARGIN = 5
_PICTURE_ROWS, _PICTURE_COLUMNS = 32, 64


@dataclass(frozen=True)
class Axis:
    """The scale of changes: linear near zero and logarithmic beyond, so that 3% shows beside 300%."""

    low: float
    high: float

    @classmethod
    def around(cls, changes: Sequence[Change]) -> Self:
        shares = [-0.06, 0.06, *(end for change in changes for end in (change.low, change.high))]
        return cls(_squeeze(min(shares)), _squeeze(max(shares)))

    def position(self, share: float) -> float:
        along = min(max((_squeeze(share) - self.low) / (self.high - self.low), 0), 1)
        return round(_MARGIN + along * (100 - 2 * _MARGIN), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        ticks: list[tuple[float, str]] = []
        for share in _TICKS:
            at = self.position(share)
            if self.low <= _squeeze(share) <= self.high and all(abs(at - x) > _TICK_GAP for x, _ in ticks):
                ticks.append((at, f"{share:+.0%}" if share else "0"))
        return ticks


def _squeeze(share: float) -> float:
    return math.asinh(math.log1p(min(max(share, -0.99), 100)) / _LINEAR_UP_TO)


class ErrorMap(NamedTuple):
    """A wrong output as SVG paths, in units of one cell."""

    width: int
    height: int
    rows: int  # elements down and across
    columns: int
    shades: list[tuple[float, str]]  # opacity and path
    worst: tuple[float, float]


def error_map(mismatch: Mismatch) -> ErrorMap | None:
    picture = [line[:_PICTURE_COLUMNS] for line in mismatch.picture[:_PICTURE_ROWS]]
    if not any(picture) or min(mismatch.shape, default=1) < 1:
        return None
    paths: dict[int, str] = defaultdict(str)
    for y, line in enumerate(picture):
        for run in re.finditer(r"([1-9])\1*", line):
            paths[int(run[1])] += f"M{run.start()} {y}h{len(run[0])}v1h-{len(run[0])}z"
    *leading, columns = mismatch.shape or (1,)
    row = 0
    for size, index in zip(leading, mismatch.index, strict=False):
        row = row * size + index
    rows, column = math.prod(leading), mismatch.index[-1] if mismatch.index else 0
    return ErrorMap(
        width=max(map(len, picture)),
        height=len(picture),
        rows=rows,
        columns=columns,
        shades=[(round(0.28 + 0.08 * level, 2), path) for level, path in sorted(paths.items())],
        worst=(round(100 * (column + 0.5) / columns, 1), round(100 * (row + 0.5) / rows, 1)),
    )


def trend(values: Sequence[float]) -> list[tuple[int, int]]:
    """Points from left to right. The height spans at least 20%, so that noise does not look like a cliff."""
    low, high = min(values), max(values)
    middle, span = (low + high) / 2, max(high - low, 0.2 * high) or 1
    step = 96 / max(len(values) - 1, 1)
    return [(round(2 + step * i), round(50 - 76 * (value - middle) / span)) for i, value in enumerate(values)]
