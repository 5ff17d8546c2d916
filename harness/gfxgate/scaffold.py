"""Writes the files that a repository needs to use gfxgate."""

import json
import os
import tomllib
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path
from urllib.parse import urlsplit

from gfxgate.errors import UsageError
from gfxgate.files import write_atomically
from gfxgate.policy import load_policy
from gfxgate.text import decode

_FROM_VARIABLE = "${{ vars.GFXGATE_REQUIREMENT }}"


def scaffold(root: Path, requirement: str | None) -> Iterator[str]:
    """Yields a line for each thing done or left alone."""
    load_policy(root)  # An unreadable pyproject.toml is refused before anything is written.
    yield _add_policy(root / "pyproject.toml")
    yield _create(root / "gates" / "example.py", _template("example.py.txt"))
    requirement = requirement or _own_requirement()
    workflow = _template("workflow.yml").replace("GFXGATE_REQUIREMENT", requirement or _FROM_VARIABLE)
    yield _create(root / ".github" / "workflows" / "gfxgate.yml", workflow)
    if requirement is None:
        yield (
            "The workflow installs gfxgate from the repository variable GFXGATE_REQUIREMENT: "
            "set it to 'gfxgate[cpu] @ git+URL'."
        )


def _template(name: str) -> str:
    return (resources.files("gfxgate") / "templates" / name).read_text()


def _create(path: Path, content: str) -> str:
    if os.path.lexists(path):
        return f"kept     {path}, which exists"
    write_atomically(path, content)
    return f"wrote    {path}"


def _add_policy(path: Path) -> str:
    policy = _template("policy.toml")
    if not path.exists():
        return _create(path, policy)
    raw = path.read_bytes()
    text = decode(raw)
    if "gfxgate" in tomllib.loads(text).get("tool", {}):
        return f'kept     {path}, which has a policy; the example runs if its `families` has "gates/*.py"'
    addition = ("\n" if text.endswith("\n") else "\n\n") + policy
    try:
        tomllib.loads(raw.decode("utf-8-sig") + addition)
    except (UnicodeDecodeError, tomllib.TOMLDecodeError):
        raise UsageError(
            f"cannot add a table to {path}", hint=f"Add this to it, and run again:\n{policy}"
        ) from None
    write_atomically(
        path.resolve(), raw + addition.replace("\n", "\r\n" if b"\r\n" in raw else "\n").encode()
    )
    return f"extended {path} with [tool.gfxgate]"


def _own_requirement() -> str | None:
    """Where this copy came from, if a hosted runner can get it there too. A name alone would find none."""
    try:
        origin = json.loads(metadata.distribution("gfxgate").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url = urlsplit(origin.get("url", ""))
    if url.scheme != "https" or url.username:
        return None
    vcs = origin.get("vcs_info")
    return "gfxgate[cpu] @ " + (f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"])
