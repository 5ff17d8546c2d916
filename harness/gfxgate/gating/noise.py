"""How far the timing of unchanged code can stray.

The process is the unit of repetition: samples of one process share its clocks, addresses and neighbours,
so they say little about the next. Sizes here are natural logarithms of ratios; 0.01 is about 1%.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

FALSE_ALARMS = 0.02  # the chance allowed that noise alone fails a whole run

_FLOOR = 0.0005  # no timer repeats better between processes
_PRIOR_WEIGHT = 4  # what the other cases tell about one case counts as this many processes of its own
_USUAL_RATIO = 0.3  # deviation between processes over spread within one, where nothing shows better
_USUAL_SPREAD = 0.05  # that of a host clock, for a file that gives one number a benchmark
_USUAL_WOBBLE = 1.35  # the factor by which the spread of undisturbed processes differs
_OUTVOTING = 3  # with this many processes, one odd one does not move the median
_ROUGH = 0.01  # below this a timer counts as quiet
_Z_95 = 1.96


class Sample(NamedTuple):
    """One side of a comparison."""

    medians: Sequence[float]  # one for each process
    spread: float | None  # the usual interquartile range within a process, over its median


class Noise(NamedTuple):
    """Of the difference between the two sides."""

    interval: float  # half the width of its 95% interval
    bound: float  # what noise alone is not expected to pass in any case of the run


class _Scatter(NamedTuple):
    squares: float  # the sum of squared deviations between processes
    freedom: int

    @property
    def typical(self) -> float:
        """The deviation, scaled so that its median over many cases is not too small (Wilson-Hilferty)."""
        return math.sqrt(self.squares / self.freedom / (1 - 2 / (9 * self.freedom)) ** 3)


def estimate_noise(pairs: Sequence[tuple[Sample, Sample]], comparisons: int) -> list[Noise]:
    """The noise of each (baseline, candidate) of one timer and device; the run has `comparisons` in all.

    A few processes say little about a case's deviation, so it is drawn towards what the other cases lead
    one to expect.
    """
    scatters = [_scatter(before.medians, after.medians) for before, after in pairs]
    expected = _expectations([before for before, _ in pairs], scatters)
    # Timings have heavier tails than a normal distribution, so this is a Laplace distribution's quantile.
    reach = math.log(comparisons / (2 * FALSE_ALARMS)) / math.sqrt(2)
    noises = []
    for (before, after), scatter, prior in zip(pairs, scatters, expected, strict=True):
        variance = (scatter.squares + _PRIOR_WEIGHT * prior**2) / (scatter.freedom + _PRIOR_WEIGHT)
        deviation = max(math.sqrt(variance), _FLOOR)
        error = deviation * math.sqrt(_share(before) + _share(after) * _agitation(before, after) ** 2)
        noises.append(Noise(_Z_95 * error, reach * _caution(deviation, scatter.freedom) * error))
    return noises


def _scatter(before: Sequence[float], after: Sequence[float]) -> _Scatter:
    """Of three or more candidate processes the oddest is left out: it is why the case was run again."""
    old, new = [math.log(time) for time in before], [math.log(time) for time in after]
    if len(new) >= _OUTVOTING:
        middle = statistics.median(new)
        new.remove(max(new, key=lambda value: abs(value - middle)))
    return _Scatter(_squares(old) + _squares(new), len(old) + len(new) - 2)


def _squares(values: Sequence[float]) -> float:
    mean = sum(values) / len(values)
    return sum((value - mean) ** 2 for value in values)


def _expectations(baselines: Sequence[Sample], scatters: Sequence[_Scatter]) -> list[float]:
    """Each case's deviation as the whole run predicts it: cases that jitter within a process stray more."""
    spreads = [_spread(sample) for sample in baselines]
    ratios = [each.typical / spread for each, spread in zip(scatters, spreads, strict=True) if each.freedom]
    ratio = statistics.median(ratios) if ratios else _USUAL_RATIO
    return [ratio * spread for spread in spreads]


def _spread(sample: Sample) -> float:
    return _USUAL_SPREAD if sample.spread is None else max(sample.spread, 2 * _FLOOR)


def _agitation(before: Sample, after: Sample) -> float:
    """A candidate that jitters more than its baseline did was probably disturbed, and is trusted less.

    With enough processes there is no need to guess: their own scatter shows it.
    """
    if before.spread is None or after.spread is None or len(after.medians) >= _OUTVOTING:
        return 1
    return max(1, (after.spread + _ROUGH) / (before.spread + _ROUGH) / _USUAL_WOBBLE) ** 2


def _caution(deviation: float, freedom: int) -> float:
    """The factor that widens the bound where a deviation tells least about the worst case.

    That is with few processes, and with a timer that strays by whole per cents: such a timer feels the
    host, whose stalls have no limit. The weights were chosen with benchmarks/noise.py.
    """
    roughness = 1 / (1 + (_ROUGH / deviation) ** 3)  # from 0 to 1
    ignorance = 1 / (1 + freedom) ** 2  # 1 with one process a side, 0.04 with five and one
    return 1 + 0.7 * roughness + (0.9 + 2.6 * roughness) * ignorance


def _share(sample: Sample) -> float:
    """The variance of the median of the processes, in units of that of one."""
    count = len(sample.medians)
    return 1 / count if count <= 2 else 1.4 / count
