"""Leak-free target encoding, with the same numbers in a notebook as on Kafka.

The bundled binary does all the arithmetic. This package only carries data to it and back, as Parquet.
"""

from typing import TYPE_CHECKING

from ._binary import binary
from ._client import Answer, Client
from ._commands import Report, backfill, init, report
from ._config import Config
from ._errors import Error, RefusedError, StreamencWarning, UnavailableError, UsageError

if TYPE_CHECKING:
    from ._sklearn import TargetEncoder as TargetEncoder
else:

    def __getattr__(name: str) -> object:
        """Import scikit-learn, which is optional and slow to load, only for those who use it."""
        if name != "TargetEncoder":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._sklearn import TargetEncoder

        return TargetEncoder


__all__ = [
    "Answer",
    "Client",
    "Config",
    "Error",
    "RefusedError",
    "Report",
    "StreamencWarning",
    "UnavailableError",
    "UsageError",
    "backfill",
    "binary",
    "init",
    "report",
]
