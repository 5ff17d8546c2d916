"""Feeds device times to pytest-benchmark, which otherwise would time the host."""

from collections.abc import Sequence
from typing import Any


class DeviceClock:
    """A timer for `pytest.mark.benchmark` that shows what it is set to."""

    def __init__(self) -> None:
        self.__name__ = "device"
        self._seconds = 0.0

    def __call__(self) -> float:
        return self._seconds

    def __repr__(self) -> str:
        return "device events around graph replays"

    def replay(self, benchmark: Any, microseconds: Sequence[float]) -> None:
        """One round for each sample: the clock is reset before the round and set during it."""
        samples = iter(microseconds)

        def reset() -> None:
            self._seconds = 0.0

        def advance() -> None:
            self._seconds = next(samples, 0.0) / 1e6

        benchmark.pedantic(advance, setup=reset, rounds=len(microseconds), iterations=1)
