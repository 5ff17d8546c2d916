import importlib.util
import subprocess
import sys

import pytest

from support.repositories import PROJECT


@pytest.fixture
def gpu_torch():
    spec = importlib.util.spec_from_file_location("gpu_torch", PROJECT / "scripts" / "gpu_torch.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_rocm_environment_stops_before_installing_when_there_is_no_card(gpu_torch, tmp_path, capsys):
    gpu_torch.DEVICE_FILES["amd"] = gpu_torch.WSL_DEVICE_FILE = str(tmp_path / "kfd")
    assert gpu_torch.main("amd") == 3
    assert "never falls back to the emulator" in capsys.readouterr().err


@pytest.mark.parametrize(("hip", "found"), [("'7.1'", True), ("None", False)])
def test_only_a_rocm_build_counts_as_the_runners_pytorch(gpu_torch, tmp_path, monkeypatch, hip, found):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch" / "__init__.py").write_text(f"class version:\n    hip = {hip}\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert gpu_torch.torch_folder(sys.executable, "amd") == (str(tmp_path) if found else "")


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("main", "gfxgate run --on emulator"),
        ("rocm", "gfxgate run --on amd --require ck"),
        ("cuda", "gfxgate run --on nvidia"),
        ("test", "pytest tests"),
        ("lint", "mypy"),
    ],
)
def test_each_tox_environment_has_its_command(name, command, tmp_path):
    """tox calls an environment with no command a success."""
    query = ["config", "--workdir", tmp_path, "-e", name, "-k", "commands", "pass_env"]
    shown = subprocess.check_output([sys.executable, "-m", "tox", *query], cwd=PROJECT, text=True)
    assert command in shown
    assert "HIP_VISIBLE_DEVICES" in shown


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from gfxgate.cli import build_app; build_app();"
        "print(sorted({'torch', 'triton', 'numpy', 'jinja2', 'hypothesis', 'pytest'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
