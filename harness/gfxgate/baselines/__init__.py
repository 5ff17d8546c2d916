"""What was accepted as right and fast enough."""

from gfxgate.baselines.records import Acceptance, Baseline, BaselineChange, Baselines, Entry, Place

__all__ = ["Acceptance", "Baseline", "BaselineChange", "Baselines", "Entry", "Place"]
