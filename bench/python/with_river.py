"""The four means in River, a row of CSV at a time."""

import csv
from pathlib import Path

from job import FIELDS, FIRST_PRIOR, LABEL, SMOOTHING, run
from river import feature_extraction, stats


def encode(source: Path, target: Path) -> None:
    # BayesianMean has a fixed prior, so the running one is applied to a sum and a count.
    totals = [
        (feature_extraction.TargetAgg(field, stats.Sum()), feature_extraction.TargetAgg(field, stats.Count()))
        for field in FIELDS
    ]
    overall = stats.Mean()
    with source.open(newline="") as payments, target.open("w", newline="") as encoded:
        reader, writer = csv.DictReader(payments), csv.writer(encoded, lineterminator="\n")
        writer.writerow([*(reader.fieldnames or []), *(f"{field}_risk" for field in FIELDS)])
        for payment in reader:
            label = int(payment[LABEL])
            prior = overall.get() if overall.n else FIRST_PRIOR
            means = []
            for sums, counts in totals:
                (total,), (count,) = sums.transform_one(payment).values(), counts.transform_one(payment).values()
                means.append((total + SMOOTHING * prior) / (count + SMOOTHING))
                sums.learn_one(payment, label)
                counts.learn_one(payment, label)
            overall.update(label)
            writer.writerow([*payment.values(), *means])


if __name__ == "__main__":
    run(encode)
