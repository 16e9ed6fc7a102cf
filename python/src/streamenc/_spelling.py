"""Spells Python's values as configs and lookups need them; see docs/values.md."""

import math
import sys
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np

_UNITS = {"d": 86_400_000_000, "h": 3_600_000_000, "m": 60_000_000, "s": 1_000_000, "ms": 1000, "us": 1}


def duration(span: timedelta) -> str:
    rest = span // timedelta(microseconds=1)
    if rest < 0:
        raise ValueError(f"the duration {span} is negative; give one of 0 or more")
    parts = []
    for unit, size in _UNITS.items():
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def json_value(value: object) -> object:
    """The JSON value that is the same category as this one is in a frame."""
    if _is_missing(value):
        return None
    match value:
        case np.datetime64():
            is_date = np.datetime_data(value.dtype)[0] == "D"
            return json_value(value.item() if is_date else value.astype("datetime64[us]").item())
        case np.floating() if value.itemsize < 8:
            return json_value(float(str(np.float32(value))))  # 0.1, and not the double that is nearest to the float
        case np.generic() | np.ndarray():
            return json_value(value.tolist())
        case float() if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        case str() | int() | float():
            return value
        case datetime():
            return _timestamp(value)
        case date() | UUID():
            return str(value)
        case Decimal():
            return f"{value:f}"
        case Mapping():
            return {str(key): json_value(inner) for key, inner in value.items()}
        case list() | tuple():
            return [json_value(inner) for inner in value]
    raise TypeError(f"a {type(value).__name__} cannot be sent; give text, a number, a time or None")


def _is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return True
    return value is None or (isinstance(value, float | Decimal) and math.isnan(value))


def _timestamp(moment: datetime) -> str:
    zone = ""
    if moment.utcoffset() is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
        zone = "Z"
    return moment.isoformat(timespec="microseconds").rstrip("0").rstrip(".") + zone
