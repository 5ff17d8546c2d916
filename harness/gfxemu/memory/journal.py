"""A record of what a launch wrote to global memory, with which it can be taken back and compared."""

import numpy as np

from gfxemu.memory.views import Region
from gfxemu.waves import Value


class Journal:
    """Addresses with the items that they held."""

    def __init__(self) -> None:
        self.entries: list[tuple[Region, Value, Value]] = []

    def note(self, region: Region, addresses: Value, width: int) -> None:
        """Remember what these addresses hold now."""
        self.entries.append((region, addresses, region.read(addresses, width)))

    def restore(self) -> None:
        """Put back what was noted; where an address was noted twice, the earlier."""
        for region, addresses, items in reversed(self.entries):
            region.write(addresses, items)

    def current(self) -> "Journal":
        """The same addresses with what they hold now."""
        now = Journal()
        for region, addresses, items in self.entries:
            now.note(region, addresses, items.itemsize)
        return now

    def holds(self) -> bool:
        """Whether memory is as noted, bit for bit."""
        return all(
            np.array_equal(items.view(np.uint8), region.read(addresses, items.itemsize).view(np.uint8))
            for region, addresses, items in self.entries
        )
