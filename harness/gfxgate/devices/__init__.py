"""The cards of this machine: AMD's through hip-python, NVIDIA's through `torch.cuda`."""

from gfxgate.devices.discovery import discover, gfx_override, survey
from gfxgate.devices.records import Card, Survey

__all__ = ["Card", "Survey", "discover", "gfx_override", "survey"]
