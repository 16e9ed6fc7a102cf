"""A config as a dict that keeps its YAML's comments. Only the binary judges what is in it."""

import io
import os
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedBase, CommentedMap
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import RoundTripRepresenter

from ._errors import UsageError
from ._spelling import duration


class Config(CommentedMap):
    """A dict with the keys of docs/config.md. ``str`` gives its YAML, with any comments that it was read with."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.parse(Path(path).read_text(encoding="utf-8"), name=os.fspath(path))

    @classmethod
    def parse(cls, text: str, name: str = "config") -> Self:
        try:
            parsed = _yaml().load(text)
        except YAMLError as error:
            # Its own text quotes the line, which may hold a secret.
            mark = getattr(error, "problem_mark", None)
            place = f"{name}:{mark.line + 1}" if mark else name
            raise UsageError(f"{place}: this is not valid YAML; streamenc fields -c FILE says why") from None
        if not isinstance(parsed, CommentedMap):
            raise UsageError(f"{name}: a config is a mapping, with keys such as features")
        config = cls(parsed)
        parsed.copy_attributes(config)
        return config

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the YAML that ``streamenc run`` takes."""
        Path(path).write_text(str(self), encoding="utf-8")

    def __str__(self) -> str:
        text = io.StringIO()
        _yaml().dump(self, text)
        return text.getvalue()

    def __reduce__(self) -> tuple[Callable[[str], Self], tuple[str]]:
        return self.parse, (str(self),)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Constructor = _Constructor
    yaml.Representer = _Representer
    yaml.preserve_quotes = True
    yaml.width = 1 << 20
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


class _Constructor(RoundTripConstructor):
    def construct_as_written(self, node: Any) -> object:
        """The binary takes text as it stands, so 007, 1.50 and True must be written back as they were."""
        text: str = node.value
        if text in ("true", "false"):
            return text == "true"
        for number in (int, float):
            try:
                if str(number(text)) == text:
                    return number(text)
            except ValueError:
                continue
        return text


for _tag in ("bool", "int", "float", "timestamp"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _Constructor.construct_as_written)


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        """A list that two features happen to share gets no anchor."""
        return not isinstance(data, CommentedBase) or bool(super().ignore_aliases(data))

    def represent_other(self, value: Any) -> Any:
        if isinstance(value, Config):
            return self.represent_dict(value)
        if isinstance(value, Mapping):
            return self.represent_data(dict(value))
        if isinstance(value, timedelta):
            return self.represent_data(duration(value))
        if isinstance(value, os.PathLike):
            return self.represent_data(os.fsdecode(value))
        if hasattr(value, "tolist"):  # NumPy's and pandas' scalars, arrays and indexes
            return self.represent_data(value.tolist())
        raise TypeError(f"a config cannot hold a {type(value).__name__}; use dicts, lists, text, numbers and durations")


_Representer.add_multi_representer(object, _Representer.represent_other)
