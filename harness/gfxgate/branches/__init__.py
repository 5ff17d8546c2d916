"""Comparing commits, branches and Python environments, away from the user's working tree."""
