"""The forecast intervals of a finished study against plain conformal ones, series by series.

    python -m benchmarks.intervals STUDY

A plain interval is the forecast, give or take the same quantile of the absolute price errors made
since validation began. It knows nothing of volatility, nor that errors grow with the price.
"""

import argparse
from pathlib import Path

import pandas as pd

from nextclose.core.files import read_json
from nextclose.core.tables import read_csv
from nextclose.scoring.close.intervals import interval_score

TOLERANCE = 0.03


def plain_intervals(predictions: pd.DataFrame, model: str, coverage: float) -> pd.DataFrame:
    """The one-step test coverage and interval score of plain intervals, by series."""
    rows = predictions[predictions["split"] != "train"]
    errors = (rows["observed_close"] - rows[model]).abs()
    reach = errors.groupby(rows["series"]).transform(
        lambda own: own.expanding().quantile(coverage).shift()
    )
    each = rows.assign(
        coverage=errors <= reach, interval_score=interval_score(errors, -reach, reach, coverage)
    )
    each = each[(each["split"] == "test") & reach.notna()]
    return each.groupby("series")[["coverage", "interval_score"]].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", type=Path, help="a folder in which `dvc repro` has finished")
    metrics = parser.parse_args().study / "metrics"
    wanted = read_json(metrics / "verdicts.json")["coverage"]
    predictions = read_csv(metrics / "predictions.csv")
    scores = read_csv(metrics / "scores.csv").query("split == 'test' and horizon == 1")

    band = f"{wanted - TOLERANCE:.0%} to {wanted + TOLERANCE:.0%}"
    print(f"| model | series covered {band} | coverage | plain coverage | score over plain |")
    print("|---|---|---|---|---|")
    for model, ours in scores.set_index("series").groupby("model", sort=False):
        plain = plain_intervals(predictions, str(model), wanted)
        inside = ((ours["coverage"] - wanted).abs() <= TOLERANCE).sum()
        spans = (f"{t['coverage'].min():.1%} to {t['coverage'].max():.1%}" for t in (ours, plain))
        ratio = (ours["interval_score"] / plain["interval_score"]).mean()
        print(f"| {model} | {inside} of {len(ours)} | {' | '.join(spans)} | {ratio:.3f} |")


if __name__ == "__main__":
    main()
