"""Time and memory of Ridge and trees on thousands of random walks, for each question.

    python -m benchmarks.universe [--series 300 3000] [--rows 5000] [QUESTION...]

Each question has its preset's input and horizon, and the models are pooled.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.harness import REPRO, new_study, random_walks, stage_gigabytes, stage_seconds, timed

POOLED = {"input": "returns", "lookbacks": [20], "pooled": True}
STUDIES = {
    "close": ("daily", {"models": {kind: {"kind": kind, **POOLED} for kind in ("ridge", "trees")}}),
    "volatility": ("volatility", {"models.lstm": ..., "models.ensemble": ...}),
    "ranking": ("ranking", {"models.ensemble": ...}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("questions", nargs="*", default=list(STUDIES))
    parser.add_argument("--series", type=int, nargs="+", default=[300, 3000])
    parser.add_argument("--rows", type=int, default=5000)
    options = parser.parse_args()
    for series in options.series:
        with tempfile.TemporaryDirectory() as scratch:
            prices = Path(scratch, "prices.parquet")
            random_walks(options.rows, series).to_parquet(prices)
            for question in options.questions:
                preset, changes = STUDIES[question]
                given = ["--data", prices, "--basis", "adjusted", "--preset", preset]
                run = timed(new_study(Path(scratch, question), *given, changes=changes), *REPRO)
                print(f"{question}, {series} series: {run.seconds:.0f} s, ", end="")
                print(f"{run.cpu_seconds:.0f} CPU s, {run.gigabytes:.1f} GB")
                figures = {"seconds": stage_seconds(run), "GB": stage_gigabytes(run)}
                print(pd.DataFrame(figures).round(1).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
