"""Everyday waits, side by side with release 0.1.0: a cold run, a new alpha, an appended day.

    python -m benchmarks.pipeline [--panel FILE] [--repeats 3]

Without `--panel` it times the default study. With a file of many tickers, it times Ridge and a
pooled LSTM on them. The releases take turns in one environment, and each makes its own study.
"""

import argparse
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pandas as pd
from arch.data import sp500

from benchmarks.harness import (
    NEXTCLOSE,
    REPOSITORY,
    REPRO,
    accept_suggested_answers,
    set_params,
    stage_seconds,
    timed,
)

FIRST_RELEASE = "7de76cd"
POOLED = {
    "models.tft": ...,
    "models.lstm.lookbacks": [20],
    "models.lstm.batch_size": 512,
    "models.lstm.pooled": True,
}


def write_prices(table: pd.DataFrame, folder: Path) -> dict[str, str]:
    """Save `table` with and without its last date. Return splits that the new date cannot move."""
    dates = table["date"].drop_duplicates().sort_values().to_list()
    table[table["date"] < dates[-1]].to_csv(folder / "shorter.csv", index=False)
    table.to_csv(folder / "longer.csv", index=False)
    shares = {"split.train_end": 0.70, "split.validation_end": 0.85}
    return {key: f"{dates[int(share * len(dates)) - 1]:%Y-%m-%d}" for key, share in shares.items()}


def measure(code: Path, study: Path, data: Path, changes: dict) -> dict[tuple[str, str], float]:
    """The seconds of each wait, in all and by stage."""
    timed(code, *NEXTCLOSE, "init", study, "--data", data / "shorter.csv", "--basis", "adjusted")
    accept_suggested_answers(study)
    set_params(study, changes)
    runs = {"cold": timed(study, *REPRO), "nothing changed": timed(study, *REPRO)}
    set_params(study, {"models.ridge.alpha": 100})
    runs["a new alpha"] = timed(study, *REPRO)
    timed(study, *NEXTCLOSE, "use", data / "longer.csv")
    runs["a day appended"] = timed(study, *REPRO)
    return {
        (wait, stage): seconds
        for wait, run in runs.items()
        for stage, seconds in (stage_seconds(run) | {"all": run.seconds}).items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--panel", type=Path, help="a CSV file with the columns date and close")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    table = pd.read_csv(options.panel) if options.panel else sp500.load().reset_index()
    table = table.rename(columns=str.lower).astype({"date": "datetime64[us]"})

    runs = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        changes = write_prices(table, folder) | (POOLED if options.panel else {})
        archive = ["git", "archive", "--output", folder / "first.tar", FIRST_RELEASE]
        subprocess.run(archive, cwd=REPOSITORY, check=True)
        with tarfile.open(folder / "first.tar") as files:
            files.extractall(folder / "first", filter="data")
        for repeat in range(options.repeats):
            for release, code in {"0.1.0": folder / "first", "now": REPOSITORY}.items():
                runs[release, repeat] = measure(
                    code, folder / f"{release}-{repeat}", folder, changes
                )

    seconds = pd.DataFrame(runs).T.groupby(level=0).median().T
    seconds["times faster"] = seconds["0.1.0"] / seconds["now"]
    print(seconds.round(2).to_string(), end="\n\n")
    print(seconds.xs("all", level=1).round(2).to_string())


if __name__ == "__main__":
    main()
