"""Failover and secrecy, against stand-ins on loopback. test_live.py has the real server."""

import json
import socket
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import streamenc

TOKEN = 'hunter2"secret'
ANSWER = {"features": {"risk": 0.25, "gap": None}, "as_of": "2025-01-01T00:00:00.5Z", "lag_seconds": 0}


@dataclass
class Instance:
    url: str = ""
    # The path and the Authorization of each request.
    requests: list[tuple[str, str | None]] = field(default_factory=list)


Start = Callable[..., Instance]


@pytest.fixture
def start() -> Iterator[Start]:
    servers = []

    def start(status: int = 200, body: object = ANSWER, location: str = "") -> Instance:
        instance = Instance()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["Content-Length"]))
                instance.requests.append((self.path, self.headers["Authorization"]))
                self.send_response(status)
                if location:
                    self.send_header("Location", location)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_: object) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        servers.append(server)
        instance.url = f"http://127.0.0.1:{server.server_port}"
        return instance

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def dead() -> Iterator[socket.socket]:
    """A port of ours that refuses connections, or once it listens, never answers."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield port


def url_of(port: socket.socket) -> str:
    return f"http://127.0.0.1:{port.getsockname()[1]}"


def test_it_tries_the_next_instance_and_then_stays_with_it(start: Start, dead: socket.socket) -> None:
    failing = [start(503, {"code": "not_owner", "error": "loading"}), start(404, "no route"), start(200, "a web page")]
    good = start()
    client = streamenc.Client([url_of(dead), *(one.url for one in failing), good.url + "/"], token=TOKEN + "\n")
    answer = client.encode({"shop": "acme"})
    assert answer == streamenc.Answer({"risk": 0.25, "gap": None}, datetime(2025, 1, 1, 0, 0, 0, 500000, UTC), False, 0)

    client.encode({}, at=datetime(2025, 1, 1, 2, tzinfo=timezone(timedelta(hours=2))), partition=0)
    assert [len(one.requests) for one in failing] == [1, 1, 1]
    assert good.requests == [
        ("/v1/encode", f"Bearer {TOKEN}"),
        ("/v1/encode?at=2025-01-01T00%3A00%3A00Z&partition=0", f"Bearer {TOKEN}"),
    ]


def test_an_instance_that_hangs_is_given_up(dead: socket.socket) -> None:
    dead.listen()
    with pytest.raises(streamenc.UnavailableError, match="timed out"):
        streamenc.Client(url_of(dead), timeout=0.05).encode({})


def test_a_refusal_of_the_event_is_not_tried_again(start: Start) -> None:
    other = start()
    client = streamenc.Client([start(400, {"code": "bad_field", "error": "shop is left out"}).url, other.url])
    with pytest.raises(streamenc.RefusedError, match="shop is left out") as caught:
        client.encode({})
    assert (caught.value.status, caught.value.code, other.requests) == (400, "bad_field", [])


def test_a_redirect_to_a_given_instance_goes_straight_there(start: Start) -> None:
    passed_over, owner = start(), start()
    redirecting = start(307, location=f"{owner.url}/v1/encode?redirected=true")
    streamenc.Client([redirecting.url, passed_over.url, owner.url], token=TOKEN).encode({})
    assert (len(passed_over.requests), len(owner.requests)) == (0, 1)


@pytest.mark.parametrize("status", [301, 307, 308])
def test_no_other_host_hears_of_a_lookup(start: Start, status: int, monkeypatch: pytest.MonkeyPatch) -> None:
    stranger = start()
    monkeypatch.setenv("http_proxy", stranger.url)
    monkeypatch.delenv("no_proxy", raising=False)
    client = streamenc.Client(start(status, location=f"{stranger.url}/v1/encode").url, token=TOKEN)
    with pytest.raises(streamenc.UnavailableError, match=f"{stranger.url}, which is not among the URLs"):
        client.encode({})
    assert stranger.requests == []


def test_the_token_is_never_shown(start: Start, dead: socket.socket) -> None:
    echo = f"the header was Bearer {TOKEN}"
    down = [url_of(dead), start(502, echo).url, start(307, location=f"{url_of(dead)}/{TOKEN}").url]
    refusing = start(401, {"code": "unauthorized", "error": echo}).url
    with_password = url_of(dead).replace("//", "//me:hunter2@")
    bad_token = f"{TOKEN}\nX: y"
    attempts: list[Callable[[], object]] = [
        lambda: streamenc.Client(down, token=TOKEN).encode({}),
        lambda: streamenc.Client(refusing, token=TOKEN).encode({}),
        lambda: streamenc.Client(refusing, token=bad_token),
        lambda: streamenc.Client(with_password),
    ]
    for attempt in attempts:
        with pytest.raises((streamenc.Error, ValueError)) as caught:
            attempt()
        assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert repr(streamenc.Client(refusing, token=TOKEN)) == f"Client(['{refusing}'])"
