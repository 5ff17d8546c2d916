import os

import pytest


def pytest_collection_modifyitems(config, items):
    if os.environ.get("GFXGATE_SLOW_TESTS") == "1":
        return
    slow = [item for item in items if item.get_closest_marker("slow")]
    items[:] = [item for item in items if not item.get_closest_marker("slow")]
    config.hook.pytest_deselected(items=slow)


@pytest.fixture(autouse=True)
def _outside_github(monkeypatch):
    """Keep commands under test from writing into the step summary of the job that runs the tests."""
    for name in [name for name in os.environ if name.startswith("GITHUB_")]:
        monkeypatch.delenv(name)
