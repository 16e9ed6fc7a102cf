"""The frames of pandas, Polars and Arrow, behind one interface.

A caller's own columns never come back through Parquet. Only the added ones do, so no dtype or index can change.
"""

import sys
from abc import ABC, abstractmethod
from datetime import datetime
from typing import Any, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq

Column: TypeAlias = pa.Array | pa.ChunkedArray
Rows: TypeAlias = npt.NDArray[np.int64]


class Frame(Protocol):
    """A DataFrame of pandas or Polars, or an Arrow Table or RecordBatch."""

    @property
    def shape(self) -> tuple[int, int]: ...


class Columns(ABC):
    """A caller's data, which is never changed."""

    def __init__(self, frame: Any, names: list[str]) -> None:
        self.frame = frame
        # The name by which a config knows each column.
        self.names = names

    def column(self, position: int) -> Column:
        """One column, as Arrow."""
        try:
            column = _as_values(self._column(position))
            # Not every type of Arrow's is one of Parquet's.
            pq.ParquetWriter(pa.MockOutputStream(), pa.schema([("column", column.type)])).close()
        except (pa.ArrowException, OverflowError, TypeError) as error:
            raise TypeError(
                f"column {self.names[position]!r} has no one type that Parquet can hold ({error}); "
                "convert it to the type that it has in production, such as text"
            ) from error
        return column

    @abstractmethod
    def _column(self, position: int) -> Column: ...


class Matrix(Columns):
    """A NumPy array of two dimensions."""

    def __init__(self, array: npt.NDArray[Any]) -> None:
        super().__init__(array, [f"x{position}" for position in range(array.shape[1])])

    def _column(self, position: int) -> Column:
        return _to_arrow(self.frame[:, position])


class Source(Columns):
    """A frame, to which columns can be added."""

    @abstractmethod
    def extended(self, rows: Rows | None, added: pa.Table) -> Any:
        """A frame of the same type, with those rows, or all, and the added columns."""


def source_of(frame: object) -> Source | None:
    """None if it is no frame. A library that the caller has not imported cannot have made it."""
    if hasattr(type(frame), "collect"):
        raise TypeError(f"a {type(frame).__name__} has no rows yet; call its collect()")
    if (pandas := sys.modules.get("pandas")) and isinstance(frame, pandas.DataFrame):
        return _Pandas(frame)
    if (polars := sys.modules.get("polars")) and isinstance(frame, polars.DataFrame):
        return _Polars(frame, frame.columns)
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return _Arrow(frame, frame.schema.names)
    return None


class _Pandas(Source):
    """An index level with a name of its own can be read as a column, as after to_parquet."""

    def __init__(self, frame: Any) -> None:
        names = [_dotted(label) for label in frame.columns]
        levels = {at: str(name) for at, name in enumerate(frame.index.names) if name is not None}
        levels = {at: name for at, name in levels.items() if name not in names}
        self._levels = list(levels)
        super().__init__(frame, names + list(levels.values()))

    def _column(self, position: int) -> Column:
        import pandas as pd

        width = self.frame.shape[1]
        if position < width:
            values = self.frame.iloc[:, position]
        else:
            values = pd.Series(self.frame.index.get_level_values(self._levels[position - width]))
        # Arrow would store a period as a count, and an interval as a record. Their text is what an export has.
        spelled = (pd.PeriodDtype, pd.IntervalDtype)
        if isinstance(values.dtype, spelled):
            values = values.astype("category")
        if isinstance(values.dtype, pd.CategoricalDtype) and isinstance(values.dtype.categories.dtype, spelled):
            values = values.cat.rename_categories(str)
        if isinstance(values.dtype, pd.SparseDtype):
            values = values.sparse.to_dense()
        return _to_arrow(values)

    def extended(self, rows: Rows | None, added: pa.Table) -> Any:
        import pandas as pd

        kept = self.frame if rows is None else self.frame.take(rows)
        new = added.to_pandas(ignore_metadata=True).set_axis(kept.index)
        if kept.columns.nlevels > 1:
            blanks = [""] * (kept.columns.nlevels - 1)
            new.columns = pd.MultiIndex.from_tuples([(name, *blanks) for name in new.columns])
        new.columns.names = kept.columns.names
        new.attrs = kept.attrs
        return pd.concat([kept, new], axis=1)


def _dotted(label: object) -> str:
    if isinstance(label, tuple):
        return ".".join(str(part) for part in label if part != "")
    return str(label)


class _Polars(Source):
    def _column(self, position: int) -> Column:
        import polars as pl

        series = self.frame.to_series(position)
        if series.dtype == pl.Object:
            return _to_arrow(series.to_numpy())
        return series.to_arrow()

    def extended(self, rows: Rows | None, added: pa.Table) -> Any:
        import polars as pl

        kept = self.frame if rows is None else self.frame[rows]
        return kept.hstack(pl.DataFrame(added))


class _Arrow(Source):
    def _column(self, position: int) -> Column:
        return self.frame.column(position)

    def extended(self, rows: Rows | None, added: pa.Table) -> Any:
        kept = self.frame if rows is None else self.frame.take(rows)
        for field, column in zip(added.schema, added.columns, strict=True):
            kept = kept.append_column(field, column if isinstance(kept, pa.Table) else column.combine_chunks())
        return kept


def _to_arrow(values: Any) -> Column:
    """Arrow refuses most mixtures of objects, but would make a time a date, or True a 1.0, to suit the others."""
    column = pa.array(values, from_pandas=True)
    if values.dtype == object and (pa.types.is_temporal(column.type) or pa.types.is_floating(column.type)):
        kinds = {_kind(value) for value in np.asarray(values)[np.asarray(column.is_valid())]}
        if len(kinds) > 1:
            raise TypeError(f"it mixes {' and '.join(sorted(kinds))}")
    return column


def _kind(value: object) -> str:
    if isinstance(value, datetime):
        return "times with a zone" if value.tzinfo else "times with no zone"
    return "booleans" if isinstance(value, bool | np.bool_) else "other values"


def _as_values(column: Column) -> Column:
    """Cast the types that Parquet lacks, or that the binary would read as bytes."""
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    return column
