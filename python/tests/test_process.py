import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest

import streamenc

COUNTING = {"features": [{"name": "seen", "kind": "count", "by": ["shop"]}]}


@pytest.fixture
def temporary(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    folder = tmp_path / "tmp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


def test_progress_goes_to_a_function_or_a_line(payments: pd.DataFrame, capsys: pytest.CaptureFixture[str]) -> None:
    told: list[tuple[str, int, int]] = []
    streamenc.backfill(payments, COUNTING, progress=lambda *state: told.append(state))
    assert told
    assert all(stage and 0 <= done <= total for stage, done, total in told)

    streamenc.backfill(payments, COUNTING)
    streamenc.backfill(payments, COUNTING, progress=False)
    assert capsys.readouterr() == ("", "")

    streamenc.backfill(payments, COUNTING, progress=True)
    *_, line, blank, rest = capsys.readouterr().err.split("\r")
    assert line.startswith("streamenc: ")
    assert (blank, rest) == (" " * len(line), "")


def test_no_file_outlasts_a_call(payments: pd.DataFrame, temporary: Path) -> None:
    def interrupt(*_: object) -> None:
        assert list(temporary.glob("*/data"))
        raise KeyboardInterrupt

    streamenc.backfill(payments, COUNTING)
    with pytest.raises(streamenc.Error):
        streamenc.backfill(payments[["id"]], COUNTING)
    with pytest.raises(KeyboardInterrupt):
        streamenc.backfill(payments, COUNTING, progress=interrupt)
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to Python alone", "to its group, as a terminal does"])
def test_ctrl_c_stops_the_binary(tmp_path: Path, temporary: Path, send: object) -> None:
    assert callable(send)
    os.mkfifo(tmp_path / "endless.csv")
    script = (
        "import signal, streamenc\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"streamenc.backfill('endless.csv', {COUNTING}, output='out.csv')"
    )
    python = subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    # A pipe holds far less than this, so the binary is reading by the time that it is written.
    with open(tmp_path / "endless.csv", "wb", buffering=0) as pipe:
        pipe.write(b"shop\n" + b"acme\n" * 200_000)
        send(python.pid, signal.SIGINT)
        assert python.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
        with pytest.raises(BrokenPipeError):
            pipe.write(b"acme\n")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["endless.csv", "tmp"]


@pytest.mark.parametrize(
    ("script", "message"),
    [("echo 'fatal error: out of memory' >&2; exit 2", "out of memory"), ("kill -9 $$", "killed by signal 9")],
)
def test_a_crash_is_an_error(
    payments: pd.DataFrame, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, script: str, message: str
) -> None:
    stand_in = tmp_path / "streamenc"
    stand_in.write_text(f"#!/bin/sh\n{script}\n")
    stand_in.chmod(0o755)
    monkeypatch.setenv("STREAMENC_BINARY", str(stand_in))
    with pytest.raises(streamenc.Error, match=message) as caught:
        streamenc.backfill(payments, COUNTING)
    assert not isinstance(caught.value, streamenc.UsageError)


def test_the_package_runs_as_the_command_and_loads_no_optional_library() -> None:
    version = subprocess.check_output([sys.executable, "-m", "streamenc", "version"], text=True)
    assert version.startswith("streamenc version")
    script = "import streamenc, sys; print(*{'pandas', 'polars', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
