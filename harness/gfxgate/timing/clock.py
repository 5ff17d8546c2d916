"""The clock that a card really runs at. A steadily throttled card shows no other sign in its samples."""

from collections.abc import Sequence
from functools import partial
from statistics import median

import torch

from gfxgate.timing.graphs import Replay, capture

_CYCLES = 1_000_000


def capture_spin() -> Replay:
    """A kernel that waits for a fixed number of cycles, to be timed among the cases."""
    return capture([partial(torch.cuda._sleep, _CYCLES)])


def megahertz(spins: Sequence[float]) -> int:
    return round(_CYCLES / median(spins))
