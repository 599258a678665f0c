"""Three published studies and a universe of tickers, each through `nextclose init` and `dvc repro`.

    python -m benchmarks.studies DATA [--only NAME ...] [--keep FOLDER]

docs/studies.md lists the files that DATA must hold.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.harness import REPRO, new_study, timed
from nextclose.core.tables import read_csv

# For each study: the options of `init`, with paths relative to DATA, and changes to its params.
STUDIES = {
    "monthly": (["--preset", "monthly", "--data", Path("studies/sp500_shiller.csv")], {}),
    "covariates": (
        [
            *["--preset", "covariates", "--data", Path("studies/spy_daily.csv")],
            *["--covariate", Path("studies/spy_features"), "--end", "2025-05-29"],
            *["--basis", "adjusted"],
        ],
        {"split.train_end": "2020-12-31", "split.validation_end": "2021-12-31"},
    ),
    "demand": (
        [
            *["--preset", "demand", "--data", Path("other/germany_electricity_daily.csv")],
            *["--price-column", "Consumption", "--calendar", "DE"],
        ],
        {},
    ),
    "universe": (["--preset", "coursework", "--data", Path("universe"), "--basis", "adjusted"], {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--keep", type=lambda text: Path(text).resolve())
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only:
            options, changes = STUDIES[name]
            options = [arguments.data / o if isinstance(o, Path) else o for o in options]
            study = new_study((arguments.keep or Path(scratch)) / name, *options, changes=changes)
            print(f"\n{name}: {timed(study, *REPRO).seconds:.0f} s")
            scores = read_csv(study / "metrics/scores.csv").query("split == 'test'")
            if scores["series"].nunique() == 1:
                shown = scores.set_index("model")[["dates", "mae", "mse", "rmse", "verdict"]]
            else:
                shown = scores.groupby("model", sort=False)["rmse_ratio"].agg(["median", "max"])
            print(shown.round(4).to_string(), flush=True)


if __name__ == "__main__":
    main()
