"""Is the gain real? Verdicts for the study, for each series and horizon, and between models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from nextclose.questions.contract import BaseQuestion, Lineup
from nextclose.scoring.significance import bootstrap_sums, dates_needed, diebold_mariano, holm


@dataclass(frozen=True)
class Rules:
    forecasters: list[str]  # the order of the arrays below
    rivals: Mapping[str, Sequence[str]]  # for each model, the benchmarks that it must beat
    reference: str
    configurations: int  # tried on these test dates, the present models included
    significance: float

    def places(self, names: Sequence[str]) -> list[int]:
        return [self.forecasters.index(name) for name in names]


@dataclass(frozen=True)
class Evidence:
    """How M forecasters did on T origin dates."""

    losses: np.ndarray  # (M, T) weighted
    ratios: np.ndarray  # (M,) the error over the reference's, on the median series
    horizon: int


def gather_evidence(question: BaseQuestion, losses: Lineup) -> Evidence:
    """The mean weighted loss on each origin date, over all the series and steps in `losses`.

    Series move together and so do steps, so a date is one observation however many cases it has.
    """
    weighted = Lineup(losses.cases, losses.values.mul(losses.cases["weight"], axis=0))
    means = losses.grouped(["series"]).mean()
    ratios = question.ratio(means, means[[question.reference]].to_numpy()).median()
    by_date = weighted.grouped(["origin_date"]).mean().to_numpy().T
    return Evidence(by_date, ratios.to_numpy(), int(losses.cases["horizon"].max()))


def evidence_by_series(question: BaseQuestion, losses: Lineup) -> dict[tuple[str, int], Evidence]:
    """The same for each series and step alone, where a date has just one case."""
    values, weights = losses.values.to_numpy().T, losses.cases["weight"].to_numpy()
    reference, found = losses.values.columns.get_loc(question.reference), {}
    for key, own in losses.cases.groupby(["series", "horizon"], observed=True).indices.items():
        means = values[:, own].mean(axis=1)
        ratios = question.ratio(means, means[reference])
        found[key] = Evidence(values[:, own] * weights[own], ratios, int(key[1]))
    return found


def judge(family: Sequence[Evidence], rules: Rules) -> pd.DataFrame:
    """The verdict on each forecaster in each of a `family` of tests, which are corrected together.

    The rows are indexed by `test`, a position in the family, and by `model`.
    """
    (reference,) = rules.places([rules.reference])
    rows = []
    for test, evidence in enumerate(family):
        losses, ratios = evidence.losses, evidence.ratios
        above, below = diebold_mariano(losses - losses[:, None], evidence.horizon)
        for own, name in enumerate(rules.forecasters):
            names = rules.rivals.get(name, [])
            rivals = rules.places(names)
            row = {"test": test, "model": name, "ratio": ratios[own]}
            if rivals:
                row |= {
                    "best_rival_ratio": ratios[rivals].min(),
                    "p_value": above[own, rivals].max(),
                    "p_worse": below[own, reference],
                }
            rows.append(row | {"p_against": dict(zip(names, above[own, rivals], strict=True))})
    table = pd.DataFrame(rows).set_index(["test", "model"])

    judged = table["p_value"].notna()
    for key in ("p_value", "p_worse"):
        table.loc[judged, key] = holm(
            table.loc[judged, key].to_numpy(), rules.configurations * len(family)
        )
    table = table.fillna({"p_value": 1.0, "p_worse": 1.0})
    ahead = (table["ratio"] < table["best_rival_ratio"]) & (table["p_value"] < rules.significance)
    behind = (table["ratio"] > 1) & (table["p_worse"] < rules.significance)
    verdict = np.select([~judged, ahead, behind], ["benchmark", "better", "worse"], "no_evidence")
    return table.assign(verdict=verdict)


def ratio_interval(question: BaseQuestion, losses: Lineup, significance: float) -> np.ndarray:
    """Bootstrap bounds (2, M) on each forecaster's ratio, which are NaN with too few dates."""
    names = losses.values.columns
    totals = losses.grouped(["origin_date", "series"]).sum().unstack(fill_value=0.0)
    if len(totals) < dates_needed(question.horizon):
        return np.full((2, len(names)), np.nan)
    sums = bootstrap_sums(totals[names].to_numpy(), question.horizon)
    sums = sums.reshape(len(sums), len(names), -1)  # draws, forecasters, series
    reference = sums[:, [names.get_loc(question.reference)]]
    # A draw may miss every date of a series that ended early.
    ratios = np.where(reference > 0, question.ratio(sums, reference), np.nan)
    medians = np.nanmedian(ratios[(reference > 0).any(axis=(1, 2))], axis=2)
    return np.quantile(medians, [significance / 2, 1 - significance / 2], axis=0)


def compare_pairs(
    question: BaseQuestion, losses: Lineup, whole: Evidence, rules: Rules
) -> pd.DataFrame:
    """Each model against each earlier one. Either may be the better, so the test is two-sided."""
    pairs = pd.DataFrame(combinations(rules.rivals, 2), columns=["other", "model"], dtype=str)
    model, other = (rules.places(list(pairs[key])) for key in ("model", "other"))
    means = losses.grouped(["series"]).mean().to_numpy()
    ratios = np.median(question.ratio(means[:, model], means[:, other]), axis=0)
    above, below = diebold_mariano(whole.losses[other] - whole.losses[model], whole.horizon)
    family = rules.configurations * (rules.configurations - 1) // 2
    p_values = holm(2 * np.minimum(above, below), family)
    decided = p_values < rules.significance
    outcomes = [decided & (ratios < 1) & (above < below), decided & (ratios > 1) & (below < above)]
    return pairs[["model", "other"]].assign(
        **{question.ratio_name: ratios},
        p_value=p_values,
        verdict=np.select(outcomes, ["better", "worse"], "no_evidence"),
    )
