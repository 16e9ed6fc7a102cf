import json
import pickle
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import streamenc
from streamenc import TargetEncoder

LEAK_FREE = "fit_transform keeps each row's own label out, so it differs from fit and then transform by design"
EXPECTED_FAILURES = {
    "check_transformer_general": LEAK_FREE,
    "check_transformer_data_not_an_array": LEAK_FREE,
}


@estimator_checks.parametrize_with_checks(  # type: ignore[untyped-decorator]
    [TargetEncoder()], expected_failed_checks=lambda _: EXPECTED_FAILURES, xfail_strict=True
)
def test_scikit_learns_checks(estimator: TargetEncoder, check: Any) -> None:
    check(estimator)


@pytest.mark.filterwarnings("ignore:--scheme full leaks")
@pytest.mark.parametrize("name", EXPECTED_FAILURES)
def test_the_expected_failures_pass_under_the_scheme_that_leaks(name: str) -> None:
    getattr(estimator_checks, name)("TargetEncoder", TargetEncoder(scheme="full"))


@pytest.mark.parametrize(
    "name",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_set_output_transform_polars",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_the_checks_that_scikit_learn_keeps_for_its_own_transformers(name: str) -> None:
    getattr(estimator_checks, name)("TargetEncoder", TargetEncoder())


@pytest.mark.parametrize("smoothing", [3.0, "auto"])
@pytest.mark.parametrize("labels", [["no", "yes"], ["cat", "dog", "eel"], [0.5, 1.25, 4.0, -2.5]])
def test_it_agrees_with_scikit_learns_encoder(labels: list[Any], smoothing: Any) -> None:
    random = np.random.default_rng(1)
    X = pd.DataFrame({"town": random.choice(list("abcdef"), 300), "y": random.choice([1, 2, 3, np.nan], 300)})
    y = random.choice(labels, 300)
    new = pd.DataFrame({"town": ["a", "unseen"], "y": [np.nan, 2]})
    ours = TargetEncoder(smoothing=smoothing, scheme="kfold", folds=3, shuffle=False)
    theirs = preprocessing.TargetEncoder(smooth=smoothing, cv=KFold(3))
    assert_allclose(ours.fit_transform(X, y), theirs.fit_transform(X, y), atol=1e-12)
    assert_allclose(ours.transform(new), theirs.transform(new), atol=1e-12)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert ours.target_type_ == theirs.target_type_


def test_with_a_time_a_row_sees_only_the_labels_known_before_it() -> None:
    days = pd.to_datetime(["2025-01-09", "2025-01-01", "2025-01-04", "2025-01-02"])
    X = pd.DataFrame({"at": days, "shop": "acme"}, index=[5, 5, 2, 1])
    encoder = TargetEncoder(time="at", delay="2d", smoothing=1, prior=0.5).set_output(transform="pandas")
    encoded = encoder.fit_transform(X, [1, 1, 0, 0], sample_weight=[1, 3, 1, 1])
    # The 4th knows the label of the 1st, which weighs 3. The 9th knows all but its own.
    expected = [(3 + 0.5) / (5 + 1), 0.5, (3 + 0.5) / (3 + 1), 0.5]
    pd.testing.assert_frame_equal(encoded, pd.DataFrame({"shop": expected}, index=X.index))
    # The totals froze on the 9th, whatever the time of a new row.
    assert list(encoder.transform(X)["shop"]) == pytest.approx([expected[0]] * 4)


def test_a_negative_weight_is_refused() -> None:
    with pytest.raises(ValueError, match=r"sample_weight\[1\] is negative"):
        TargetEncoder().fit([["a"], ["b"]], [0, 1], sample_weight=[1, -1])


def test_a_time_may_be_a_position_and_a_number() -> None:
    X = [["a", 20_002], ["a", 20_001], ["b", 20_003]]
    encoder = TargetEncoder(time=-1, time_unit="d", smoothing=0, prior=0.5)
    assert_array_equal(encoder.fit_transform(X, [0, 1, 0]), [[1], [0.5], [0.5]])
    assert_array_equal(encoder.transform(X), [[0.5], [0.5], [0]])
    assert list(encoder.get_feature_names_out()) == ["x0"]


def test_noise_teaches_a_model_nothing_and_signal_does() -> None:
    random = np.random.default_rng(2)
    X = pd.DataFrame({"noise": random.integers(700, size=2000), "signal": random.integers(2, size=2000)})
    y = random.random(2000) < 0.2 + 0.6 * X["signal"]
    encoder = TargetEncoder()
    assert roc_auc_score(y, encoder.fit_transform(X, y)[:, 0]) == pytest.approx(0.5, abs=0.05)
    assert roc_auc_score(y, encoder.transform(X)[:, 0]) > 0.75
    assert cross_val_score(make_pipeline(TargetEncoder(), LogisticRegression()), X, y, cv=2).mean() > 0.75


def test_the_seed_decides_the_values_of_clones_and_pickles() -> None:
    X = pl.DataFrame({"mean0": list("aabbab") * 5, "${HOME}": list("xyz") * 10})
    y = [0, 1, 1, 0, 1] * 6
    encoder = TargetEncoder(random_state=7, noise=0.1)
    encoded = encoder.fit_transform(X, y)
    assert_array_equal(clone(encoder).fit_transform(X, y), encoded)
    assert (clone(encoder).set_params(random_state=np.random.RandomState(1)).fit_transform(X, y) != encoded).all()
    assert_array_equal(pickle.loads(pickle.dumps(encoder)).transform(X), encoder.transform(X))


def test_long_ids_keep_their_digits_beside_a_column_of_floats() -> None:
    X = pd.DataFrame({"card": [2**60, 2**60 + 1], "rate": [0.5, np.nan]})
    cards = json.loads(TargetEncoder().fit(X, [0, 1]).model_)["tables"][0]["categories"]
    assert [card["key"] for card in cards] == [[str(2**60)], [str(2**60 + 1)]]
    with pytest.warns(streamenc.StreamencWarning, match="last digits"):
        TargetEncoder().fit(X.to_numpy(), [0, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "1d"}, "window needs the rows' times"),
        ({"time": "when"}, "not a column of X"),
        ({"smoothing": -1}, "smoothing"),
        ({"scheme": "folds"}, "scheme"),
        ({"target_type": "binary"}, "3 values"),
    ],
)
def test_a_wrong_option_is_a_value_error(options: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        TargetEncoder(**options).fit_transform([["a", "x"], ["b", "x"], ["a", "y"]], [0, 1, 2])


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (pd.to_datetime(["2025-01-01", None]), {}, "^X: row 2, counting from 1: .*fill it in, or drop the row$"),
        ([1, 2], {}, "set time_unit to .*convert the column to times$"),
        ([1, 2], {"time_unit": "weeks"}, "^time_unit: "),
        ([1, 2], {"time_unit": "s", "delay": "soon"}, "^delay: "),
        ([1, 2], {"time_unit": "s", "smoothing": -1}, "^smoothing: "),
    ],
)
def test_errors_speak_of_parameters_and_not_of_a_config(times: Any, options: dict[str, Any], message: str) -> None:
    with pytest.raises(streamenc.Error, match=message):
        TargetEncoder(time="at", **options).fit(pd.DataFrame({"at": times, "shop": "a"}), [0, 1])


