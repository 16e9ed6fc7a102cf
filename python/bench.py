"""Times the package beside the bare command, scikit-learn and category_encoders.

The contenders take turns, in an order that rotates, so that a slow spell of the machine falls on all alike.
The package's values are checked against the command's. Run it with make bench-python.
"""

import argparse
import gc
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import category_encoders
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn import preprocessing
from sklearn.model_selection import KFold

import streamenc

CATEGORIES = {"card": 1_000_000, "merchant": 50_000, "mcc": 300, "country": 50}
COLUMNS = list(CATEGORIES)
CONFIG = {
    "event": {"time": "created_at"},
    "targets": {"fraud": {"field": "is_fraud"}},
    "features": [{"name": f"{column}_risk", "by": [column], "smoothing": 10} for column in COLUMNS],
}


@dataclass
class Contender:
    name: str
    run: Callable[[], object]
    # The encoders take longer, and may get fewer rounds.
    is_backfill: bool = True
    wall: list[float] = field(default_factory=list)
    cpu: list[float] = field(default_factory=list)

    def measure(self) -> None:
        gc.collect()
        wall = time.perf_counter()
        cpu = cpu_seconds()
        self.run()
        self.wall.append(time.perf_counter() - wall)
        self.cpu.append(cpu_seconds() - cpu)


def cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def payments(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(1)
    start = np.datetime64("2025-01-01", "us")
    columns = {"id": pa.array(np.arange(rows)), "created_at": pa.array(start + np.arange(rows) * 500_000)}
    for name, most in CATEGORIES.items():
        count = min(most, max(rows // 5, 1))
        columns[name] = pa.array([f"{name}-{number}" for number in range(count)]).take(
            random.integers(count, size=rows)
        )
    columns["amount"] = pa.array(random.lognormal(3, 1, rows).round(2))
    columns["is_fraud"] = pa.array((random.random(rows) < 0.02).astype(np.int64))
    return pa.table(columns).to_pandas()


def contenders(frame: pd.DataFrame, folder: Path) -> list[Contender]:
    frame.to_parquet(folder / "in.parquet")
    streamenc.Config(CONFIG).save(folder / "c.yaml")
    command = [str(streamenc.binary()), "backfill", "-c", "c.yaml", "-i", "in.parquet", "-o", "out.parquet"]

    def bare() -> None:
        subprocess.run(command, cwd=folder, check=True, stderr=subprocess.DEVNULL)

    # This also warms both up.
    bare()
    pd.testing.assert_frame_equal(streamenc.backfill(frame, CONFIG), pd.read_parquet(folder / "out.parquet"))

    polars = pl.from_pandas(frame)
    X = frame[COLUMNS]
    y = frame["is_fraud"]
    kfold = streamenc.TargetEncoder(scheme="kfold", shuffle=False)
    theirs = preprocessing.TargetEncoder(smooth=10, cv=KFold(5))
    ordered = category_encoders.CatBoostEncoder(cols=COLUMNS, a=10)
    return [
        Contender("`streamenc backfill`, Parquet to Parquet", bare),
        Contender("`streamenc.backfill`, pandas", lambda: streamenc.backfill(frame, CONFIG, progress=False)),
        Contender("`streamenc.backfill`, Polars", lambda: streamenc.backfill(polars, CONFIG, progress=False)),
        Contender("`streamenc.TargetEncoder`, 5 folds", lambda: kfold.fit_transform(X, y), is_backfill=False),
        Contender("scikit-learn's `TargetEncoder`, 5 folds", lambda: theirs.fit_transform(X, y), is_backfill=False),
        Contender("category_encoders' `CatBoostEncoder`", lambda: ordered.fit_transform(X, y), is_backfill=False),
    ]


def print_table(everyone: list[Contender]) -> None:
    bare = statistics.median(everyone[0].wall)
    print("| | Rounds | Median seconds | Range | CPU seconds | Times the command |")
    print("|---|---|---|---|---|---|")
    for one in everyone:
        wall = statistics.median(one.wall)
        print(
            f"| {one.name} | {len(one.wall)} | {wall:.2f} | {min(one.wall):.2f} to {max(one.wall):.2f} "
            f"| {statistics.median(one.cpu):.2f} | {wall / bare:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--rows", type=int, default=5_000_000, help="the payments to encode")
    parser.add_argument("--rounds", type=int, default=5, help="the rounds of the backfills")
    parser.add_argument("--encoder-rounds", type=int, default=3, help="how many of those the three encoders are in")
    options = parser.parse_args()
    if min(options.rounds, options.encoder_rounds) < 1 or options.rows < 1000:
        parser.error("give at least 1 round of each, and 1,000 rows")

    with tempfile.TemporaryDirectory(prefix="streamenc-bench-") as folder:
        everyone = contenders(payments(options.rows), Path(folder))
        for number in range(options.rounds):
            playing = [one for one in everyone if one.is_backfill or number < options.encoder_rounds]
            first = number % len(playing)
            for one in playing[first:] + playing[:first]:
                one.measure()
    print(f"{options.rows:,} rows, {len(COLUMNS)} columns of text, {os.cpu_count()} cores\n")
    print_table(everyone)


if __name__ == "__main__":
    main()
