"""The four means as window functions in DuckDB. It trusts that no two rows share a time."""

from pathlib import Path

import duckdb
from job import FIELDS, FIRST_PRIOR, LABEL, SMOOTHING, run

EARLIER = "ORDER BY created_at ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"


def mean_by(field: str) -> str:
    own = f"OVER (PARTITION BY {field} {EARLIER})"
    prior = f"coalesce(avg({LABEL}::INT) OVER ({EARLIER}), {FIRST_PRIOR})"
    total = f"coalesce(sum({LABEL}::INT) {own}, 0)"
    return f"({total} + {SMOOTHING} * {prior}) / (count(*) {own} + {SMOOTHING}) AS {field}_risk"


def encode(source: Path, target: Path) -> None:
    duckdb.execute("SET enable_progress_bar = false")
    is_csv = source.suffix == ".csv"
    payments = duckdb.read_csv(str(source)) if is_csv else duckdb.read_parquet(str(source))
    encoded = payments.query(
        "payments", f"SELECT *, {', '.join(map(mean_by, FIELDS))} FROM payments ORDER BY created_at"
    )
    assert encoded is not None  # a SELECT always gives a relation
    if is_csv:
        encoded.write_csv(str(target))
    else:
        encoded.write_parquet(str(target), compression="snappy")


if __name__ == "__main__":
    run(encode)
