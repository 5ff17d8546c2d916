import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import SimpleNamespace

import pytest

from gfxgate.branches.launcher import hooked_folders, search_path


@pytest.fixture
def finds(tmp_path):
    """Lay out `files`, and say which of them an import of `name` finds."""

    def find(name, inherited, files):
        for file in files:
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).touch()
        origin, checkout, links = (tmp_path / folder for folder in ("origin", "checkout", "links"))
        path = search_path([str(tmp_path / entry) for entry in inherited], origin, checkout, checkout, links)
        spec = PathFinder.find_spec(name, path)
        return spec and str(Path(spec.origin).relative_to(tmp_path))

    return find


@pytest.mark.parametrize("installed", ["origin/kernels", "site-packages", "origin/.venv/site-packages"])
def test_the_checkouts_kernels_outrank_an_editable_install_and_a_wheel(finds, installed):
    files = [f"{place}/gfxkernels/__init__.py" for place in ("checkout/kernels", "links/built-in", installed)]
    assert finds("gfxkernels", [installed], files) == files[0]


def test_both_sides_use_the_callers_harness(finds):
    files = [
        f"{place}/gfxgate/__init__.py" for place in ("links/harness", "checkout/harness", "origin/harness")
    ]
    assert finds("gfxgate", ["origin/harness"], files) == files[0]


def test_any_editable_folder_is_moved_to_the_checkout(finds):
    files = ["checkout/python/ops.py", "origin/python/ops.py", "origin/python/newer.py"]
    assert finds("ops", ["origin/python"], files) == files[0]
    assert finds("newer", ["origin/python"], files) is None


def test_libraries_inside_the_working_tree_stay(finds):
    files = ["origin/other/triton/__init__.py", "origin/other/triton-3.6.0.dist-info/METADATA"]
    assert finds("triton", ["origin/other"], files) == files[0]


def test_a_users_kernels_folder_hides_no_library(finds):
    assert finds("copy", ["lib"], ["checkout/kernels/copy.py", "lib/copy.py"]) == "lib/copy.py"


def test_packages_behind_an_import_hook_are_found(tmp_path, monkeypatch):
    mapping = {"ops": str(tmp_path / "origin/python/ops"), "other": str(tmp_path / "elsewhere/other")}
    monkeypatch.setitem(sys.modules, "__editable___ops_finder", SimpleNamespace(MAPPING=mapping))
    assert hooked_folders(tmp_path / "origin") == [str(tmp_path / "origin/python")]
