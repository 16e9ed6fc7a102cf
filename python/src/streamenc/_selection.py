"""Chooses the columns of a frame that the binary gets. The rest cost nothing, and may hold anything."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ._errors import warn
from ._frames import Column, Source

# From these on, a float no longer holds every whole number.
_EXACT_BELOW = {pa.float32(): 2.0**24, pa.float64(): 2.0**53}


@dataclass(frozen=True)
class FieldUse:
    """One entry of streamenc fields --json."""

    field: str
    use: str
    spelled: bool = False
    labels: str | None = None


def needed(source: Source, own: Sequence[FieldUse], every: Sequence[FieldUse]) -> pa.Table:
    """The columns that a config might mean by any of its names. Those that ``own`` reads must be there.

    The binary has the rule by which a name matches, so this one is looser. If a field matches
    nothing, the binary gets every column, and its error can then suggest one.
    """
    keys = [_key(name) for name in source.names]
    if any(use.use == "read" and _keys_within(use.field).isdisjoint(keys) for use in own):
        return convertible(source, on_error=lambda _: None)
    wanted = {key for use in every for key in _keys_within(use.field)}
    columns = {position: source.column(position) for position, key in enumerate(keys) if key in wanted}
    spelled = {_key(use.field) for use in own if use.spelled}
    for position, column in columns.items():
        if keys[position] in spelled:
            warn_if_rounded(source.names[position], column)
    return _table(source, columns)


def convertible(source: Source, on_error: Callable[[TypeError], None]) -> pa.Table:
    """Every column that Parquet can hold."""
    columns = {}
    for position in range(len(source.names)):
        try:
            columns[position] = source.column(position)
        except TypeError as error:
            on_error(error)
    return _table(source, columns)


def warn_if_rounded(name: str, column: Column) -> None:
    """One NaN makes pandas turn integers into floats. Small ones stay the same categories, and long ones do not."""
    if pa.types.is_dictionary(column.type) and column.type.value_type in _EXACT_BELOW:
        column = column.cast(column.type.value_type)
    if column.type not in _EXACT_BELOW:
        return
    rounded = column.filter(pc.and_(pc.is_finite(column), pc.greater_equal(pc.abs(column), _EXACT_BELOW[column.type])))
    if len(rounded):
        warn(
            f"column {name!r} is a category or an id, and has floats too large to keep their last digits "
            f"({len(rounded):,} of them, such as {rounded[0].as_py():.0f}), so production will see other values; "
            "load it as text, or as integers that can be missing, such as pandas' Int64",
            "rounded_id",
        )


def _table(source: Source, columns: dict[int, Column]) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), [source.names[position] for position in columns])


def _keys_within(field: str) -> set[str]:
    """merchant.id may be a column, or in the column merchant."""
    parts = field.split(".")
    return {_key(".".join(parts[: end + 1])) for end in range(len(parts))}


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
