"""Decides where each target runs: on a local card, or in the emulator."""

from collections.abc import Sequence

from gfxgate import devices
from gfxgate.errors import MissingError, UsageError
from gfxgate.running.jobs import Site
from gfxgate.running.where import Where
from gfxgate.targets import DEFAULT_TARGETS, find_target


def find_sites(named: Sequence[str], defaults: Sequence[str], where: Where) -> list[Site]:
    """With no targets named: the local cards if `where` demands a card, else `defaults`."""
    cards = [] if where is Where.EMULATOR else devices.discover()
    kind = {Where.AMD: "AMD card", Where.NVIDIA: "NVIDIA card"}.get(where, "card")
    if where in (Where.AMD, Where.NVIDIA):
        cards = [card for card in cards if card.vendor == where]
    if where not in (Where.AUTO, Where.EMULATOR):
        defaults = [card.arch for card in cards]
        if not cards:
            raise _no_card(f"no {kind} was found, and --on {where} never falls back to the emulator")

    sites = []
    for name in dict.fromkeys(named or defaults or DEFAULT_TARGETS):
        target = find_target(name)
        if card := next((card for card in cards if card.arch == name), None):
            sites.append(Site(name, card))
        elif target.emulated and where in (Where.AUTO, Where.EMULATOR):
            sites.append(Site(name))
        elif where is Where.EMULATOR or (where is Where.AUTO and name.startswith("gfx")):
            raise UsageError(
                f"{name} is not a target that the emulator knows, and no such card is in use",
                hint=f"The emulator knows {', '.join(DEFAULT_TARGETS)}.",
            )
        else:
            raise _no_card(f"no {name} {kind} was found")
    return sites


def _no_card(message: str) -> MissingError:
    survey = devices.survey()
    found = ", ".join(f"{card.model} ({card.arch})" for card in survey.usable)
    why = f"This machine has: {found}." if found else survey.reason
    return MissingError(message, hint=f"{why}\n`gfxgate doctor` shows what was found and what is missing.")
