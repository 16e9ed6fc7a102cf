"""A transformer for scikit-learn, over the commands fit, backfill and transform."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa

try:
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.multiclass import type_of_target
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("streamenc.TargetEncoder needs scikit-learn 1.6 or later: pip install scikit-learn") from error

from . import _transfer
from ._binary import Job, start_job
from ._commands import config_file
from ._config import Config
from ._errors import Error, UsageError, warn
from ._frames import Column, Columns, Matrix, source_of

Floats = npt.NDArray[np.float64]
Duration = str | timedelta

_TARGET_TYPES = ("binary", "multiclass", "continuous")
# More whole numbers than this are likelier to be amounts than classes.
_MOST_NUMBERED_CLASSES = 20
# The binary's errors speak of a config and of flags, where the caller has only parameters.
_REWORDINGS = {
    r" \(to set bad rows aside.*\)$": "",
    r"^X: row (\d+):": r"X: row \1, counting from 1:",
    r"the time is missing": "the time is missing; fill it in, or drop the row",
    r"event\.time_unit": "time_unit",
    r", or for digits that spell a date, event\.time_format.*": ", or convert the column to times",
    r"^config:[\d:]+ (features\[\d+\]|targets\.target|event)?\.?": "",
}


class TargetEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replaces each column's categories with a smoothed mean of the target.

    ``fit_transform`` keeps each row's own label out of its values. With ``time``, a row sees only the labels known
    before it, as in ``backfill``. Otherwise it sees the rows that ``scheme`` allows, as in ``streamenc fit``.
    ``transform`` uses the totals that were frozen at the end, so ``fit(X, y).transform(X)`` leaks.

    Parameters
    ----------
    smoothing : float or "auto"
        The prior's weight, in labels.
    prior : float or "running"
        What a mean shrinks toward. "running" is the mean of all labels that the row may see.
    min_count : float
        A category of less weight than this gets the prior.
    target_type : "auto", "binary", "multiclass" or "continuous"
        "auto" asks ``type_of_target``, which takes whole numbers for classes.
    time : str, int or None
        The name or position of the column of times. It is not encoded, and is not in the output.
    time_unit : str or None
        What the times count, if they are numbers: "d", "h", "m", "s", "ms", "us" or "ns".
    delay, window, half_life : str, timedelta or None
        With ``time``: how long after its row a label is known, how long it counts, and how soon its weight halves.
    scheme : "permutation", "kfold", "loo" or "full"
        Without ``time``: the rows that a row sees.
    permutations : int
        The random orders that "permutation" averages.
    folds : int
        The folds of "kfold".
    shuffle : bool
        Whether "kfold" shuffles the rows first.
    noise : float
        ``fit_transform`` adds Gaussian noise with deviation noise / sqrt(max(n, 1)).
    random_state : int, RandomState or None
        Decides orders, shuffles and noise.

    Attributes
    ----------
    config_ : Config
        The config that was run.
    model_ : bytes
        The frozen totals, as the JSON file that ``streamenc transform`` takes.
    target_type_ : str
    classes_ : ndarray or None
        The sorted labels of a target that is not continuous. A binary target's mean is the share of the last.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    model_: bytes

    def __init__(
        self,
        *,
        smoothing: float | Literal["auto"] = 10.0,
        prior: float | Literal["running"] = "running",
        min_count: float = 0.0,
        target_type: Literal["auto", "binary", "multiclass", "continuous"] = "auto",
        time: str | int | None = None,
        time_unit: str | None = None,
        delay: Duration | None = None,
        window: Duration | None = None,
        half_life: Duration | None = None,
        scheme: Literal["permutation", "kfold", "loo", "full"] = "permutation",
        permutations: int = 4,
        folds: int = 5,
        shuffle: bool = True,
        noise: float = 0.0,
        random_state: int | np.random.RandomState | None = 42,
    ) -> None:
        self.smoothing = smoothing
        self.prior = prior
        self.min_count = min_count
        self.target_type = target_type
        self.time = time
        self.time_unit = time_unit
        self.delay = delay
        self.window = window
        self.half_life = half_life
        self.scheme = scheme
        self.permutations = permutations
        self.folds = folds
        self.shuffle = shuffle
        self.noise = noise
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the totals for ``transform``. To encode the training rows, use ``fit_transform``."""
        self._fit(X, y, sample_weight, encode=False)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Learn the totals, and encode each row without its own label."""
        return self._fit(X, y, sample_weight, encode=True)

    def transform(self, X: Any) -> Any:
        """Encode new rows with the frozen totals. A category that was not seen gets the prior."""
        check_is_fitted(self)
        columns = self._columns(X, reset=False)
        names = self._input_names()
        with _start_job() as job:
            data = _transfer.write(pa.Table.from_arrays(columns, names), job.folder / "X")
            model = job.folder / "model"
            model.write_bytes(self.model_)
            output = job.folder / "encoded.parquet"
            job.run("transform", model=model, input=data, output=output)
            return _as_array(_transfer.read_added(output, len(names)))

    def get_feature_names_out(self, input_features: Any = None) -> npt.NDArray[np.object_]:
        """Each column's own name, or for multiclass NAME_CLASS, as from scikit-learn's TargetEncoder."""
        check_is_fitted(self)
        checked = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names = [name for position, name in enumerate(checked) if position != self._time_position]
        if self.target_type_ == "multiclass":
            names = [f"{name}_{label}" for name in names for label in self.classes_]
        return np.asarray(names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any, encode: bool) -> Floats | None:
        # A fit that fails must not leave the last one's totals under the new columns' names.
        if self.__sklearn_is_fitted__():
            del self.model_
        if y is None:
            raise ValueError("TargetEncoder requires y to be passed, but the target y is None")
        columns = self._columns(X, reset=True)
        names = self._input_names()
        self._time_position = self._find_time(names)

        target = {"field": _transfer.unused_name("y", names)}
        columns.append(self._labels(y))
        if sample_weight is not None:
            target["weight"] = _transfer.unused_name("sample_weight", names)
            columns.append(_weights(sample_weight))
        check_consistent_length(*(range(len(column)) for column in columns))
        sent = [*names, *target.values()]
        self.config_ = self._config(names, target)

        with _start_job() as job:
            model = job.folder / "model"
            output = job.folder / "encoded.parquet"
            job.run(
                "fit" if self.time is None else "backfill",
                config=config_file(job, self.config_),
                input=_transfer.write(pa.Table.from_arrays(columns, sent), job.folder / "X"),
                model=model,
                **({"output": output} | self._encoding_flags() if encode else {}),
            )
            self.model_ = model.read_bytes()
            encoded = _as_array(_transfer.read_added(output, len(sent))) if encode else None
        if self.time is not None:
            self._warn_if_nothing_was_known(columns[self._time_position or 0], encode)
        return encoded

    def _warn_if_nothing_was_known(self, times: Column, encoded: bool) -> None:
        if self.delay is not None and not json.loads(self.model_)["tables"][0]["categories"]:
            warn(
                f"with delay={self.delay!r}, no label counts at the last row's time, so transform gives only "
                "the prior; use a longer history or a shorter delay, or check time_unit"
            )
        elif encoded and len(times) > 1 and len(times.unique()) == 1:
            warn("all rows have one time, so none sees a label, and each gets the prior; leave out time=")

    def _columns(self, X: Any, reset: bool) -> list[Column]:
        """A frame is read by column. As one array, its integers could become floats and lose digits."""
        source: Columns | None = source_of(X)
        if source is None:
            # Left to itself, NumPy would give the columns of a list one type.
            dtype = object if isinstance(X, list | tuple) else None
            X = check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self)
            source = Matrix(X)
        elif 0 in X.shape:
            raise ValueError(f"X has the shape {X.shape}; TargetEncoder needs at least one row and one column")
        validate_data(self, X, skip_check_array=True, reset=reset)
        return [source.column(position) for position in range(X.shape[1])]

    def _input_names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            names = list(self.feature_names_in_)
            # A config cannot name a column that has no name.
            return [name if name.strip() else _transfer.unused_name(f"x{at}", names) for at, name in enumerate(names)]
        return [f"x{position}" for position in range(self.n_features_in_)]

    def _find_time(self, names: list[str]) -> int | None:
        if self.time is None:
            for option in ("time_unit", "delay", "window", "half_life"):
                if getattr(self, option) is not None:
                    raise UsageError(f"{option} needs the rows' times; name their column with time=")
            return None
        if len(names) == 1:
            raise UsageError("X has no column to encode besides the time; add one")
        if isinstance(self.time, Integral) and -len(names) <= int(self.time) < len(names):
            return int(self.time) % len(names)
        if self.time not in names:
            raise UsageError(f"time={self.time!r} is not a column of X; the columns are {names}")
        return names.index(str(self.time))

    def _labels(self, y: Any) -> Column:
        """Classes go as their positions in classes_, so that any type of label will do."""
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        kind = type_of_target(y, input_name="y") if self.target_type == "auto" else self.target_type
        if kind not in _TARGET_TYPES:
            raise UsageError(f"Unknown label type: {kind}; set target_type to one of {', '.join(_TARGET_TYPES)}")
        self.target_type_ = kind
        self.classes_: Any = None
        if kind == "continuous":
            return pa.array(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"))
        self.classes_, codes = np.unique(y, return_inverse=True)
        if kind == "binary" and len(self.classes_) > 2:
            raise UsageError(f"y has {len(self.classes_)} values, so it is not binary; choose another target_type")
        if self.target_type == "auto" and y.dtype.kind in "iuf" and len(self.classes_) > _MOST_NUMBERED_CLASSES:
            warn(
                f"y has {len(self.classes_):,} different whole numbers, which are taken for classes, so each column "
                'becomes that many; set target_type to "continuous" if they are amounts, or else to "multiclass"'
            )
        if kind == "binary" and self.classes_.tolist() == [1]:
            codes += 1  # labels that are all 1 have the mean 1
        return pa.array(codes)

    def _config(self, names: list[str], fields: dict[str, str]) -> Config:
        target: dict[str, Any] = {**fields, "type": self.target_type_, **_given(delay=self.delay)}
        if self.target_type_ == "multiclass":
            target["classes"] = list(range(len(self.classes_)))
        options = _given(
            smoothing=self.smoothing,
            prior=None if self.prior == "running" else self.prior,
            min_count=self.min_count or None,
            window=self.window,
            half_life=self.half_life,
        )
        # No feature's column may have the name of one of X's.
        stem = "mean"
        while any(name.strip().casefold().startswith(stem) for name in names):
            stem = "_" + stem
        features = [
            {"name": f"{stem}{position}", "by": [_literal(name)], **options}
            for position, name in enumerate(names)
            if position != self._time_position
        ]
        config = Config()
        if self._time_position is not None:
            config["event"] = _given(time=_literal(names[self._time_position]), time_unit=self.time_unit)
        config["targets"] = {"target": target}
        config["features"] = features
        return config

    def _encoding_flags(self) -> dict[str, Any]:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        flags: dict[str, Any] = {"noise": self.noise, "random_seed": seed}
        if self.time is None:
            flags["scheme"] = self.scheme
            if self.scheme == "permutation":
                flags["permutations"] = self.permutations
            if self.scheme == "kfold":
                flags |= {"folds": self.folds, "shuffle": bool(self.shuffle)}
        return flags


@contextmanager
def _start_job() -> Iterator[Job]:
    try:
        with start_job(None) as job:
            yield job
    except Error as error:
        message = str(error)
        for pattern, words in _REWORDINGS.items():
            message = re.sub(pattern, words, message)
        raise type(error)(message) from None


def _given(**options: object) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _literal(name: str) -> str:
    """In a config, ${ starts a variable."""
    return name.replace("${", "$${")


def _weights(sample_weight: Any) -> Column:
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"sample_weight has the shape {weights.shape}; give one weight for each row")
    if weights.min() < 0:
        raise ValueError(f"sample_weight[{weights.argmin()}] is negative; give weights of 0 or more")
    if not weights.any():
        raise ValueError("every sample_weight is zero, so there is nothing to learn from")
    return pa.array(weights)


def _as_array(table: pa.Table) -> Floats:
    values = np.empty((table.num_rows, table.num_columns), order="F")
    for position, column in enumerate(table.columns):
        values[:, position] = column.to_numpy()
    return values
