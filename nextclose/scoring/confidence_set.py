"""The model confidence set (Hansen, Lunde and Nason, 2011): which cannot be told from the best."""

import numpy as np
import pandas as pd

from nextclose.scoring.lineup import Scoring
from nextclose.scoring.significance import SAME_LOSS, block_length, dates_needed
from nextclose.scoring.verdicts import gather_evidence

# With fewer models than this, the comparisons of pairs say it all.
MANY_MODELS = 4


def confidence_set(scoring: Scoring) -> pd.DataFrame:
    """Each forecaster's `p_value` for being the best, and whether it is `in_set`, the best first.

    It compares the same losses as the verdicts do, and includes the benchmarks. It is empty for
    a study of few models.
    """
    if len(scoring.models) < MANY_MODELS:
        return pd.DataFrame(columns=["model", "p_value", "in_set"])
    evidence = gather_evidence(scoring.question, scoring.losses)
    p_values = best_p_values(evidence.losses, evidence.horizon)
    table = pd.DataFrame({"model": scoring.losses.values.columns, "p_value": p_values})
    table["in_set"] = p_values >= scoring.settings.significance
    return table.iloc[np.argsort(evidence.losses.mean(axis=1), kind="stable")].reset_index(
        drop=True
    )


def best_p_values(losses: np.ndarray, horizon: int) -> np.ndarray:
    """The p-value of each of M forecasters, from their `losses` (M, T). All are 1 if T is small."""
    from arch.bootstrap import MCS

    # A model that learned nothing repeats a benchmark, and the test cannot divide by their zero
    # difference. So the first of any such group stands for all of it.
    first_alike = [np.argmax(np.abs(losses - own).max(axis=1) < SAME_LOSS) for own in losses]
    distinct, group = np.unique(first_alike, return_inverse=True)
    dates = losses.shape[1]
    if len(distinct) < 2 or dates < dates_needed(horizon):
        return np.ones(len(losses))
    length = block_length(dates, horizon)
    test = MCS(losses[distinct].T, 0.05, block_size=length, bootstrap="circular", seed=0)
    # A loss that is higher by the same amount on every date has no variance, and gets p = 0.
    with np.errstate(divide="ignore", invalid="ignore"):
        test.compute()  # The p-values do not depend on the size given above.
    return np.asarray(test.pvalues.sort_index()["Pvalue"])[group]
