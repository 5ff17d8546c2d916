import pytest

from gfxgate.workloads import read_workloads


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read that."""

    def save_and_read(content):
        path = tmp_path / "workload.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_workloads(path)

    return save_and_read


@pytest.fixture
def only_case(read):
    def read_case(content):
        workloads = read(content)
        assert workloads.skipped == ()
        (case,) = workloads.cases
        return case

    return read_case


@pytest.fixture
def only_reason(read):
    def read_reason(content):
        workloads = read(content)
        assert workloads.cases == ()
        (skipped,) = workloads.skipped
        return skipped.reason

    return read_reason
