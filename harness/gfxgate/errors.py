"""Exit codes, and the errors that the command line shows without a traceback.

None derives from NotImplementedError, which is how an implementation declines a case.
"""

from enum import IntEnum


class ExitCode(IntEnum):
    PASS = 0
    FAIL = 1
    USAGE = 2
    NO_VERDICT = 3


class GfxgateError(Exception):
    """A problem that the user can mend; `hint` says how."""

    exit_code = ExitCode.USAGE

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class UsageError(GfxgateError):
    """Bad usage or unreadable input."""


class MissingError(GfxgateError):
    """Something that the verdict needs, such as a card, is absent."""

    exit_code = ExitCode.NO_VERDICT
