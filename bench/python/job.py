"""What the peers share: the four means, and a command line of INPUT OUTPUT."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

FIELDS = ["card", "device", "merchant", "mcc"]
LABEL = "declined"
SMOOTHING = 10
FIRST_PRIOR = 0.5


def run(encode: Callable[[Path, Path], None]) -> None:
    """Encode the file on the command line, and print the seconds that it took."""
    source, target = map(Path, sys.argv[1:])
    began = time.perf_counter()
    encode(source, target)
    print(time.perf_counter() - began)
