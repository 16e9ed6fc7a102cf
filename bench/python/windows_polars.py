"""The card-fraud example's windows in Polars. It trusts the rows to be in order of time, with no ties.

A rolling window for each of very many groups is slow. So the rows are sorted by the key, and the keys are laid
far apart on one axis of time, over which a single window rolls.
"""

from pathlib import Path

import polars as pl
from job import run

HOUR = 3_600_000_000
DAY = 24 * HOUR
# Longer than the data and a window together.
APART = 200 * DAY

AMOUNT, SPENT = pl.col("amount"), pl.col("spent")


def along(payments: pl.DataFrame, key: str, *columns: str) -> pl.DataFrame:
    known = payments.filter(pl.col(key).is_not_null())
    axis = pl.col(key).cast(pl.Int64) * APART + pl.col("t")
    return known.select("row", *columns, axis=axis).sort("axis")


def window(rows: pl.DataFrame, length: int, offset: int = 0, **features: pl.Expr) -> pl.DataFrame:
    """The features of the rows in [t - offset - length, t - offset)."""
    rolling = rows.lazy().rolling("axis", period=f"{length}i", offset=f"-{offset + length}i", closed="left")
    return rolling.agg(**features).drop("axis").collect()


def received(payments: pl.DataFrame) -> pl.DataFrame:
    """The difference of two running totals of the payer's receipts, each found by an as-of join."""
    paid = payments.filter(SPENT.is_not_null(), pl.col("merchant").is_in(payments["payer"].unique().implode())).select(
        "t", payer="merchant", total=(SPENT * 100).round().cum_sum().over("merchant")
    )

    def total(age: int) -> pl.Series:
        asked = payments.select("payer", pl.col("t") - age - 1)
        return asked.join_asof(paid, on="t", by="payer", check_sortedness=False)["total"].fill_null(0)

    return pl.DataFrame({"received": (total(0) - total(7 * DAY)) / 100})


def in_order(rows: pl.DataFrame, count: int, *windows: pl.DataFrame) -> pl.DataFrame:
    """Put features back in the file's order. A row that had no key gets 0."""
    found = rows.select("row").hstack([column for features in windows for column in features])
    if rows.height == count:
        return found.sort("row").drop("row")
    every = pl.DataFrame({"row": pl.int_range(count, dtype=pl.UInt32, eager=True)})
    return every.join(found, on="row", how="left", maintain_order="left").drop("row").fill_null(0)


COLUMNS = (
    "card_payments_1h card_payments_1d ip_payments device_payments spend_1d spend_7d declines usual baseline "
    "spread largest median card_merchants device_cards received"
)


def encode(source: Path, target: Path) -> None:
    given = pl.read_parquet(source).filter(pl.col("type") == "payment")
    payments = given.select(
        pl.col("card", "payer", "merchant", "ip", "device").cast(pl.Categorical).to_physical(),
        AMOUNT,
        t=pl.col("at").dt.epoch("us"),
        spent=pl.when(pl.col("status") != "declined").then(AMOUNT),
    ).with_row_index("row")
    cards = along(payments, "card", "amount", "spent", "merchant")
    ips = along(payments, "ip")
    devices = along(payments, "device", "card")
    by_card = in_order(
        cards,
        given.height,
        window(cards, HOUR, card_payments_1h=pl.len()),
        window(cards, DAY, card_payments_1d=pl.len(), spend_1d=SPENT.sum(), declines=SPENT.null_count()),
        window(cards, 7 * DAY, spend_7d=SPENT.sum(), card_merchants=pl.col("merchant").n_unique()),
        window(cards, 30 * DAY, offset=7 * DAY, baseline=SPENT.mean()),
        window(
            cards,
            30 * DAY,
            usual=SPENT.mean(),
            spread=SPENT.std(ddof=0),
            largest=AMOUNT.max(),
            median=AMOUNT.quantile(0.5, interpolation="lower"),
        ),
    )
    by_ip = in_order(ips, given.height, window(ips, HOUR, ip_payments=pl.len()))
    by_device = in_order(
        devices,
        given.height,
        window(devices, HOUR, device_payments=pl.len()),
        window(devices, 30 * DAY, device_cards=pl.col("card").n_unique()),
    )
    features = pl.DataFrame([*by_card, *by_ip, *by_device, *received(payments)])
    given.hstack(features.select(COLUMNS.split()).cast(pl.Float64)).write_parquet(target, compression="snappy")


if __name__ == "__main__":
    run(encode)
