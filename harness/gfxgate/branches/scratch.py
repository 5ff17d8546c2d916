"""Throw-away repositories that borrow the objects of the user's.

They are not git worktrees, which are registered in the user's repository and share its branches and hooks.
Even a process that is killed outright leaves nothing there.
"""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gfxgate.errors import MissingError
from gfxgate.git import git, run_git, toplevel
from gfxgate.policy import find_root

_SETTINGS = """
[core]
    hooksPath = /dev/null
    fsmonitor = false
[commit]
    gpgSign = false
[maintenance]
    auto = false
[gc]
    auto = 0
[user]
    name = gfxgate
    email = gfxgate@invalid
"""
_SUBMODULE_MODE = "160000"


@dataclass(frozen=True)
class Scratch:
    """A temporary folder, and the project that it works for."""

    folder: Path
    top: Path  # of the user's working tree
    root: Path  # of the project, which may lie deeper

    def repository(self, name: str) -> Path:
        """A new repository with nothing checked out, in which every commit of the user's can be named."""
        path = self.folder / name
        _borrow(self.top, path)
        return path

    def checkout(self, name: str, commit: str) -> Path:
        path = self.repository(name)
        self.switch(path, commit)
        return path

    def switch(self, repository: Path, commit: str) -> None:
        _switch(self.top, repository, commit)

    def root_in(self, checkout: Path) -> Path:
        return checkout / self.root.relative_to(self.top)


@contextmanager
def scratch_space() -> Iterator[Scratch]:
    """For the project around the current folder. It is removed however the block ends."""
    root = find_root(Path.cwd())
    top = toplevel(root) or root
    # A git hook or alias sets these, and they would aim every scratch command at the user's index.
    for name in git(root, "rev-parse", "--local-env-vars").split():
        if not name.startswith("GIT_CONFIG"):
            os.environ.pop(name, None)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="gfxgate-sides-", ignore_cleanup_errors=True) as folder:
            yield Scratch(Path(folder).resolve(), top, root)
    except KeyboardInterrupt:
        raise MissingError("interrupted before the comparison was done") from None


def label(repository: Path, commit: str) -> str:
    """Such as "1a2b3c4 (Widen the tile)"."""
    return git(repository, "log", "-1", "--no-show-signature", "--format=%h (%s)", commit, "--")


def _borrow(lender: Path, path: Path) -> None:
    path.mkdir(parents=True, exist_ok=True)
    hashes = git(lender, "rev-parse", "--show-object-format")
    git(path, "init", "--quiet", "--template=", f"--object-format={hashes}")
    ours, theirs = path / ".git", (lender / git(lender, "rev-parse", "--git-common-dir")).resolve()
    (ours / "objects/info/alternates").write_bytes(os.fsencode(theirs / "objects") + b"\n")
    if (theirs / "shallow").exists():
        (ours / "shallow").write_bytes((theirs / "shallow").read_bytes())
    with (ours / "config").open("a") as config:
        config.write(_SETTINGS)
    git(path, "config", "lfs.storage", str(theirs / "lfs"))


def fetch_contents(lender: Path, commit: str) -> None:
    """Make a partial clone fetch the files of a commit, which a borrower cannot do for it."""
    if run_git(lender, "config", "--get-regexp", r"^remote\..*\.promisor$").returncode == 0:
        nothing = git(lender, "hash-object", "-t", "tree", "--stdin")
        run_git(lender, "diff-tree", "-r", "--shortstat", nothing, commit)


def _switch(lender: Path, path: Path, commit: str) -> None:
    """Check out a commit, with those of its submodules that the lender has."""
    fetch_contents(lender, commit)
    git(path, "checkout", "--quiet", "--force", "--no-recurse-submodules", "--detach", commit)
    for entry in git(path, "ls-files", "--stage", "-z").split("\0"):
        if entry.startswith(_SUBMODULE_MODE):
            description, name = entry.split("\t", 1)
            if (lender / name / ".git").exists():
                _borrow(lender / name, path / name)
                _switch(lender / name, path / name, description.split()[1])
