"""Reading result files: our own, pytest-benchmark's, Google Benchmark's and JUnit's."""

from gfxgate.importers.reading import read_results

__all__ = ["read_results"]
