"""The real hip-python against the stand-in runtime. PyTorch is a stub that says what it was built for."""

import ctypes.util

import pytest

from gfxgate import devices

_TORCH = """
from types import SimpleNamespace as Record
from torch import version
card = Record(name="Model", major=9, minor=0, gcnArchName="gfx90a:xnack-", multi_processor_count=132,
              total_memory=2**30, uuid="ab-cd")
cuda = Record(device_count=lambda: 1, get_device_properties=lambda index: card)
"""


@pytest.fixture(autouse=True)
def torch_for(tmp_path, monkeypatch):
    """The search runs in a child process, which finds these modules first."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text(_TORCH)

    def install(hip=None, cuda=None):
        (tmp_path / "torch/version.py").write_text(f"cuda: str = {cuda!r}\nhip: str = {hip!r}\n")

    install()
    return install


@pytest.fixture
def no_hip_python(tmp_path):
    (tmp_path / "hip.py").write_text("raise ImportError('no module named hip')")


def test_mixed_cards(mixed_cards, torch_for):
    torch_for(hip="7.1.0")
    first, second = devices.discover()
    assert (first.index, first.arch, first.features) == (0, "gfx942", ("sramecc+", "xnack-"))
    assert (first.full_arch, first.model, first.compute_units) == (
        "gfx942:sramecc+:xnack-",
        "Instinct MI300X",
        304,
    )
    assert (second.index, second.full_arch, second.compute_units) == (1, "gfx1100", 96)
    assert (first.id, second.id) == ("amd-0000-01-00.0", "amd-0000-02-00.0")
    assert first.runtime_version == first.driver_version
    assert 6 <= int(first.runtime_version.split(".")[0]) < 20
    assert devices.survey().reason == ""


def test_indices_are_those_of_the_visible_cards(mixed_cards, monkeypatch):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    found = devices.survey()
    assert [(card.index, card.arch) for card in found.cards] == [(0, "gfx1100")]
    assert found.visibility == {"HIP_VISIBLE_DEVICES": "1"}


def test_a_card_that_pytorch_cannot_drive_is_seen_but_not_offered(mixed_cards):
    assert devices.discover() == []
    assert len(devices.survey().cards) == 2
    assert "PyTorch is not built for a GPU" in devices.survey().reason


def test_no_device(mixed_cards, monkeypatch):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "")
    assert devices.survey().cards == ()
    assert "sees no AMD card" in devices.survey().reason
    assert "HIP_VISIBLE_DEVICES=''" in devices.survey().reason


@pytest.mark.skipif(ctypes.util.find_library("amdhip64") is not None, reason="this machine has the library")
def test_no_library(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    assert devices.survey().cards == ()
    assert "cannot load the HIP runtime" in devices.survey().reason


def test_a_driver_that_kills_its_caller_gives_a_reason(mixed_cards, monkeypatch):
    monkeypatch.setenv("SICK_DRIVER", "1")
    assert devices.discover() == []
    assert "crashed (status 9)" in devices.survey().reason


def test_rocm_pytorch_stands_in_for_hip_python(no_hip_python, torch_for):
    torch_for(hip="7.1.0")
    (card,) = devices.discover()
    assert (card.vendor, card.arch, card.features, card.runtime_version) == (
        "amd",
        "gfx90a",
        ("xnack-",),
        "7.1.0",
    )


def test_nvidia(no_hip_python, torch_for):
    torch_for(cuda="13.0")
    (card,) = devices.discover()
    assert (card.arch, card.compute_units, card.id) == ("sm_90", 132, "nvidia-ab-cd")


def test_the_override_is_noticed(monkeypatch):
    assert devices.gfx_override() is None
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "11.0.0")
    assert devices.gfx_override() == "11.0.0"
