"""Lookups on a running pipeline; see docs/http.md.

Requests, and so the token, go only to the URLs that the caller gave: not to a proxy from the environment, and not to
wherever a redirect points. No repr or error has the token.
"""

import json
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self, overload
from urllib.parse import urlencode

import urllib3

from ._errors import RefusedError, UnavailableError
from ._spelling import json_value

_PATH = "/v1/encode"
_PORTS = {"http": 80, "https": 443}
_EXCERPT = 500

At = Literal["now", "event"] | datetime | None


@dataclass(frozen=True)
class Answer:
    """What an event would get if it came next on the topic."""

    features: dict[str, float | None]
    # The time that was used. With no ``at``, it is None before the pipeline's first event.
    as_of: datetime | None
    # The time asked for was before the pipeline's clock, which was used instead.
    late: bool
    lag_seconds: float


class _InstanceFailed(Exception):
    """Another instance may do better: the one at ``owner``, if that is set."""

    def __init__(self, cause: str, owner: str | None = None) -> None:
        super().__init__(cause)
        self.owner = owner


class Client:
    """Asks a pipeline's instances for features, and tries the next one when one fails.

    It keeps its connections, and starts with the instance that last answered. Threads may share it.
    ``timeout`` is in seconds, to connect to each instance and for each read from it. ``tls`` holds a private
    authority or a client's certificate.
    """

    def __init__(
        self,
        urls: str | Sequence[str],
        *,
        token: str | None = None,
        timeout: float = 2.0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        given = [urls] if isinstance(urls, str) else urls
        self._urls = list(dict.fromkeys(_base_url(url, position) for position, url in enumerate(given)))
        if not self._urls:
            raise ValueError("urls is empty; give at least one, such as http://127.0.0.1:9464")
        # A token that is read from a file ends in a line break.
        self._token = (token or "").strip()
        # Checked here, because the error of http.client would quote it.
        if not (self._token.isascii() and self._token.isprintable()):
            raise ValueError("the token has a character that a header cannot; give the text of http.token")
        headers = {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        self._pool = urllib3.PoolManager(
            num_pools=len(self._urls), maxsize=32, headers=headers, timeout=timeout, retries=False, ssl_context=tls
        )
        self._first = 0

    def __repr__(self) -> str:
        return f"Client({self._urls!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.clear()

    @overload
    def encode(self, event: Mapping[Any, object], *, at: At = None, partition: int | None = None) -> Answer: ...
    @overload
    def encode(
        self, event: Sequence[Mapping[Any, object]], *, at: At = None, partition: int | None = None
    ) -> list[Answer]: ...

    def encode(
        self,
        event: Mapping[Any, object] | Sequence[Mapping[Any, object]],
        *,
        at: At = None,
        partition: int | None = None,
    ) -> Answer | list[Answer]:
        """The answer for an event, or a list of answers for a list of events. A lookup changes nothing.

        ``at`` is "now", "event" for the event's own time, or a datetime with a zone. Without it, the answer is for
        just after the pipeline's last event.
        """
        query = urlencode({k: json_value(v) for k, v in [("at", at), ("partition", partition)] if v is not None})
        body = json.dumps(json_value(event), separators=(",", ":")).encode()
        first = self._first
        untried = self._urls[first:] + self._urls[:first]
        causes = []
        while untried:
            url = untried.pop(0)
            try:
                answer = self._ask(url, query, body)
            except _InstanceFailed as failure:
                causes.append(f"{url}: {failure}")
                if failure.owner in untried:
                    untried.remove(failure.owner)
                    untried.insert(0, failure.owner)
                continue
            self._first = self._urls.index(url)
            return answer
        raise UnavailableError("no instance answered\n  " + "\n  ".join(causes))

    def _ask(self, url: str, query: str, body: bytes) -> Answer | list[Answer]:
        target = f"{url}{_PATH}?{query}" if query else url + _PATH
        try:
            response = self._pool.urlopen("POST", target, body=body, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            raise _InstanceFailed(self._shown(str(error))) from None
        if response.status == 200:
            return _answers(response.data)
        if location := response.get_redirect_location():
            raise self._redirected(location)
        code, cause = map(self._shown, _refusal(response.data))
        message = f"{response.status} {code}".strip() + f": {cause}"
        # A refusal that has no code is a proxy's or a stranger's, and says nothing of the other instances.
        if response.status >= 500 or not code:
            raise _InstanceFailed(message)
        raise RefusedError(f"{url}: {message}", response.status, code)

    def _redirected(self, location: str) -> _InstanceFailed:
        """A redirect is never followed. It only says which of the given instances to try next."""
        named = location.partition(_PATH)[0]
        try:
            owner = _base_url(named, 0)
        except ValueError:
            return _InstanceFailed("it redirects to an address that is not an instance's")
        if owner not in self._urls:
            return _InstanceFailed(f"it redirects to {self._shown(named)}, which is not among the URLs; add it")
        return _InstanceFailed(f"it redirects to {owner}", owner)

    def _shown(self, text: str) -> str:
        """Whatever answered may have echoed the request."""
        if self._token:
            for spelling in (self._token, json.dumps(self._token)[1:-1], repr(self._token)[1:-1]):
                text = text.replace(spelling, "[token]")
        return text[:_EXCERPT]


def _base_url(url: str, position: int) -> str:
    """One spelling for each instance. The error does not quote a URL that may hold a secret."""
    try:
        parts = urllib3.util.parse_url(url)
    except ValueError:
        parts = urllib3.util.Url()
    if parts.scheme not in _PORTS or not parts.host or parts.auth or parts.query or parts.fragment:
        raise ValueError(f"urls[{position}] must be like http://HOST:PORT, with no password or query; use token=")
    return f"{parts.scheme}://{parts.host}:{parts.port or _PORTS[parts.scheme]}{(parts.path or '').rstrip('/')}"


def _answers(data: bytes) -> Answer | list[Answer]:
    try:
        parsed = json.loads(data)
        return [_answer(one) for one in parsed] if isinstance(parsed, list) else _answer(parsed)
    except (ValueError, TypeError, LookupError, AttributeError):
        raise _InstanceFailed("it answered 200, but not with features; is it streamenc?") from None


def _answer(parsed: Mapping[str, Any]) -> Answer:
    return Answer(
        features={name: None if value is None else float(value) for name, value in parsed["features"].items()},
        as_of=parsed["as_of"] and datetime.fromisoformat(parsed["as_of"]),
        late=parsed.get("late", False),
        lag_seconds=float(parsed["lag_seconds"]),
    )


def _refusal(data: bytes) -> tuple[str, str]:
    """Its code and its cause."""
    try:
        parsed = json.loads(data)
        return str(parsed["code"]), str(parsed["error"])
    except (ValueError, TypeError, LookupError):
        return "", data.decode(errors="replace").strip()
