import copy
import pickle
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streamenc

TEXT = """\
# Why these.
targets:
  kind: {field: no, type: multiclass, classes: [007, 1.50, True, 2024-03-04, 7]}
features:
  - {name: first, by: [on], smoothing: 2.5}  # the best
"""


def test_text_stays_as_it_stands(tmp_path: Path) -> None:
    (tmp_path / "c.yaml").write_text(TEXT)
    config = streamenc.Config.load(tmp_path / "c.yaml")
    assert isinstance(config, dict)
    assert config == {
        "targets": {"kind": {"field": "no", "type": "multiclass", "classes": ["007", "1.50", "True", "2024-03-04", 7]}},
        "features": [{"name": "first", "by": ["on"], "smoothing": 2.5}],
    }
    frame = pd.DataFrame({"no": ["007", "1.50"], "on": "x"})
    pd.testing.assert_frame_equal(streamenc.backfill(frame, config), streamenc.backfill(frame, tmp_path / "c.yaml"))


def test_comments_outlive_edits_and_copies(tmp_path: Path) -> None:
    config = streamenc.Config.parse(TEXT)
    config["features"][0]["smoothing"] = 5
    for each in (config, copy.deepcopy(config), pickle.loads(pickle.dumps(config))):
        each.save(tmp_path / "c.yaml")
        saved = (tmp_path / "c.yaml").read_text()
        assert "# Why these." in saved
        assert "# the best" in saved
        assert streamenc.Config.parse(saved)["features"][0]["smoothing"] == 5


def test_pythons_values_are_spelled_for_the_binary() -> None:
    frame = pd.DataFrame({"at": pd.to_datetime(["2025-01-01 00:00", "2025-01-02 00:30", "2025-01-03 01:01"])})
    frame["a: b # c"] = "x"
    span = pd.Timedelta(hours=24, minutes=30)
    config = streamenc.Config(
        event={"time": np.str_("at")},
        features=({"name": "seen", "kind": "count", "by": frame.columns[1:], "window": span, "empty": np.int64(0)},),
    )
    assert "window: 1d30m\n" in str(config)
    del config["features"][0]["empty"]
    assert list(streamenc.backfill(frame, config)["seen"]) == [0, 1, 0]


def test_what_is_no_config_is_refused() -> None:
    with pytest.raises(streamenc.UsageError, match="config:2: this is not valid YAML") as caught:
        streamenc.Config.parse("name: x\nhttp: {token: hunter2]\n")
    assert "hunter2" not in str(caught.value)
    with pytest.raises(streamenc.UsageError, match="a mapping"):
        streamenc.Config.parse("- a")
    with pytest.raises(TypeError, match="cannot hold a complex"):
        str(streamenc.Config(name=1j))
    with pytest.raises(ValueError, match="negative"):
        str(streamenc.Config(window=timedelta(-1)))
