"""Where there is nothing to learn, do trees, ARIMA and ensembles fall back to drift?

python -m benchmarks.fallback FOLDER_OF_PRICE_FILES
"""

import argparse
from pathlib import Path

from benchmarks.in_memory import RIDGE, run_study
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.questions.close import Question

MEMBERS = {
    "ridge": RIDGE,
    "arima": {"kind": "arima"},
    "trees": {"kind": "trees", "lookbacks": [20]},
}
MODELS = MEMBERS | {
    "pooled_trees": MEMBERS["trees"] | {"pooled": True},
    "ensemble": {"kind": "ensemble", "members": list(MEMBERS)},
    "learned": {"kind": "ensemble", "members": list(MEMBERS), "weights": "learned"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    prices = read_prices(parser.parse_args().data, basis="adjusted", ask=False).prices
    question = Question()
    scoring = run_study(question, prices, MODELS)
    ratios = question.figures(scoring.tested, ["series"])["rmse_ratio"].groupby("model", sort=False)
    print(f"Test RMSE over persistence's, on {len(scoring.histories)} series")
    print(ratios.agg(["median", "max"]).round(4))


if __name__ == "__main__":
    main()
