"""Running one case and deciding whether its numbers are right."""
