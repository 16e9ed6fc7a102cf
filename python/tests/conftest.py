from typing import Any

import pandas as pd
import pytest


@pytest.fixture
def config() -> dict[str, Any]:
    """The config of docs/walkthrough.md, whose values can be checked by hand."""
    return {
        "event": {"time": "paid", "id": "id"},
        "targets": {"fraud": {"labels": {"time": "reported", "value": 1, "default": 0, "horizon": "30d"}}},
        "features": [{"name": "shop_risk", "by": ["shop"], "smoothing": 1, "prior": 0.1}],
    }


@pytest.fixture
def payments() -> pd.DataFrame:
    return pd.DataFrame(
        {
            "id": ["p1", "p2", "p3", "p4"],
            "paid": pd.to_datetime(["2025-01-01", "2025-01-10", "2025-01-20", "2025-02-10"], utc=True),
            "shop": ["acme", "acme", "books", "acme"],
        }
    )


@pytest.fixture
def chargebacks() -> pd.DataFrame:
    return pd.DataFrame({"id": ["p1"], "reported": pd.to_datetime(["2025-01-15"], utc=True)})
