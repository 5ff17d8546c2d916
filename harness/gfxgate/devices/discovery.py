"""Looks for cards from a child process.

A GPU runtime does not survive a fork, hip-python may load another copy of it than PyTorch's, and a sick
driver can hang or crash its caller. None of that should reach the process that gives the verdict.
"""

import functools
import os
import subprocess
import sys

import msgspec

from gfxgate.devices.records import Card, Survey

_VISIBILITY = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
_STEERING = (*_VISIBILITY, _OVERRIDE, "ROCM_PATH", "ROCM_HOME", "LD_LIBRARY_PATH", "PYTHONPATH")
_PATIENCE_SECONDS = 180


def discover() -> list[Card]:
    """The cards that kernels can run on. If there are none, `survey().reason` says why."""
    return survey().usable


def survey() -> Survey:
    """Every card that is visible, usable or not. Never raises."""
    return _survey(tuple((name, os.environ[name]) for name in _STEERING if name in os.environ))


def gfx_override() -> str | None:
    """The value of HSA_OVERRIDE_GFX_VERSION, under which a card claims an architecture that it is not."""
    return os.environ.get(_OVERRIDE) or None


@functools.cache
def _survey(environment: tuple[tuple[str, str], ...]) -> Survey:
    visibility = {name: value for name, value in environment if name in _VISIBILITY}
    return msgspec.structs.replace(_probe(), visibility=visibility)


def _probe() -> Survey:
    command = [sys.executable, "-P", "-m", "gfxgate.devices.probe"]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PATIENCE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Survey(problems=(f"The search for cards did not finish: {error}.",))
    try:
        # Runtimes print their own log lines; ours is the last one that is a JSON object.
        return msgspec.json.decode("{" + done.stdout.rpartition("\n{")[2].partition("\n")[0], type=Survey)
    except msgspec.DecodeError:
        last_words = done.stderr.strip().rpartition("\n")[2]
        return Survey(problems=(f"The search for cards crashed (status {done.returncode}): {last_words}",))
