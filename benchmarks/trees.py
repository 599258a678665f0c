"""CPU seconds of pooled trees beside mlforecast's, with the same LightGBM settings and lags.

    python -m venv .venv-mlforecast
    .venv-mlforecast/bin/pip install mlforecast==1.1.0 lightgbm==4.7.0 pyarrow
    python -m benchmarks.trees PRICES .venv-mlforecast/bin/python

Both start from the same scaled returns in memory, learn from the training rows, and forecast one
step from every later origin. Imports are not timed.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import lightgbm  # noqa: F401 (so that its import is not timed)
import numpy as np
import pandas as pd

from nextclose.core.periods import TEST, TRAIN
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.datasets.splits import SplitSettings, boundaries, split_rows
from nextclose.fitting.calls import fit_once, forecast_once
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings
from nextclose.models import trees
from nextclose.preparing.rows import Rows
from nextclose.preparing.windowing import make_rows
from nextclose.questions.close import Question

LOOKBACK, ROUNDS = 20, 100
SETTINGS = trees.Settings(
    kind="trees", input="returns", lookbacks=[LOOKBACK], rounds=ROUNDS, patience=None, pooled=True
)


def ours(rows: Rows) -> dict[str, float]:
    start = time.process_time()
    fit = fit_once(SETTINGS, rows, seed=0)
    trained = time.process_time()
    origins = rows.origins(LOOKBACK, TEST)
    forecasts = forecast_once(SETTINGS, fit.weights, rows, origins)
    end = time.process_time()
    error = float(np.mean((forecasts - rows.targets[origins]) ** 2) ** 0.5)
    return {"train": trained - start, "forecast": end - trained, "rmse": error}


def theirs(rows: Rows, python: str) -> dict[str, float]:
    series = rows.series_of(np.arange(len(rows.dates)))
    place = np.arange(len(series)) - rows.starts[series]
    columns = {"unique_id": series, "ds": place, "y": rows.values[:, 0]}
    returns = pd.DataFrame(columns | {"training": rows.split == TRAIN})[place >= rows.warm_up]
    parameters = trees.lightgbm_parameters(SETTINGS, rows.loss, seed=0)
    job = json.dumps({"lookback": LOOKBACK, "rounds": ROUNDS, "parameters": parameters})
    with tempfile.TemporaryDirectory() as folder:
        returns.to_parquet(file := f"{folder}/returns.parquet", index=False)
        command = [python, "-m", "benchmarks.peers.with_mlforecast", file, job]
        return json.loads(subprocess.check_output(command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("python", help="of the environment that has mlforecast")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    prices = read_prices(arguments.data, ask=False).prices[["series", "date", "close"]]
    splits = split_rows(prices, *boundaries(prices["date"], SplitSettings(validation_end=None)))
    rows = make_rows(Question(), fit_input("returns", InputSettings(), splits.train), splits)
    runs = []
    for _ in range(arguments.repeats):
        runs.append({"library": "nextclose"} | ours(rows))
        runs.append({"library": "mlforecast"} | theirs(rows, arguments.python))
    print(f"{len(rows.names)} series. The median of {arguments.repeats} runs:")
    print(pd.DataFrame(runs).groupby("library").median().round(4))


if __name__ == "__main__":
    main()
