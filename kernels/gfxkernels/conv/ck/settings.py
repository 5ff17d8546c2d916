"""The environment variables that steer CK. They are read at each call, so a change takes effect at once."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from gfxkernels.conv.ck.errors import SettingError

SOURCE = "GFXGATE_CK"
INSTANCES = "GFXGATE_CK_INSTANCES"
COMPILER = "GFXGATE_CK_COMPILER"

_OFF = ("off", "0", "no", "false")
_INSTANCE_NAME = re.compile(r"[a-z0-9]+_[a-z0-9]+_[23]d_\w+")


@dataclass(frozen=True)
class Width:
    """Which instances to build: the default set, at least `count` of each kind, or only those in `names`."""

    count: float = 0
    names: frozenset[str] = frozenset()


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()


def switched_off() -> bool:
    return _value(SOURCE).lower() in _OFF


def named_checkout() -> Path | None:
    value = _value(SOURCE)
    return Path(value).expanduser().absolute() if value and not switched_off() else None


def named_compiler() -> str | None:
    return _value(COMPILER) or None


def rocm_path() -> Path:
    return Path(_value("ROCM_PATH") or "/opt/rocm")


def cache_dir() -> Path:
    root = _value("GFXGATE_CACHE_DIR") or platformdirs.user_cache_dir("gfxgate")
    return Path(root).expanduser().absolute() / "ck"


def width() -> Width:
    value = _value(INSTANCES)
    if not value:
        return Width()
    if value.lower() == "all":
        return Width(count=float("inf"))
    if value.isdecimal() and int(value) > 0:
        return Width(count=int(value))
    names = frozenset(name.strip() for name in value.split(","))
    if all(_INSTANCE_NAME.fullmatch(name) for name in names):
        return Width(names=names)
    raise SettingError(
        f"{INSTANCES}={value!r} is not usable. Give a positive number of instances for each dtype and rank, "
        "'all', or instance names separated by commas."
    )
