"""Measuring device time on a card."""
