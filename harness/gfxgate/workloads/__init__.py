"""Shapes from the files that users already have: driver command lines, logs and tables."""

from gfxgate.workloads.reading import read_workloads
from gfxgate.workloads.records import ConvWorkload, GemmWorkload, Skipped, Workload, Workloads

__all__ = ["ConvWorkload", "GemmWorkload", "Skipped", "Workload", "Workloads", "read_workloads"]
