"""A verdict for people and for other tools."""

from gfxgate.reports.github import publish_to_github
from gfxgate.reports.saving import write_reports
from gfxgate.reports.summary import markdown
from gfxgate.reports.terminal import print_verdict

__all__ = ["markdown", "print_verdict", "publish_to_github", "write_reports"]
