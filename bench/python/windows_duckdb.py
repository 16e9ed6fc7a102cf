"""The card-fraud example's windows in DuckDB. It trusts that no two rows share a time."""

from pathlib import Path

import duckdb
from job import run


def over(key: str, days: float, offset: float = 0) -> str:
    """The frame [t - offset - days, t - offset). Whole microseconds are quicker to compare than intervals."""
    start, end = (round(d * 86_400_000_000) for d in (offset + days, offset))
    return f"OVER (PARTITION BY {key} ORDER BY t RANGE BETWEEN {start} PRECEDING AND {end + 1} PRECEDING)"


HOUR = 1 / 24
FEATURES = {
    "card_payments_1h": f"count(*) {over('card', HOUR)}",
    "card_payments_1d": f"count(*) {over('card', 1)}",
    "ip_payments": f"count(ip) {over('ip', HOUR)}",
    "device_payments": f"count(device) {over('device', HOUR)}",
    "spend_1d": f"coalesce(sum(spent) {over('card', 1)}, 0)",
    "spend_7d": f"coalesce(sum(spent) {over('card', 7)}, 0)",
    "declines": f"count(refused) {over('card', 1)}",
    "usual": f"avg(spent) {over('card', 30)}",
    "baseline": f"avg(spent) {over('card', 30, offset=7)}",
    "spread": f"stddev_pop(spent) {over('card', 30)}",
    "largest": f"max(amount) {over('card', 30)}",
    "median": f"quantile_disc(amount, 0.5) {over('card', 30)}",
    "card_merchants": f"count(DISTINCT merchant) {over('card', 7)}",
    "device_cards": f"count(DISTINCT CASE WHEN device IS NOT NULL THEN card END) {over('device', 30)}",
}

# What a payer has received is the difference of two running totals, each found by an as-of join.
QUERY = f"""
WITH payments AS (
    SELECT *, epoch_us("at") AS t,
        CASE WHEN status != 'declined' THEN amount END AS spent,
        CASE WHEN status = 'declined' THEN 1 END AS refused
    FROM source WHERE type = 'payment'
), paid AS (
    SELECT merchant AS payee, t AS since, sum(spent::DECIMAL(18, 2)) OVER (PARTITION BY merchant ORDER BY t) AS total
    FROM payments WHERE spent IS NOT NULL AND merchant IN (SELECT payer FROM payments)
), received AS (
    SELECT t, (newer.total - coalesce(older.total, 0))::DOUBLE AS received
    FROM payments
    ASOF JOIN paid AS newer ON payer = newer.payee AND t > newer.since
    ASOF LEFT JOIN paid AS older ON payer = older.payee AND t - 7 * 86400000000 > older.since
), windows AS (
    SELECT *, {", ".join(f'({sql})::DOUBLE AS "{name}"' for name, sql in FEATURES.items())} FROM payments
)
SELECT windows.* EXCLUDE (t, spent, refused), coalesce(received, 0) AS received
FROM windows LEFT JOIN received USING (t) ORDER BY t
"""


def encode(source: Path, target: Path) -> None:
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.read_parquet(str(source)).create_view("source")
    duckdb.sql(QUERY).write_parquet(str(target), compression="snappy")


if __name__ == "__main__":
    run(encode)
