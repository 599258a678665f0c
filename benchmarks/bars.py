"""CPU time and peak memory of a study of one-minute bars, with Ridge and trees, at two sizes.

python -m benchmarks.bars [ROWS]   # a million by default, and a tenth of that
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import REPRO, new_study, stage_seconds, timed

MOST_GIGABYTES, MOST_GROWTH = 4, 12


def minute_bars(rows: int) -> pd.DataFrame:
    """A random walk that trades round the clock, and is most volatile at midday."""
    random, dates = np.random.default_rng(0), pd.date_range("2022-01-01", periods=rows, freq="min")
    spread = 3e-4 * (1.5 - np.cos(2 * np.pi * np.arange(rows) / 1440))
    close = 100 * np.exp(random.normal(0, spread).cumsum())
    opening = np.append(100, close[:-1])
    high, low = np.maximum(opening, close) * (1 + spread), np.minimum(opening, close) * (1 - spread)
    prices = pd.DataFrame({"open": opening, "high": high, "low": low, "close": close}).round(4)
    return prices.assign(volume=random.integers(1, 10**4, rows)).set_index(dates.rename("date"))


def measure(folder: Path, rows: int) -> dict[str, float]:
    minute_bars(rows).to_csv(folder / "bars.csv")
    block = {"input": "returns", "lookbacks": [20]}
    models = {kind: {"kind": kind, **block} for kind in ("ridge", "trees")}
    study = new_study(folder / "study", "--data", folder / "bars.csv", changes={"models": models})
    run = timed(study, *REPRO)
    return stage_seconds(run) | {"CPU seconds": run.cpu_seconds, "peak GB": run.gigabytes}


def main(rows: int) -> bool:
    figures = {}
    for size in (rows // 10, rows):
        with tempfile.TemporaryDirectory() as scratch:
            figures[f"{size:,} bars"] = measure(Path(scratch), size)
    print(pd.DataFrame(figures).round(2).to_string())
    small, large = figures.values()
    growth = large["CPU seconds"] / small["CPU seconds"]
    print(f"Ten times the rows cost {growth:.1f} times the CPU time.")
    return growth <= MOST_GROWTH and large["peak GB"] < MOST_GIGABYTES


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
