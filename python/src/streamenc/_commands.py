"""backfill, report and init. A keyword that is not named here is the command's flag of that name."""

import html
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, overload

import pyarrow as pa

from . import _selection, _transfer
from ._binary import Job, Outcome, start_job
from ._config import Config
from ._errors import UsageError, warn
from ._frames import Frame, Source, source_of
from ._progress import Progress
from ._selection import FieldUse

AnyPath: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = Frame | AnyPath
AnyConfig: TypeAlias = Mapping[str, Any] | AnyPath
# With several label streams, a mapping from each target's name.
Labels: TypeAlias = Data | Sequence[Data] | Mapping[str, Data | Sequence[Data]] | None
FrameT = TypeVar("FrameT", bound=Frame)


@overload
def backfill(
    data: AnyPath,
    config: AnyConfig,
    *,
    output: AnyPath,
    labels: Labels = None,
    progress: Progress = None,
    **flags: object,
) -> Path: ...
@overload
def backfill(
    data: AnyPath,
    config: AnyConfig,
    *,
    output: None = None,
    labels: Labels = None,
    progress: Progress = None,
    **flags: object,
) -> None: ...
@overload
def backfill(
    data: FrameT, config: AnyConfig, *, labels: Labels = None, progress: Progress = None, **flags: object
) -> FrameT: ...


def backfill(
    data: Data, config: AnyConfig, *, labels: Labels = None, progress: Progress = None, **flags: Any
) -> Frame | Path | None:
    """Add to each row the features that a live run would have given it.

    A frame comes back as a new one of its type, with its index, order and dtypes. A path needs ``output``, which is
    returned, unless only a ``snapshot`` or a ``model`` is wanted. Other flags are such as ``with_labels=True``,
    ``until=``, ``rejects=`` and ``strict=True``.
    """
    output = flags.pop("output", None)
    if source_of(data) is not None and (output is not None or "output_format" in flags):
        raise UsageError("a frame comes back as a frame, so output= is only for a path; save the result yourself")
    with start_job(progress) as job:
        inputs = _Inputs(job, config)
        if isinstance(data, str | os.PathLike):
            _warn_of_lost_rows(inputs.run("backfill", data, labels, output=output, **flags))
            return Path(output) if output else None
        source = _source(data)
        trip = _transfer.RoundTrip(source, inputs.needed(source), job.folder / "data")
        encoded = job.folder / "encoded.parquet"
        _warn_of_lost_rows(inputs.run("backfill", trip.path, labels, output=encoded, **flags))
        result: Frame = trip.join(encoded)
        return result


def _warn_of_lost_rows(outcome: Outcome) -> None:
    """The command says this in its summary, which Python does not show."""
    if outcome.summary["left_out"] or outcome.summary["rejected"]:
        warn(f"not every row was used: {outcome.summary['msg'].partition('; ')[2]}", "rows_left_out")


@dataclass(frozen=True)
class Report:
    """What each feature is worth. A notebook shows the page, and ``print`` the scores."""

    # One page, with no scripts. It names categories, so share it as you would the data.
    html: str = field(repr=False)
    summary: str

    def save(self, path: AnyPath) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's styles do not reach the notebook.
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        return f'<iframe title="streamenc report" sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def report(
    data: Data,
    config: AnyConfig,
    *,
    labels: Labels = None,
    output: AnyPath | None = None,
    progress: Progress = None,
    **flags: object,
) -> Report:
    """Score each feature as backfill computes it, beside naive encoding. ``output`` also keeps the page in a file."""
    with start_job(progress) as job:
        inputs = _Inputs(job, config)
        page = Path(output or job.folder / "report.html")
        outcome = inputs.run("report", _as_file(data, job.folder / "data", inputs.needed), labels, output=page, **flags)
        return Report(job.without_folder(page.read_text(encoding="utf-8")), outcome.stdout.rstrip())


def init(
    data: Data,
    *,
    target: str | None = None,
    labels: Data | None = None,
    name: str = "events",
    progress: Progress = None,
    **flags: object,
) -> Config:
    """Write a first config for the data, with the evidence for each choice in its comments.

    ``name`` stands in for the name of a frame's file, from which the pipeline and its topics get theirs.
    """
    if getattr(target, "ndim", 0) or isinstance(target, list):
        raise TypeError(
            f"target is a {type(target).__name__}; put the labels in a column of the data, and give its name"
        )
    if not name or os.sep in name:
        raise UsageError(f"name={name!r} cannot name a pipeline; use letters, digits, '.', '_' and '-'")
    with start_job(progress) as job:
        flags["input"] = _as_file(data, job.folder / f"{name}.parquet", _convertible)
        if labels is not None:
            flags["labels"] = _as_file(labels, job.folder / f"{name}-labels.parquet", _convertible, "labels")
        return Config.parse(job.run("init", target=target, **flags).stdout)


def _convertible(source: Source) -> pa.Table:
    """init looks at every column, and one of odd objects is no reason to stop."""
    return _selection.convertible(source, on_error=lambda error: warn(f"init passes over a column: {error}"))


class _Inputs:
    """A config as a file, which decides what columns of a frame are sent."""

    def __init__(self, job: Job, config: AnyConfig) -> None:
        self._job = job
        self._config = config_file(job, config)

    @cached_property
    def _uses(self) -> list[FieldUse]:
        return [FieldUse(**use) for use in json.loads(self._job.run("fields", config=self._config, json=True).stdout)]

    def needed(self, events: Source) -> pa.Table:
        return _selection.needed(events, [use for use in self._uses if use.labels is None], self._uses)

    def run(self, command: str, events: AnyPath, labels: Labels, /, **flags: object) -> Outcome:
        by_target = labels if isinstance(labels, Mapping) else {"": [] if labels is None else labels}
        files: list[str] = []
        for target, given in by_target.items():
            for data in given if isinstance(given, list | tuple) else [given]:
                path = self._labels_file(data, target, f"labels-{len(files) + 1}" if files else "labels")
                files.append(f"{target}={path}" if target else path)
        return self._job.run(command, config=self._config, input=events, labels=files, **flags)

    def _labels_file(self, data: Any, target: str, name: str) -> str:
        def needed(labels: Source) -> pa.Table:
            own = [use for use in self._uses if use.labels and target in ("", use.labels)]
            return _selection.needed(labels, own, self._uses)

        return os.fspath(_as_file(data, self._job.folder / name, needed, "labels"))


def config_file(job: Job, config: AnyConfig) -> AnyPath:
    if isinstance(config, str) and "\n" in config:
        # The binary would quote it as a path, with any secret in it.
        raise UsageError("the config is text of several lines, and not a path; give streamenc.Config.parse(text)")
    if isinstance(config, str | os.PathLike):
        return config
    if not isinstance(config, Mapping):
        raise TypeError(f"the config is a {type(config).__name__}; give a dict, or the path of a YAML file")
    path = job.folder / "config"
    (config if isinstance(config, Config) else Config(config)).save(path)
    return path


def _source(data: object, argument: str = "data") -> Source:
    source = source_of(data)
    if source is None:
        raise TypeError(f"{argument} is a {type(data).__name__}; give a frame of pandas, Polars or Arrow, or a path")
    return source


def _as_file(data: Data, path: Path, choose: Callable[[Source], pa.Table], argument: str = "data") -> AnyPath:
    """A path as it is, or else the chosen columns of a frame in that file."""
    if isinstance(data, str | os.PathLike):
        return data
    return _transfer.write(choose(_source(data, argument)), path)
