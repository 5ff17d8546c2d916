"""What can go wrong around CK. None of these is a `NotImplementedError`, which means "declined"."""


class CKError(RuntimeError):
    """CK failed while it ran, or something that it needs is unusable."""


class SettingError(CKError, ValueError):
    """An environment variable has a value that cannot be used."""


class UnavailableError(CKError):
    """CK is switched off, or this machine lacks what builds it. The message ends with the fix."""


class BuildError(CKError):
    """CK's source is broken. The message starts with the first diagnostic."""
