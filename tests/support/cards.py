"""A record of a card that is not there."""

from gfxgate.devices import Card


def card(arch, vendor="amd"):
    return Card(
        vendor=vendor,
        index=0,
        arch=arch,
        model="Test Card",
        compute_units=8,
        memory_bytes=2**36,
        runtime_version="1",
    )
