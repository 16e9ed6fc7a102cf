from datetime import UTC, date, datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import streamenc

Config = dict[str, Any]

# p2 does not yet know that p1 was a fraud, and p4 does.
RISKS = [0.1, (0 + 0.1) / (1 + 1), 0.1, (1 + 0.1) / (2 + 1)]


def counting(*by: str, **event: str) -> Config:
    return {"event": event, "features": [{"name": "seen", "kind": "count", "by": list(by)}]}


def test_a_training_set(payments: pd.DataFrame, chargebacks: pd.DataFrame, config: Config) -> None:
    until = datetime(2025, 2, 15, tzinfo=UTC)
    train = streamenc.backfill(payments, config, labels=chargebacks, with_labels=True, until=until)
    expected = payments.assign(shop_risk=RISKS, fraud_label=[1, 0, 0, 0], fraud_mature=[True, True, False, False])
    assert_frame_equal(train, expected)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 2, -2),
        pd.Index([7, 7, 1, 7]),
        pd.Index(["a", None, "c", "a"], name="shop"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 2), ("a", 0)], names=["x", None]),
    ],
)
def test_pandas_keeps_its_index_order_and_dtypes(
    payments: pd.DataFrame, chargebacks: pd.DataFrame, config: Config, index: pd.Index
) -> None:
    order = [3, 0, 2, 1]
    frame = payments.iloc[order].set_axis(index).rename_axis(columns="field")
    frame["paid"] = frame["paid"].dt.tz_convert("Asia/Tokyo").dt.as_unit("s")
    frame["shop"] = frame["shop"].astype(pd.CategoricalDtype(["unused", "books", "acme"], ordered=True))
    frame["small"] = pd.array([1, None, 3, 4], dtype="Int8")
    frame["anything"] = [Fraction(1, 3), {}, "text", None]
    frame[5] = np.float16(1)
    frame.attrs["source"] = "warehouse"
    before = frame.copy()

    result = streamenc.backfill(frame, config, labels=chargebacks)

    assert_frame_equal(result, before.assign(shop_risk=[RISKS[row] for row in order]))
    assert result.attrs == {"source": "warehouse"}
    assert_frame_equal(frame, before)


def test_polars_comes_back_as_polars(payments: pd.DataFrame, chargebacks: pd.DataFrame, config: Config) -> None:
    frame = pl.from_pandas(payments).reverse().cast({"shop": pl.Enum(["books", "acme"])})
    frame = frame.with_columns(wide=pl.lit(1, pl.Int128))
    result = streamenc.backfill(frame, config, labels=chargebacks)
    assert result.schema == {**frame.schema, "shop_risk": pl.Float64}
    assert result.drop("shop_risk").equals(frame)
    assert result["shop_risk"].to_list() == pytest.approx(RISKS[::-1])


@pytest.mark.parametrize("kind", [pa.Table, pa.RecordBatch])
def test_arrow_comes_back_as_arrow(
    payments: pd.DataFrame, chargebacks: pd.DataFrame, config: Config, kind: Any
) -> None:
    frame = kind.from_pandas(payments)
    result = streamenc.backfill(frame, config, labels=pl.from_pandas(chargebacks))
    assert type(result) is kind
    assert result.drop_columns("shop_risk").equals(frame, check_metadata=True)
    assert result["shop_risk"].to_pylist() == pytest.approx(RISKS)


def test_a_path_gives_a_path(payments: pd.DataFrame, chargebacks: pd.DataFrame, config: Config, tmp_path: Path) -> None:
    payments.to_csv(tmp_path / "in.csv", index=False)
    streamenc.Config(config).save(tmp_path / "risk.yaml")
    output = streamenc.backfill(
        tmp_path / "in.csv", tmp_path / "risk.yaml", labels=chargebacks, output=str(tmp_path / "out.parquet")
    )
    assert output == tmp_path / "out.parquet"
    assert list(pd.read_parquet(output)["shop_risk"]) == pytest.approx(RISKS)
    with pytest.raises(streamenc.UsageError, match="output"):
        streamenc.backfill(tmp_path / "in.csv", config, labels=chargebacks)
    with pytest.raises(streamenc.UsageError, match="only for a path"):
        streamenc.backfill(payments, config, labels=chargebacks, output=output)


