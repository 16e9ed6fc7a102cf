"""The package's exceptions, and its one warning."""

import inspect
import warnings


class Error(Exception):
    """A command or a lookup failed. The message is the binary's or the server's."""


class UsageError(Error, ValueError):
    """The config or a flag is wrong."""


class RefusedError(Error):
    """An instance refused a lookup, for a cause that the others would share."""

    def __init__(self, message: str, status: int = 0, code: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class UnavailableError(Error):
    """No instance answered a lookup. The message has each one's cause."""


class StreamencWarning(UserWarning):
    """The config or the data shows a likely mistake. ``kind`` is as in docs/warnings.md, or empty."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


def warn(message: str, kind: str = "") -> None:
    """Warn at the line that called into the package."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        level += 1
    warnings.warn(StreamencWarning(message, kind), stacklevel=level)