@pytest.mark.parametrize(
    ("times", "delay", "message"), [([1, 2, 3], "1h", "only the prior"), ([1, 1, 1], None, "all rows have one time")]
)
def test_times_that_hide_every_label_are_warned_of(times: list[int], delay: str | None, message: str) -> None:
    encoder = TargetEncoder(time="at", time_unit="s", delay=delay, prior=0.3)
    with pytest.warns(streamenc.StreamencWarning, match=message):
        encoded = encoder.fit_transform(pd.DataFrame({"shop": "a", "at": times}), [0, 1, 1])
    assert_array_equal(encoded, [[0.3]] * 3)


def test_amounts_that_are_taken_for_classes_are_warned_of() -> None:
    X, y = [["a"]] * 60, np.arange(60) // 2
    with pytest.warns(streamenc.StreamencWarning, match="30 different whole numbers"):
        TargetEncoder().fit(X, y)
    assert TargetEncoder(target_type="multiclass").fit_transform(X, y).shape == (60, 30)


def test_a_column_with_no_name_is_encoded() -> None:
    X = pd.DataFrame({"": ["a", "b"], "x0": "c"})
    encoded = TargetEncoder(smoothing=0).set_output(transform="pandas").fit(X, [0, 1]).transform(X)
    assert encoded.to_dict("list") == {"": [0, 1], "x0": [0.5, 0.5]}
