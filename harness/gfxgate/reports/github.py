"""The verdict for GitHub Actions: a step summary, and annotations as workflow commands."""

import os
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from gfxgate.errors import UsageError
from gfxgate.gating.verdict import Outcome, Verdict
from gfxgate.reports import outline
from gfxgate.reports.summary import markdown

_PER_SEVERITY = 10  # GitHub drops any more from one step


def publish_to_github(verdict: Verdict) -> None:
    """Print the annotations, and add to the step summary if there is one."""
    for command in annotations(verdict):
        print(command.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(markdown(verdict))
        except OSError as error:
            raise UsageError(f"cannot write the step summary {path}: {error.strerror}") from error


def annotations(verdict: Verdict) -> Iterator[str]:
    sections = outline.sections(verdict, _PER_SEVERITY)
    whole_run = [
        outline.Item(reason.code, (outline.one_line(reason.message), outline.one_line(reason.hint)))
        for reason in verdict.reasons
        if not reason.rows
    ]
    rows = [
        item for section in sections if section.outcome and section.outcome.blocks for item in section.items
    ]
    waived = [item for section in sections if section.outcome is Outcome.WAIVED for item in section.items]
    moved = [item for section in outline.preface(verdict, _PER_SEVERITY) for item in section.items]
    for severity, items in (("error", whole_run + rows), ("warning", waived), ("notice", moved)):
        for item in islice(items, _PER_SEVERITY):
            message = "\n".join(filter(None, item.lines)) or item.title
            yield f"::{severity} title={_property(item.title)}::{_data(message)}"


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
