#!/usr/bin/env bash
# Installs a wheel or a git URL in a clean environment outside the checkout, and uses it there with no Go.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH STREAMENC_BINARY

python3 -m venv venv
bare=$folder/venv/bin
# A wheel must not need Go even to be installed.
[[ $1 == *.whl ]] && tools=$bare || tools=$PATH
PATH=$tools venv/bin/pip install --quiet --disable-pip-version-check --no-compile "$1"

PATH=$bare streamenc version
PATH=$bare python - <<'PYTHON'
from importlib.resources import files

import pyarrow as pa
import streamenc

config = {"targets": {"y": {"field": "y"}}, "features": [{"name": "f", "by": ["c"], "smoothing": 0, "prior": 0.5}]}
encoded = streamenc.backfill(pa.table({"c": ["a", "a", "b"], "y": [1, 0, 1]}), config)
assert encoded["f"].to_pylist() == [0.5, 1, 0.5], encoded
assert files("streamenc").joinpath("py.typed").is_file()
print("It works, with", streamenc.binary())
PYTHON
