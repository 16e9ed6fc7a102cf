"""Carries a frame to the binary as Parquet, and what the binary adds back."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ._errors import Error
from ._frames import Source


def write(table: pa.Table, path: Path) -> Path:
    """The file is read once and at once, so nothing is spent on making it small."""
    pq.write_table(
        table,
        path,
        compression="none",
        write_statistics=False,
        use_dictionary=[field.name for field in table.schema if pa.types.is_dictionary(field.type)],
        store_schema=False,
    )
    return path


def read_added(path: Path, sent: int) -> pa.Table:
    """The columns of an output that follow those that were sent."""
    return _read(path, slice(sent, None))


def _read(path: Path, columns: slice) -> pa.Table:
    with pq.ParquetFile(path) as file:
        names = file.schema_arrow.names[columns]
        # pyarrow 18 fails to read a file that has no row group.
        return file.read(columns=names) if file.num_row_groups else file.schema_arrow.empty_table().select(names)


class RoundTrip:
    """Some of a frame's columns in a file. Each row has its number, since the binary may leave rows out."""

    def __init__(self, source: Source, columns: pa.Table, path: Path) -> None:
        self._source = source
        self._rows = source.frame.shape[0]
        self._sent = columns.num_columns + 1
        numbered = [*columns.columns, pa.array(np.arange(self._rows))]
        names = [*columns.column_names, unused_name("streamenc_row", columns.column_names)]
        self.path = write(pa.Table.from_arrays(numbered, names), path)

    def join(self, output: Path) -> Any:
        """The frame's rows that are in the output, with the output's new columns."""
        added = read_added(output, self._sent)
        for name in set(added.column_names).intersection(self._source.names):
            raise Error(f'there is already a column "{name}", which the output would add; rename or drop it')
        rows = None
        if added.num_rows != self._rows:
            rows = _read(output, slice(self._sent - 1, self._sent)).column(0).to_numpy()
        return self._source.extended(rows, added)


def unused_name(name: str, taken: Iterable[str]) -> str:
    """The name, with underscores added until the binary cannot take it for one of the others."""
    folded = {other.strip().casefold() for other in taken}
    while name in folded:
        name += "_"
    return name
