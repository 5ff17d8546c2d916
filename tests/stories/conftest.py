"""A repository with copies of the built-in kernels and suites, cut down to a case or two of each family."""

import shutil

import pytest

from support.repositories import PROJECT, Repository

POLICY = """\
[tool.gfxgate]
targets = ["gfx942", "gfx1100"]
"""
FEW_CASES = """
from dataclasses import replace

KEPT = {
    "permute": ["021-aligned-to-bf16-fp16"],
    "gemm": ["stream-k-reuse-fp16"],
    "atomic": ["cost-unique-fp32"],
    "conv": ["cost-1x1-fp16"],
}
FAMILIES = tuple(
    replace(family, cases=[case for case in family.cases if case.id in KEPT[family.name]]).using(
        triton=family.impls["triton"]
    )
    for family in FAMILIES
)
"""


@pytest.fixture(scope="session")
def accepted(tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("stories"), sources=["kernels", "suites"])
    for name in repository.sources:
        shutil.copytree(PROJECT / name, repository.path / name, ignore=shutil.ignore_patterns("__pycache__"))
    repository.append("suites/gfxsuites/__init__.py", FEW_CASES)
    repository.write("pyproject.toml", POLICY)
    repository.commit("Add the kernels")
    repository.record_baselines()
    return repository


@pytest.fixture
def clone(accepted, tmp_path):
    """On a new branch `change`, which starts at `main`."""
    repository = accepted.copy(tmp_path)
    repository.git("switch", "--quiet", "-c", "change")
    return repository
