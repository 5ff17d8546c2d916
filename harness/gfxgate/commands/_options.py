"""Option handling that several commands share."""

from gfxgate.errors import UsageError


def comma_separated(option: str, values: list[str] | None) -> tuple[str, ...]:
    """An empty list is refused: it is an unset variable in a workflow, and would switch a check off."""
    names = tuple(name for value in values or () for name in value.replace(",", " ").split())
    if values and not names:
        raise UsageError(f"{option} is empty", hint="Name at least one, or leave the option out.")
    return names
