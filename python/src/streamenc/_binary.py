"""Runs the binary, and turns its messages into exceptions, warnings and progress.

However a job ends, its process has gone and its folder is removed before the caller goes on.
"""

import json
import logging
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from ._errors import Error, UsageError, warn
from ._progress import Listener, Progress, listening
from ._spelling import duration

_log = logging.getLogger("streamenc")

_USAGE_STATUS = 2
_STOP_SECONDS = 5


def binary() -> Path:
    """The program that this package runs: the bundled one, unless STREAMENC_BINARY names another."""
    path = Path(os.environ.get("STREAMENC_BINARY") or Path(__file__).parent / "bin" / "streamenc")
    if not path.is_file():
        raise Error(f"there is no binary at {path}; install the package with pip, or set STREAMENC_BINARY to one")
    return path.absolute()


@dataclass(frozen=True)
class Outcome:
    stdout: str
    # The summary of a file command, as in docs/files.md. Other commands have an empty one.
    summary: Mapping[str, Any]


@contextmanager
def start_job(progress: Progress) -> Iterator["Job"]:
    with tempfile.TemporaryDirectory(prefix="streamenc-") as folder, listening(progress) as listener:
        yield Job(Path(folder), listener)


class Job:
    """A private folder for the files of one call, and the commands that run on them."""

    def __init__(self, folder: Path, listener: Listener) -> None:
        self.folder = folder
        self._listener = listener

    def run(self, command: str, /, **flags: object) -> Outcome:
        arguments = [str(binary()), "--messages=json", command, *_arguments(flags)]
        # With the binary's own temporary files in the folder, even SIGKILL leaves none.
        env = os.environ | {"TMPDIR": str(self.folder)}
        with tempfile.TemporaryFile(dir=self.folder) as stdout:
            process = subprocess.Popen(
                arguments, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE, env=env
            )
            try:
                messages = self._listen(process)
            except BaseException:
                _stop(process)
                raise
            stdout.seek(0)
            printed = self.without_folder(stdout.read().decode())
        return Outcome(printed, _conclude(messages, process.returncode))

    def without_folder(self, text: str) -> str:
        """Leave only the names of the job's files, since their folder means nothing to the caller."""
        return text.replace(f"{self.folder}{os.sep}", "")

    def _listen(self, process: subprocess.Popen[bytes]) -> list[dict[str, Any]]:
        assert process.stderr
        messages = []
        for line in process.stderr:
            message = _parse(line)
            if "stage" in message:
                self._listener(message["stage"], message["done"], message["total"])
            else:
                texts = {key: self.without_folder(value) for key, value in message.items() if isinstance(value, str)}
                messages.append(message | texts)
        process.stderr.close()
        process.wait()
        return messages


def _arguments(flags: Mapping[str, object]) -> Iterator[str]:
    """Spell keywords as flags. None and False leave one out, and a list repeats it."""
    for name, given in flags.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is None or value is False:
                continue
            flag = "--" + name.replace("_", "-")
            if _flag_text(value) == "-":
                raise UsageError(f"{name}='-' means standard input or output, which is not connected; name a file")
            yield flag if value is True else f"{flag}={_flag_text(value)}"


def _flag_text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return duration(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return str(value)


def _parse(line: bytes) -> dict[str, Any]:
    text = line.decode(errors="replace").rstrip()
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        return {"level": "ERROR", "msg": text}  # the Go runtime's, as when memory runs out


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ask first, so that the binary removes what it has begun beside the caller's outputs."""
    try:
        process.terminate()
        process.communicate(timeout=_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()
        process.wait()


def _conclude(messages: list[dict[str, Any]], status: int) -> Mapping[str, Any]:
    """Pass on the warnings, and then raise the error or return the summary."""
    errors = []
    summary = {}
    for message in messages:
        if message["level"] == "ERROR":
            errors.append(message["msg"])
        elif message["level"] == "WARN":
            warn(_with_details(message), message.get("kind", ""))
        elif "left_out" in message:
            summary = message
            _log.info(message["msg"])
        else:
            _log.info(_with_details(message))
    if status == 0:
        return summary
    if status < 0:
        errors.append(f"the binary was killed by signal {-status}; if nobody did that, memory may have run out")
    cause = "\n".join(errors) or f"the binary ended with status {status}, and gave no cause"
    is_usage = any(message.get("status") == _USAGE_STATUS for message in messages)
    raise UsageError(cause) if is_usage else Error(cause)


def _with_details(message: Mapping[str, Any]) -> str:
    details = [f"{key}={value}" for key, value in message.items() if key not in ("time", "level", "msg", "kind")]
    return " ".join([message["msg"], *details])
