"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import uuid
from pathlib import Path

from gfxgate.errors import UsageError


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` with `content`, creating its folder."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot write {path}: {error.strerror}", hint="Name a place that you can write to."
        ) from error
