"""The features of flights.yaml as window functions in DuckDB.

Usage: flights.py FLIGHTS.csv.gz OUTPUT.csv
"""

import sys
from dataclasses import dataclass

import duckdb

HOUR = 3600
DAY = 24 * HOUR

FLIGHTS = """
CREATE TABLE flights AS
SELECT id, carrier, flight, origin, dest, distance, arr_delay, late,
    coalesce(tailnum, '') AS tailnum,
    origin || '-' || dest AS route,
    epoch(event_time)::BIGINT AS departed,
    departed // 3600 % 24 AS departure_hour,
    CASE WHEN label_time IS NOT NULL THEN greatest(epoch(label_time)::BIGINT, departed) END AS landed
FROM read_csv(?) WHERE carrier != 'HA'
"""


@dataclass(frozen=True)
class Aggregate:
    """SQL over the values `v`, known at the times `t`, that a flight may see."""

    sql: str
    by: str
    value: str = "1"
    known: str = "departed"
    where: str = "true"
    read_by: str | None = None
    window: int | None = None
    offset: int = 0

    def query(self) -> str:
        """Puts the readers, which have no value, on one timeline with the observations."""
        oldest = self.window or "UNBOUNDED"
        return f"""
        WITH timeline AS (
            SELECT id, ({self.read_by or self.by})::TEXT AS key, departed - {self.offset} AS t, NULL AS v FROM flights
            UNION ALL
            SELECT NULL, ({self.by})::TEXT, {self.known}, {self.value} FROM flights
            WHERE {self.where} AND {self.known} IS NOT NULL AND {self.value} IS NOT NULL
        )
        SELECT id, {self.sql} AS value FROM timeline
        WINDOW seen AS (PARTITION BY key ORDER BY t RANGE BETWEEN {oldest} PRECEDING AND 1 PRECEDING)
        QUALIFY id IS NOT NULL
        """


COUNT = "count(v) OVER seen"
SUM = "coalesce(sum(v) OVER seen, 0)"
NEWEST = "max(t) FILTER (v IS NOT NULL) OVER seen"
OLDEST = "min(t) FILTER (v IS NOT NULL) OVER seen"
EVERYONE = "'all'"

AGGREGATES = {
    "flights_1h": Aggregate(COUNT, "origin", window=HOUR),
    "flights_1d": Aggregate(COUNT, "origin", window=DAY),
    "long_before": Aggregate(COUNT, "origin", where="distance > 1000", window=HOUR),
    "miles": Aggregate(SUM, "tailnum", "distance", where="tailnum != ''", window=7 * DAY),
    "same_number": Aggregate(COUNT, "distance", read_by="flight", window=DAY),
    "route_n": Aggregate(COUNT, "route"),
    "flights_n": Aggregate(COUNT, EVERYONE),
    "hour_n": Aggregate(COUNT, "departure_hour", "late", "landed"),
    "hour_s": Aggregate(SUM, "departure_hour", "late", "landed"),
    "carrier_n": Aggregate(COUNT, "carrier", "late", "landed"),
    "carrier_s": Aggregate(SUM, "carrier", "late", "landed"),
    "all_n": Aggregate(COUNT, EVERYONE, "late", "landed"),
    "all_s": Aggregate(SUM, EVERYONE, "late", "landed"),
    "avg_delay": Aggregate("avg(v) OVER seen", "origin", "arr_delay", "landed", window=6 * HOUR),
    "avg_delay_before": Aggregate("avg(v) OVER seen", "origin", "arr_delay", "landed", window=6 * HOUR, offset=DAY),
    # A flight counts from when it lands or its default is due, whichever is first.
    "counted": Aggregate(COUNT, "carrier", known=f"least(if(late IS NULL, NULL, landed), departed + {HOUR})"),
    "std_delay": Aggregate("stddev_pop(v) OVER seen", "route", "arr_delay", "landed", window=7 * DAY),
    "min_delay": Aggregate("min(v) OVER seen", "carrier", "arr_delay", "landed", window=DAY),
    "max_delay": Aggregate("max(v) OVER seen", "carrier", "arr_delay", "landed", window=DAY),
    "max_distance": Aggregate("max(v) OVER seen", "tailnum", "distance"),
    "quantile_delay": Aggregate("quantile_disc(v, 0.75) OVER seen", "origin", "arr_delay", "landed", window=DAY),
    "plane_dests": Aggregate("count(DISTINCT v) OVER seen", "tailnum", "dest", window=30 * DAY),
    # Of two values with one time, the larger is the newer.
    "last_delay": Aggregate("arg_max(v, t * 10000 + v) OVER seen", "origin", "arr_delay", "landed", window=HOUR),
    "since_flown": Aggregate(f"t - {NEWEST}", "tailnum"),
    "since_late": Aggregate(f"t - {NEWEST}", "route", "late", "landed", where="late = 1"),
    "plane_age": Aggregate(f"t - {OLDEST}", "tailnum"),
    # A streak is the late flights so far, less those that landed before the newest punctual one.
    "origin_s": Aggregate(SUM, "origin", "late", "landed"),
    "streak_began": Aggregate("coalesce(max(v) OVER seen, 0)", "origin", "late_before", "landed", where="late = 0"),
}

LATE_BEFORE = """
CREATE OR REPLACE TABLE flights AS
SELECT *, sum(late) OVER (PARTITION BY origin ORDER BY landed RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    AS late_before
FROM flights
"""

FEATURES = """
SELECT id, flights_1h, flights_1d, miles, same_number, avg_delay, avg_delay_before, std_delay, min_delay, max_delay,
    max_distance, quantile_delay, plane_dests, last_delay, since_flown, since_late, plane_age,
    long_before + count(*) FILTER (distance > 1000)
        OVER (PARTITION BY origin, departed ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        AS long_flights,
    if(flights_n = 0, 0, route_n / flights_n) AS route_share,
    (hour_s + 10 * if(all_n = 0, 0.5, all_s / all_n)) / (hour_n + 10) AS hour_late,
    if(carrier_n = 0, 0, ln(((carrier_s + 1) / (all_s + 2)) / ((carrier_n - carrier_s + 1) / (all_n - all_s + 2))))
        AS carrier_woe,
    carrier_s / nullif(counted, 0) AS avg_late_so_far,
    origin_s - streak_began AS late_streak,
    coalesce(distance / max_distance, -1) AS distance_ratio
FROM flights
"""


def main(source: str, target: str) -> None:
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(FLIGHTS, [source])
    duckdb.execute(LATE_BEFORE)
    for name, aggregate in AGGREGATES.items():
        duckdb.execute(f"ALTER TABLE flights ADD COLUMN {name} DOUBLE")
        duckdb.execute(f"UPDATE flights SET {name} = a.value FROM ({aggregate.query()}) a WHERE a.id = flights.id")
    duckdb.sql(FEATURES).order("id").write_csv(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
