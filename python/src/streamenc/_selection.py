"""Chooses the columns of a frame that the binary gets. The rest cost nothing, and may hold anything."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from ._frames import Column, Source


@dataclass(frozen=True)
class FieldUse:
    """One entry of streamenc fields --json."""

    field: str
    use: str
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


def _table(source: Source, columns: dict[int, Column]) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), [source.names[position] for position in columns])


def _keys_within(field: str) -> set[str]:
    """merchant.id may be a column, or in the column merchant."""
    parts = field.split(".")
    return {_key(".".join(parts[: end + 1])) for end in range(len(parts))}


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
