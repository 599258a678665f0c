"""Does drawing a TFT's batches as runs of consecutive origins cost accuracy?

    python -m benchmarks.runs STUDY [--model tft] [--seeds 3]

STUDY has run as far as `window@tft`. Only its training and validation rows are read. A run of 1
is ordinary shuffling.
"""

import argparse
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np

from nextclose.core.params import parse_params, value_at
from nextclose.core.periods import TRAIN, VALIDATION
from nextclose.datasets.splits import Splits
from nextclose.inputs.recipes import FittedInput
from nextclose.models import tft
from nextclose.models.contract import parse_model
from nextclose.neural.training import fit_network, predict_network
from nextclose.preparing.rows import Rows
from nextclose.preparing.windowing import scale_of
from nextclose.questions.contract import load_question

RUNS = (1, 8, 16)


def with_runs_of(length: int):
    def build(shape, **architecture):
        network = tft.build(shape, **architecture)
        network.training_run = length
        return network

    return build


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", type=Path)
    parser.add_argument("--model", default="tft", help="its name in params.yaml")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    params = parse_params((arguments.study / "params.yaml").read_text(encoding="utf-8"))
    settings = parse_model(arguments.model, params["models"][arguments.model])
    rows = Rows.load(arguments.study / "data/windows" / arguments.model / "fit.npz")
    lookback = settings.lookbacks[0]
    train, validation = (
        rows.windows(lookback, rows.origins(lookback, split)) for split in (TRAIN, VALIDATION)
    )
    question = load_question(partial(value_at, params))
    histories = Splits.load(arguments.study / "data/split", with_test=False).histories()
    fitted = FittedInput.load(arguments.study / f"models/inputs/{settings.input}.json")
    scale = scale_of(question, fitted, histories)
    observed = np.concatenate([question.outcomes(own) for own in histories])[validation.origins]

    print("| run | mean validation RMSE | range over seeds | mean best epoch | CPU s per epoch |")
    print("|---|---|---|---|---|")
    for length in RUNS:
        build, errors, best, seconds = with_runs_of(length), [], [], []
        for seed in range(arguments.seeds):
            start = time.process_time()
            fit = fit_network(build, settings, train, validation, seed)
            seconds.append((time.process_time() - start) / fit.record["history"][-1]["epoch"])
            forecasts = predict_network(build, settings, fit.weights, validation)
            misses = scale.to_outcomes(validation.origins, forecasts) - observed
            errors.append(np.sqrt(np.mean(misses**2)))
            best.append(fit.record["best_epoch"])
        print(
            f"| {length} | {np.mean(errors):.4g} | {min(errors):.4g} to {max(errors):.4g} "
            f"| {np.mean(best):.0f} | {statistics.median(seconds):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
