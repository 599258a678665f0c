"""The same scaled rows for every library, and the way from their forecasts back to prices."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers.jobs import Network, Task
from nextclose.core.periods import TEST, TRAIN
from nextclose.datasets.splits import Splits
from nextclose.preparing.plans import Plan
from nextclose.preparing.windowing import make_rows
from nextclose.questions.close import Question


@dataclass(frozen=True)
class Series:
    """Row t of the file holds the scaled log return from `closes[t]` to `closes[t + 1]`."""

    file: Path
    closes: np.ndarray
    mean: float
    scale: float
    train_end: int
    test_start: int

    def task(self, network: Network, epochs: int, seed: int = 0) -> Task:
        stop = len(self.closes) - 1
        return Task(network, str(self.file), self.train_end, self.test_start, stop, epochs, seed)

    def rmse_ratio(self, forecasts: list[float]) -> float:
        """The RMSE of `forecasts` for the test rows, in prices, over that of persistence."""
        previous, observed = self.closes[self.test_start : -1], self.closes[self.test_start + 1 :]
        prices = previous * np.exp(self.mean + self.scale * np.array(forecasts))
        return float(np.linalg.norm(prices - observed) / np.linalg.norm(previous - observed))


def from_universe(universe: Path, file: Path) -> Series:
    """The first ticker, split 70/15/15. Covariates: the others' changes in close, high, low."""
    first, *others = (
        pd.read_csv(path, index_col="Date") for path in sorted(universe.glob("*.csv"))
    )
    columns = [first["Close"], *(t[name] for name in ("Close", "High", "Low") for t in others)]
    prices = pd.concat(columns, axis=1).reindex(first.index)
    returns = np.nan_to_num(np.diff(np.log(prices.to_numpy()), axis=0))
    train_end, test_start = (len(prices) * share // 100 - 1 for share in (70, 85))
    mean, scale = returns[:train_end].mean(axis=0), returns[:train_end].std(axis=0)
    np.save(file, ((returns - mean) / np.where(scale, scale, 1)).astype(np.float32))
    return Series(file, first["Close"].to_numpy(), mean[0], scale[0], train_end, test_start)


def from_study(study: Path, model: str) -> list[Series]:
    """Each series of a finished study, with the very rows that `model` was given."""
    splits, plan = Splits.load(study / "data/split"), Plan.load(study / f"data/plans/{model}.json")
    every, found = make_rows(Question(), plan.input, splits), []
    for number, history in enumerate(splits.histories()):
        rows, file = every.only(number), study.parent / f"{number}.npy"
        returns = np.diff(np.log(history.close))
        training = returns[: history.training.stop - 1]
        mean, scale = training.mean(), training.std()
        target = (returns - mean) / scale
        covariates = rows.values[1:, rows.features != "log_return"]
        np.save(file, np.column_stack([target, covariates]).astype(np.float32))
        ends = (int(np.sum(rows.split == TRAIN)) - 1, int(np.sum(rows.split != TEST)) - 1)
        found.append(Series(file, history.close, mean, scale, *ends))
    return found
