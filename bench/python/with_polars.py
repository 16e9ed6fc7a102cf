"""The four means in Polars. It trusts the rows to be in order of time, with no ties."""

from pathlib import Path

import polars as pl
from job import FIELDS, FIRST_PRIOR, LABEL, SMOOTHING, run


def with_means(payments: pl.LazyFrame) -> pl.LazyFrame:
    label = pl.col(LABEL).cast(pl.Int32)
    prior = ((label.cum_sum() - label) / (label.cum_count() - 1)).fill_nan(FIRST_PRIOR)
    means = {
        f"{field}_risk": (label.cum_sum().over(field) - label + SMOOTHING * prior)
        / (label.cum_count().over(field) - 1 + SMOOTHING)
        for field in FIELDS
    }
    return payments.with_columns(**means)


def encode(source: Path, target: Path) -> None:
    if source.suffix == ".csv":
        # As text, the columns that only pass through need no parsing or formatting.
        with_means(pl.scan_csv(source, infer_schema=False, schema_overrides={LABEL: pl.Int8})).sink_csv(target)
    else:
        with_means(pl.scan_parquet(source)).sink_parquet(target, compression="snappy")


if __name__ == "__main__":
    run(encode)
