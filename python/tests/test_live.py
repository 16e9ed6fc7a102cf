"""A value is one category in a frame, on a topic and in a lookup."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import streamenc

MOMENT = pd.Timestamp("2024-03-04 13:05:00.25")
# A value as pandas holds it, with its dtype, and as a producer writes it in JSON.
VALUES: dict[str, tuple[Any, Any, Any]] = {
    "floated": (7.0, "float64", 7),
    "missing": (np.nan, "float64", None),
    "long": (2**60 + 1, "Int64", 2**60 + 1),
    "absent": (pd.NA, "Int64", None),
    "unsigned": (2**63 + 1, "uint64", 2**63 + 1),
    "single": (0.1, "float32", 0.1),
    "coded": (7.0, "category", 7),
    "truth": (True, "boolean", True),
    "text": ("007", "string", "007"),
    "zoned": (MOMENT.tz_localize("Europe/Paris"), None, "2024-03-04T12:05:00.25Z"),
    "local": (MOMENT.floor("min"), "datetime64[s]", "2024-03-04T13:05:00"),
    "day": (date(2024, 3, 4), object, "2024-03-04"),
    "price": (Decimal("1.50"), object, "1.50"),
    "uuid": (UUID(int=1), object, "00000000-0000-0000-0000-000000000001"),
}
TOKEN = "a-token-for-this-test"


@contextmanager
def running(*arguments: str | Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([streamenc.binary(), *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as port:
        return f"127.0.0.1:{port.getsockname()[1]}"


def wait_for_clock(client: streamenc.Client, moment: datetime) -> None:
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(streamenc.UnavailableError):
            as_of = client.encode(dict.fromkeys(VALUES)).as_of
            if as_of and as_of > moment:
                return
        time.sleep(0.1)
    pytest.fail(f"the pipeline did not reach {moment}")


@pytest.mark.filterwarnings("ignore:field (missing|absent) is missing in every event")
def test_production_finds_the_categories_that_a_frame_taught(tmp_path: Path) -> None:
    frame = pd.DataFrame({name: pd.Series([value] * 2, dtype=dtype) for name, (value, dtype, _) in VALUES.items()})
    frame["at"] = pd.to_datetime(["2025-01-01", "2025-01-02"], utc=True)
    from_pandas = {name: frame[name].iloc[0] for name in VALUES}
    from_producer = {name: written for name, (_, _, written) in VALUES.items()}
    features = [{"name": f"{name}_seen", "kind": "count", "by": [name]} for name in VALUES]
    # Twice in the frame, and once on the topic.
    seen = {f"{name}_seen": 3 for name in VALUES}
    address = free_address()
    path = tmp_path / "c.yaml"

    with ExitStack() as stack:
        any_port = "127.0.0.1:0"
        dev = stack.enter_context(running("dev", "--kafka", any_port, "--registry", any_port, "--redis", any_port))
        assert dev.stdout
        config = streamenc.Config.parse("".join(dev.stdout.readline() for _ in range(5)))
        config.update(name="test", event={"time": "at"}, features=features, http={"listen": address, "token": TOKEN})
        config["kafka"].update(input="in", output="out", format="json")
        config.save(path)
        streamenc.backfill(frame, config, until="2025-01-03", snapshot=tmp_path / "seed")

        event = json.dumps(from_producer | {"at": "2025-01-04"})
        publish = ["publish", "-c", path, "-i", "-", "--input-format", "jsonl"]
        subprocess.run([streamenc.binary(), *map(str, publish)], input=event, text=True, check=True)
        stack.enter_context(running("run", "-c", path, "--seed", tmp_path / "seed"))

        client = stack.enter_context(streamenc.Client(f"http://{address}", token=TOKEN))
        wait_for_clock(client, datetime(2025, 1, 4, tzinfo=UTC))
        answers = client.encode([from_producer, from_pandas, dict.fromkeys(VALUES, "unseen")], at="now")
        assert [answer.features for answer in answers] == [seen, seen, dict.fromkeys(seen, 0)]

        with pytest.raises(streamenc.RefusedError, match="bad_field.*floated"):
            client.encode({"floated": [1, 2]})
        with pytest.raises(streamenc.RefusedError, match="401 unauthorized"):
            streamenc.Client(f"http://{address}", token="wrong").encode(from_producer)
