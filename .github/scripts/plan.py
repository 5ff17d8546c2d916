"""Prints the jobs of the matrix, and what the final job must demand of them, as step outputs.

    python3 plan.py BASE

The matrix is read from the commit BASE, so that a change cannot drop a target from its own check. It is a
file, since a fork's pull request may not be shown the repository's variables.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

FILE = ".github/matrix.json"


def read(base: str) -> str:
    """The working tree's file counts only while the base has none."""
    listed = subprocess.run(["git", "ls-tree", base, "--", FILE], stdout=subprocess.PIPE, check=False)
    if listed.returncode:
        sys.exit(f"error: the base commit {base} is not here; check out with fetch-depth: 0")
    if not listed.stdout:
        return Path(FILE).read_text()
    return subprocess.check_output(["git", "show", f"{base}:{FILE}"], text=True)


def plan(matrix: Any) -> dict[str, str]:
    match matrix:
        case {"emulated": [_, *_] as emulated, "shards": int(count), "hardware": [*cards], **others} if (
            count > 0 and not others and all(re.fullmatch(r"gfx\w+", str(t)) for t in (*emulated, *cards))
        ):
            parts = range(1, count + 1)
            jobs = [
                {"target": target, "shard": part, "shards": count} for target in emulated for part in parts
            ]
            return {
                "emulated": json.dumps(jobs),
                "hardware": json.dumps(cards),
                "expect": ",".join([*emulated, *(f"{target}:hardware" for target in cards)]),
            }
    raise ValueError('it must look like {"emulated": ["gfx942"], "shards": 2, "hardware": []}')


def main() -> None:
    try:
        outputs = plan(json.loads(read(sys.argv[1])))
        plan(json.loads(Path(FILE).read_text()))  # Once merged, a broken file would block its own repair.
    except (OSError, ValueError) as error:
        sys.exit(f"error: cannot read {FILE}: {error}")
    for name, value in outputs.items():
        print(f"{name}={value}")


if __name__ == "__main__":
    main()