def test_each_target_has_its_labels(
    payments: pd.DataFrame, chargebacks: pd.DataFrame, config: Config, tmp_path: Path
) -> None:
    config["targets"]["refund"] = {"labels": {"id": "of", "time": "on", "value": 1, "default": 0, "horizon": "30d"}}
    config["features"][0]["of"] = "fraud"
    config["features"].append({"name": "refunds", "kind": "sum", "by": [], "of": "refund"})
    (tmp_path / "refunds.csv").write_text("of,on\np2,2025-01-11\n")
    refunds: list[Any] = [tmp_path / "refunds.csv", pa.table({"of": ["p3"], "on": ["2025-01-21"]})]
    result = streamenc.backfill(payments, config, labels={"fraud": chargebacks, "refund": refunds})
    assert list(result["shop_risk"]) == pytest.approx(RISKS)
    assert list(result["refunds"]) == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("frame", "field"),
    [
        (pd.DataFrame({0: ["a", "b", "a"], 1: "x"}), "0"),
        (pd.DataFrame({"other": "x"}, index=pd.Index(["a", "b", "a"], name="shop")), "shop"),
        (pd.DataFrame({("shop", "id"): ["a", "b", "a"], ("shop", "town"): "x"}), "shop.id"),
        (pd.DataFrame({"shop": [{"id": "a"}, {"id": "b"}, {"id": "a"}]}), "shop.id"),
        (pd.DataFrame({" Zip Code": ["a", "b", "a"]}), "zip code"),
        (pd.DataFrame({"shop": ["a", "b", "a"], "Shop": "x", "streamenc_row": 0}), "shop"),
    ],
)
def test_a_config_finds_its_column(frame: pd.DataFrame, field: str) -> None:
    result = streamenc.backfill(frame, counting(field))
    assert list(result["seen"]) == [0, 0, 1]
    assert_frame_equal(result.iloc[:, :-1], frame, check_column_type=False)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_rows_that_are_left_out_take_no_others_values(convert: Any, tmp_path: Path) -> None:
    rows = {
        "id": ["e", "a", "a", "b", "c", "d"],
        "at": ["2025-01-09", "2025-01-01", "2025-01-02", None, "2025-01-04", "2025-01-05"],
        "shop": ["x", "x", "x", "x", "test", "x"],
        "note": ["last", "first", "duplicate", "no time", "filtered", "second"],
    }
    config = counting("shop", time="at", id="id", dedupe="30d", where='shop != "test"')
    with pytest.warns(streamenc.StreamencWarning, match="1 duplicate left out; 1 invalid row"):
        result = streamenc.backfill(convert(rows), config, rejects=tmp_path / "rejects.csv")
    assert list(np.asarray(result["note"])) == ["last", "first", "second"]
    assert list(np.asarray(result["seen"])) == [2, 0, 1]
    assert list(pd.read_csv(tmp_path / "rejects.csv")["row"]) == [4]
    if convert is pd.DataFrame:
        assert list(result.index) == [0, 1, 5]


def test_a_rejected_row_is_warned_of(tmp_path: Path) -> None:
    frame = pd.DataFrame({"at": ["2025-01-01", None], "shop": "x"})
    with pytest.warns(streamenc.StreamencWarning, match="1 invalid row"):
        result = streamenc.backfill(frame, counting("shop", time="at"), rejects=tmp_path / "rejects.csv")
    assert list(result.index) == [0]


@pytest.mark.parametrize("empty", [pd.DataFrame(columns=["shop"]), pl.DataFrame(schema={"shop": pl.Categorical})])
def test_an_empty_frame_gains_empty_columns(empty: Any) -> None:
    result = streamenc.backfill(empty, counting("shop"))
    assert type(result) is type(empty)
    assert (list(result.columns), len(result)) == (["shop", "seen"], 0)


def test_a_frame_that_loses_every_row_keeps_its_dtypes(payments: pd.DataFrame) -> None:
    with pytest.warns(streamenc.StreamencWarning, match="event.where"):
        result = streamenc.backfill(payments, counting("shop", where='shop == "none"'))
    assert_frame_equal(result, payments.assign(seen=0.0)[:0])


