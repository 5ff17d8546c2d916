"""Reaches every configuration of a `@triton.autotune` kernel, where Triton would keep the winner alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

from triton.runtime.autotuner import Autotuner


@dataclass(frozen=True)
class Pin:
    """One configuration for each autotuned kernel of a call."""

    configs: dict[Autotuner, Any]

    def __str__(self) -> str:
        return "; ".join(
            ",".join(f"{name}={value}" for name, value in _settings(config).items())
            for config in self.configs.values()
        )


def _settings(config: Any) -> dict[str, Any]:
    return {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}


@dataclass
class Tunings:
    """What the autotuners of one call could have chosen, and what they did choose."""

    offered: dict[Autotuner, list[Any]] = field(default_factory=dict)

    def winners(self) -> Pin:
        return Pin({tuner: tuner.best_config for tuner in self.offered})

    def others(self) -> list[Pin]:
        """The winners with one kernel's configuration changed, for every such change."""
        winners = self.winners().configs
        return [
            Pin({**winners, tuner: config})
            for tuner, configs in self.offered.items()
            for config in configs
            if config is not winners[tuner]
        ]


@contextmanager
def watching() -> Iterator[Tunings]:
    """Make each autotuner tune afresh, as on a first call, and note its choices."""
    tunings = Tunings()
    run, prune = Autotuner.run, Autotuner.prune_configs

    def run_afresh(tuner: Autotuner, *args: Any, **kwargs: Any) -> Any:
        if tuner not in tunings.offered:
            tuner.cache.clear()
        return run(tuner, *args, **kwargs)

    def prune_and_note(tuner: Autotuner, kwargs: dict[str, Any]) -> Any:
        tunings.offered[tuner] = list(prune(tuner, kwargs))
        return tunings.offered[tuner]

    with patch.object(Autotuner, "run", run_afresh), patch.object(Autotuner, "prune_configs", prune_and_note):
        yield tunings


@contextmanager
def pinned(pin: Pin) -> Iterator[None]:
    """An autotuner that has a single configuration launches it without tuning."""
    saved = {tuner: tuner.configs for tuner in pin.configs}
    try:
        for tuner, config in pin.configs.items():
            tuner.configs = [config]
        yield
    finally:
        for tuner, configs in saved.items():
            tuner.configs = configs
