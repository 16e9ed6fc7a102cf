"""Shows how far a long job has got."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

# It is told the stage, and how much of what total is done.
Listener: TypeAlias = Callable[[str, int, int], object]
# None shows a line in a terminal or a notebook, True does so anywhere, and False nowhere.
Progress: TypeAlias = Listener | bool | None

QUIET_SECONDS = 1.0


@contextmanager
def listening(progress: Progress) -> Iterator[Listener]:
    if callable(progress):
        yield progress
        return
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        line = _Line(after=QUIET_SECONDS)
    else:
        line = _Line(after=0)
    try:
        yield line.show if progress else lambda *_: None
    finally:
        line.clear()


class _Line:
    """One line of standard error, which is written over."""

    def __init__(self, after: float) -> None:
        self._start = time.monotonic() + after
        self._width = 0

    def show(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() < self._start:
            return
        text = f"streamenc: {stage} {min(done / max(total, 1), 1):.0%}"
        print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = max(self._width, len(text))

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