def test_times_with_no_zone_are_in_the_configs() -> None:
    config = {"event": {"time": "at", "time_zone": "Asia/Tokyo"}, "features": [{"name": "h", "expr": "hour(at)"}]}
    clock = pd.to_datetime(["2025-01-01 03:00"])
    assert list(streamenc.backfill(pd.DataFrame({"at": clock}), config)["h"]) == [3]
    assert list(streamenc.backfill(pd.DataFrame({"at": clock.tz_localize("UTC")}), config)["h"]) == [3 + 9]


@pytest.mark.parametrize(
    "cards", [[1234567890123456789, np.nan], np.array([123456789, 1], "float32"), pd.Categorical([2.0**60, 1])]
)
def test_ids_that_floats_have_rounded_are_warned_of(cards: Any) -> None:
    frame = pd.DataFrame({"card": cards, "shop": "x"})
    with pytest.warns(streamenc.StreamencWarning, match="field card .*last digits") as caught:
        streamenc.backfill(frame, counting("card"))
    assert [(w.filename, getattr(w.message, "kind", None)) for w in caught] == [(__file__, "rounded_id")]
    # An amount may be that large, and any warning would fail the test.
    streamenc.backfill(frame, {"features": [{"name": "most", "kind": "max", "field": "card", "by": ["shop"]}]})


@pytest.mark.parametrize(
    "mixed",
    [
        [date(2025, 1, 1), datetime(2025, 1, 1, 5)],
        [datetime(2025, 1, 1, tzinfo=UTC), datetime(2025, 1, 1)],
        [1.5, True],
    ],
)
def test_objects_are_not_changed_to_suit_each_other(mixed: list[object]) -> None:
    with pytest.raises(TypeError, match="column 'c' has no one type"):
        streamenc.backfill(pd.DataFrame({"c": pd.Series(mixed, dtype=object)}), counting("c"))
    alike = [mixed[0], None, mixed[0]]
    for frame in (pd.DataFrame({"c": alike}, dtype=object), pl.DataFrame({"c": pl.Series(alike, dtype=pl.Object)})):
        assert list(streamenc.backfill(frame, counting("c"))["seen"]) == [0, 0, 1]


def test_the_binarys_warnings_are_pythons() -> None:
    frame = pd.DataFrame({"shop": ["1", "1.0"]})
    with pytest.warns(streamenc.StreamencWarning, match="two spellings") as caught:
        streamenc.backfill(frame, counting("shop"))
    assert [(w.filename, getattr(w.message, "kind", None)) for w in caught] == [(__file__, "split_category")]
    with pytest.warns(streamenc.StreamencWarning), pytest.raises(streamenc.Error, match="--strict"):
        streamenc.backfill(frame, counting("shop"), strict=True)


def test_errors_name_the_place_and_the_cure(payments: pd.DataFrame, chargebacks: pd.DataFrame, config: Config) -> None:
    def fails(error: type[Exception], message: str, data: Any = payments, config: Any = config, **flags: Any) -> None:
        with pytest.raises(error, match=message):
            streamenc.backfill(data, config, labels=chargebacks, **flags)

    misspelled = {"features": [{"name": "f", "by": [], "halflife": "1d"}]}
    fails(streamenc.UsageError, r"^config:4: features\[0\].halflife: .* half_life", config=misspelled)
    fails(streamenc.UsageError, "unknown flag: --with-label$", with_label=True)
    fails(streamenc.Error, 'did you mean "shops"', payments.rename(columns={"shop": "shops"}).assign(x=[1, "a", 1, 1]))
    fails(streamenc.Error, "^data: row 2: field paid", payments.assign(paid=["2025-01-01", "soon", None, None]))
    fails(streamenc.Error, 'already a column "shop_risk"', payments.assign(shop_risk=0))
    fails(streamenc.Error, 'already a column "fraud_label"', payments.assign(fraud_label=0), with_labels=True)
    fails(streamenc.Error, 'both named "shop"', pd.concat([payments, payments["shop"]], axis=1))
    fails(TypeError, "column 'shop' has no one type", payments.assign(shop=[1, "a", 2, 3]))
    fails(TypeError, "call its collect", pl.from_pandas(payments).lazy())
    fails(streamenc.UsageError, "rejects='-' .* name a file", rejects="-")
    fails(TypeError, "give a dict", config=[])
    fails(streamenc.UsageError, "^the config is text .*Config.parse", config="features:\n  - {name: f, by: [shop]}")
