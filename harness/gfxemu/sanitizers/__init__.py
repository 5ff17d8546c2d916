"""Checks for the faults that running waves in lockstep would otherwise hide."""
