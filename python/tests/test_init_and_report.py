import html
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import streamenc


@pytest.fixture
def orders() -> pd.DataFrame:
    random = np.random.default_rng(1)
    shops = random.integers(10, size=3000)
    return pd.DataFrame(
        {
            "created_at": pd.date_range("2025-01-01", periods=len(shops), freq="min", tz="UTC"),
            "shop": [f'<b>"shop" {shop}' for shop in shops],
            "is_fraud": random.random(len(shops)) < shops / 15,
        }
    )


def test_init_gives_a_config_that_runs(orders: pd.DataFrame) -> None:
    orders["odd"] = [1, "a"] * 1500
    with pytest.warns(streamenc.StreamencWarning) as caught:
        config = streamenc.init(orders, target="is_fraud", name="orders")
    assert any("passes over a column: column 'odd'" in str(w.message) for w in caught)
    assert (config["name"], config["event"]["time"]) == ("orders", "created_at")
    assert ["shop"] in [feature.get("by") for feature in config["features"]]
    assert str(config).startswith("#")
    assert tempfile.gettempdir() not in str(config)
    features = streamenc.backfill(orders, config).drop(columns=orders.columns)
    assert max(roc_auc_score(orders["is_fraud"], features[name].fillna(0)) for name in features) > 0.7


def test_a_report_scores_what_backfill_gives(orders: pd.DataFrame, tmp_path: Path) -> None:
    config = {
        "event": {"time": "created_at"},
        "targets": {"fraud": {"field": "is_fraud", "delay": "1h"}},
        "features": [{"name": "risk", "by": ["shop"]}],
    }
    report = streamenc.report(orders, config, target="fraud", output=tmp_path / "kept.html")
    auc = roc_auc_score(orders["is_fraud"], streamenc.backfill(orders, config)["risk"])
    assert re.search(rf"^risk +{auc:.3f}", str(report), re.MULTILINE)
    report.save(tmp_path / "saved.html")
    assert "risk" in (tmp_path / "kept.html").read_text()
    assert (tmp_path / "saved.html").read_text() == report.html

    shown = re.fullmatch(r'<iframe [^<>]*\bsandbox [^<>]*srcdoc="([^"<>]*)"></iframe>', report._repr_html_())
    assert shown
    assert html.unescape(shown[1]) == report.html


def test_labels_given_as_in_scikit_learn_are_refused_by_their_argument() -> None:
    frame = pd.DataFrame({"shop": ["a", "b"], "fraud": [0, 1]})
    column: Any = frame["fraud"]
    with pytest.raises(TypeError, match=r"^target is a Series; .*give its name"):
        streamenc.init(frame, target=column)
    with pytest.raises(TypeError, match=r"^labels is a Series"):
        streamenc.init(frame, labels=column)
