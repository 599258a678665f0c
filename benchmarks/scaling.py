"""Time and memory at the usual size, and at ten times the rows, the columns and the series.

    python -m benchmarks.scaling [rows] [columns] [series]

The data are random walks. With rows and columns the study has Ridge, searched over ten penalties,
on every indicator and covariate, and is audited and bundled too. With series it has the default
Ridge and LSTM, and is audited and bundled with Ridge alone.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import (
    NEXTCLOSE,
    REPRO,
    new_study,
    random_walks,
    set_params,
    stage_seconds,
    timed,
)
from nextclose.inputs.features import FEATURES

USUAL = {"rows": 5_000, "columns": 20, "series": 1}
MANY_SERIES = (40, 400)

INDICATORS = [name for name, own in FEATURES.items() if "variance" not in own.__module__]


def measure(folder: Path, rows: int, columns: int, series: int) -> dict[str, float]:
    prices = random_walks(rows, series)
    prices.to_csv(folder / "prices.csv", index=False)
    options = ["--data", folder / "prices.csv", "--basis", "adjusted", "--preset", "coursework"]
    changes = {}
    if series == 1:
        walks = np.random.default_rng(1).normal(size=(rows, columns)).cumsum(axis=0).round(4)
        pd.DataFrame(walks, prices["date"]).add_prefix("x").to_csv(folder / "covariates.csv")
        options += ["--covariate", folder / "covariates.csv"]
        steps = [{"kind": "cov_select", "k": 150}, {"kind": "winsor"}, {"kind": "pca", "k": 20}]
        ridge = {"kind": "ridge", "input": "all", "lookbacks": [20]}
        changes = {
            "inputs": {"all": {"features": INDICATORS, "covariates": ["*"], "steps": steps}},
            "models": {"ridge": ridge | {"search": {"alpha": [10**n for n in range(10)]}}},
        }
    study = new_study(folder / "study", *options, changes=changes)
    run = timed(study, *REPRO)
    figures = stage_seconds(run) | {"dvc repro": run.seconds, "peak GB": run.gigabytes}
    if series > 1:
        set_params(study, {"models.lstm": ...})
        timed(study, *REPRO)
    return figures | {name: timed(study, *NEXTCLOSE, name).seconds for name in ("audit", "bundle")}


def main() -> None:
    wanted = sys.argv[1:] or list(USUAL)
    larger = {f"10 x {k}": USUAL | {k: 10 * USUAL[k]} for k in wanted if k != "series"}
    tables = [{"usual": USUAL} | larger] if larger else []
    if "series" in wanted:
        tables.append({f"{count} series": USUAL | {"series": count} for count in MANY_SERIES})
    for sizes in tables:
        figures = {}
        for name, size in sizes.items():
            with tempfile.TemporaryDirectory() as scratch:
                figures[name] = measure(Path(scratch), **size)
        print(pd.DataFrame(figures).round(1).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
