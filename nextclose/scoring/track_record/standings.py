"""Issued forecasts beside their outcomes, and how each forecaster stands on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion, Lineup
from nextclose.scoring.track_record.betting import anytime_p_value, shares_of_error
from nextclose.scoring.verdicts import LEAST_LEAD

KEYS = ["series", "origin_date", "horizon"]
COLUMNS = ["series", "model", "origin_date", "horizon", "forecast", "observed", "target_date"]


@dataclass(frozen=True)
class TrackRecord:
    forecasts: pd.DataFrame  # metrics/track_record.csv
    standings: pd.DataFrame  # a row for each forecaster that has an outcome


def track_record(
    question: BaseQuestion, histories: Sequence[History], issued: pd.DataFrame, significance: float
) -> TrackRecord:
    """Score the `issued` forecasts, which come from `load_issued`, on today's `histories`."""
    if issued.empty:
        return TrackRecord(pd.DataFrame(columns=COLUMNS), pd.DataFrame())
    question = replace(question, horizon=int(issued["horizon"].max()))
    began = issued["origin_date"].to_numpy().min()
    first_rows = [int(history.dates.searchsorted(began)) for history in histories]
    cases = question.weighted_cases(histories, first_rows)
    places = pd.MultiIndex.from_frame(cases[KEYS]).get_indexer(
        pd.MultiIndex.from_frame(issued[KEYS])
    )
    issued = issued.assign(case=places).sort_values(["origin_date", "series"], kind="stable")
    issued = issued.reset_index(drop=True)
    own = cases.reindex(issued["case"]).set_axis(issued.index)
    scale = issued.pop("scale")
    if (scale != 1).any():
        scale **= _dependence_on_scale(question, histories)

    table = issued.assign(observed=own["observed"] * scale, target_date=own["target_date"])
    if "target_date" in issued:
        table["target_date"] = table["target_date"].fillna(issued["target_date"])
    if "lower" in table:
        inside = table["observed"].between(table["lower"], table["upper"]).astype("boolean")
        table["inside"] = inside.where(table[["observed", "lower"]].notna().all(axis=1))
    # Losses are taken on today's scale, so that those before and after a split can be added up.
    scored = table.assign(forecast=table["forecast"] / scale, model=_latest_names(table))
    standings = _standings(question, cases, scored, significance)
    others = [name for name in table if name not in (*COLUMNS, "case")]
    return TrackRecord(table[COLUMNS + others], standings)


def _dependence_on_scale(question: BaseQuestion, histories: Sequence[History]) -> int:
    """The power of the prices' scale that outcomes carry: 1 for a close, and 0 for a return."""
    longest = max(histories, key=len)
    doubled = replace(longest, columns={**longest.columns, "close": 2 * longest.close})
    observed = question.cases([longest])["observed"]
    ratios = question.cases([doubled])["observed"] / observed.where(observed != 0)
    return round(float(np.log2(ratios.median())))


def _latest_names(table: pd.DataFrame) -> pd.Series:
    """Each row's model under its latest name. A renamed one has the configuration that it had."""
    names = table["model"].copy()
    if "configuration" not in table:
        return names
    entries = table.dropna(subset="configuration").drop_duplicates(["origin_date", "model"])
    before: dict[str, str] = {}
    for origin, rows in entries.groupby("origin_date"):
        now = dict(zip(rows["model"], rows["configuration"], strict=True))
        gone = {key: name for name, key in before.items() if name not in now}
        earlier = table["origin_date"] < origin
        for name, key in now.items():
            if name not in before and key in gone and not (names[earlier] == name).any():
                names[earlier & (names == gone.pop(key))] = name
        before = now
    return names


def _standings(
    question: BaseQuestion, cases: pd.DataFrame, issued: pd.DataFrame, significance: float
) -> pd.DataFrame:
    """Each forecaster's figures over those of its `issued` forecasts that have an outcome."""
    scored, pending = issued[issued["observed"].notna()], issued[issued["observed"].isna()]
    forecasts = scored.pivot(index="case", columns="model", values="forecast")
    if question.reference not in forecasts:
        # A reference that has no opinion, such as a random ranking, is not listed in next.csv.
        forecasts[question.reference] = 0.0
    benchmarks = dict.fromkeys([question.reference, *scored.loc[scored["benchmark"], "model"]])
    joined = issued[~issued["benchmark"]].groupby("model", sort=False)["origin_date"].min()
    shares = pd.Series(shares_of_error(joined.to_numpy()), joined.index)
    is_open = pd.MultiIndex.from_frame(cases.loc[forecasts.index, KEYS[:2]]).isin(
        pd.MultiIndex.from_frame(pending[KEYS[:2]])
    )
    complete = forecasts.index[~is_open]  # the cases whose origin has an outcome at every step

    rows = []
    for name, own in scored.groupby("model", sort=False):
        values = forecasts.loc[forecasts[name].notna() & forecasts[question.reference].notna()]
        rivals = [other for other in benchmarks if other != name and values[other].notna().all()]
        lineup = Lineup(cases.loc[values.index], values[[*rivals, name]])
        if question.losses(lineup).values.empty:
            continue
        figures = question.summary(lineup)
        row = {"model": name, "origins": own["origin_date"].nunique()}
        row |= dict(figures.loc[name, list(question.headline_figures)])
        row |= {"coverage": own["inside"].astype(float).mean()} if "inside" in own else {}
        if name in shares:
            settled = lineup.where(lineup.cases.index.to_series().isin(complete))
            ratios = figures[question.ratio_name]
            row |= _verdict(question, settled, name, ratios, shares[name], significance)
            row["configurations"] = own["configuration"].nunique() if "configuration" in own else 1
        rows.append(row if name in shares else row | {"verdict": "benchmark"})
    return pd.DataFrame(rows)


def _verdict(
    question: BaseQuestion,
    lineup: Lineup,
    name: str,
    ratios: pd.Series,
    share: float,
    significance: float,
) -> dict[str, object]:
    """An origin is one bet, however many series and steps it has, since they move together."""
    if lineup.cases.empty:
        return {"p_value": 1.0, "verdict": "no_evidence"}
    losses = question.losses(lineup)
    weighted = Lineup(losses.cases, losses.values.mul(losses.cases["weight"], axis=0))
    by_origin = weighted.grouped(["origin_date"]).mean()
    gains = by_origin.drop(columns=name).sub(by_origin[name], axis=0).fillna(0.0)
    ahead, behind = (
        min(anytime_p_value(own.to_numpy().T, question.horizon) / share, 1.0)
        for own in (gains, -gains[[question.reference]])
    )
    if ahead < significance and ratios[name] < (1 - LEAST_LEAD) * ratios.drop(name).min():
        return {"p_value": ahead, "verdict": "better"}
    if behind < significance and ratios[name] > 1 + LEAST_LEAD:
        return {"p_value": behind, "verdict": "worse"}
    return {"p_value": ahead if ahead >= significance else 1.0, "verdict": "no_evidence"}
