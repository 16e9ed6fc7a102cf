"""The four means by CatBoostEncoder, from CSV. Its prior is the whole table's mean, so it is not strictly prior."""

from pathlib import Path

import pandas as pd
from category_encoders import CatBoostEncoder
from job import FIELDS, LABEL, SMOOTHING, run


def encode(source: Path, target: Path) -> None:
    payments = pd.read_csv(source, dtype={"mcc": str})
    means = CatBoostEncoder(cols=FIELDS, a=SMOOTHING).fit_transform(payments[FIELDS], payments[LABEL])
    payments.join(means.add_suffix("_risk")).to_csv(target, index=False)


if __name__ == "__main__":
    run(encode)
