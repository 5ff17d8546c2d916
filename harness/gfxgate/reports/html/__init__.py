"""The verdict as one HTML page that needs no other file and no network."""

from gfxgate.reports.html.history import History, read_history
from gfxgate.reports.html.page import render_page

__all__ = ["History", "read_history", "render_page"]
