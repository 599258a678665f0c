"""The tables of forecasts and of their errors that every question has."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from nextclose.core.periods import SPLITS, UNUSED
from nextclose.datasets.history import History
from nextclose.datasets.spacing import next_dates
from nextclose.questions.contract import BaseQuestion, Lineup

# A series with fewer rows, such as a stock that has just listed, follows the longest one.
SHOWS_ITS_SPACING = 20


def score_table(question: BaseQuestion, lineup: Lineup, judged: pd.DataFrame) -> pd.DataFrame:
    """A row per split, series, model and horizon. `judged` has the verdicts of the test rows."""
    scored, steps = lineup.cases["split"] != UNUSED, lineup.cases["horizon"]
    each_step = (lineup.where(scored & (steps == step)) for step in steps[scored].unique())
    table = pd.concat(
        question.figures(own, ["split", "series", "horizon"]) for own in each_step
    ).reset_index()
    order = pd.Categorical(table["model"], lineup.values.columns)
    table = table.assign(order=order).sort_values(["split", "series", "order", "horizon"])
    table = table[table["dates"] > 0].assign(split=lambda rows: np.take(SPLITS, rows["split"]))
    keys = ["split", "series", "model", "horizon"]
    table = table.drop(columns="order").astype({"series": str}).set_index(keys).reset_index()
    verdicts = judged.reset_index().assign(split="test")[[*keys, "p_value", "verdict"]]
    return table.merge(verdicts, "left", keys)


def prediction_table(question: BaseQuestion, lineup: Lineup) -> pd.DataFrame:
    """The cases of `lineup` with a column per forecaster, under the same index."""
    columns = ["series", "origin_date", "target_date", "horizon", "previous_close", "observed"]
    cases = lineup.cases[columns].rename(columns={"observed": f"observed_{question.outcome_name}"})
    series = cases["series"].cat
    return cases.assign(series=series.categories.array.take(series.codes)).join(lineup.values)


def one_step_table(question: BaseQuestion, lineup: Lineup) -> pd.DataFrame:
    """The `prediction_table` of the first step in every split, with the column `split` first."""
    one_step = lineup.where((lineup.cases["horizon"] == 1) & (lineup.cases["split"] != UNUSED))
    table = prediction_table(question, one_step)
    table.insert(0, "split", pd.array(SPLITS, dtype="str").take(one_step.cases["split"]))
    return table


def next_table(
    question: BaseQuestion, histories: Sequence[History], lineup: Lineup, verdicts: pd.Series
) -> pd.DataFrame:
    """The forecasts from the last known date of each series, indexed by their case."""
    last_rows = lineup.cases.groupby("series", observed=True)["row"].transform("max")
    last = lineup.where(lineup.cases["row"] == last_rows)
    cases = last.cases.assign(target_date=_target_dates(question, histories, last.cases))
    table = pd.concat(
        cases.assign(model=name, forecast=forecasts, verdict=verdicts[name])
        for name, forecasts in last.values.items()
    )
    table = table.dropna(subset="forecast").sort_values("series", kind="stable")
    columns = ["series", "model", "origin_date", "target_date", "horizon"]
    columns += ["last_close", "forecast", "verdict"]
    return table.rename(columns={"previous_close": "last_close"}).astype({"series": str})[columns]


def _target_dates(
    question: BaseQuestion, histories: Sequence[History], cases: pd.DataFrame
) -> np.ndarray:
    """The expected date of each of `cases`, which are all steps from one origin per series."""
    longest, expected = max(histories, key=len).dates, []
    dates_of = {history.name: history.dates for history in histories}
    for case in cases[cases["horizon"] == 1].itertuples():
        dates = dates_of[case.series][dates_of[case.series] <= case.origin_date.to_datetime64()]
        if len(dates) < SHOWS_ITS_SPACING:
            dates = np.append(longest[longest < dates[0]], dates)
        expected.append(next_dates(dates, question.horizon, question.calendar))
    return np.concatenate(expected)


def series_table(question: BaseQuestion, tested: Lineup) -> pd.DataFrame:
    """The figures of each series over all steps. A study's ratios are the medians of these."""
    table = question.figures(tested, ["series"]).reset_index().astype({"series": str})
    return table[["series", "model", *question.headline_figures]]


def period_table(question: BaseQuestion, lineup: Lineup, **groupings: pd.Series) -> pd.DataFrame:
    """The figures of each series in each period. Each of the `groupings` gives a case's period."""
    tables = {
        grouping: question.figures(
            Lineup(lineup.cases.assign(period=periods.astype(str)), lineup.values),
            ["series", "period"],
        )
        for grouping, periods in groupings.items()
    }
    table = pd.concat(tables, names=["grouping"]).reset_index().astype({"series": str})
    return table[["series", "model", "grouping", "period", "dates", *question.headline_figures]]


def cumulative_gain(question: BaseQuestion, losses: Lineup) -> pd.DataFrame:
    """The share of the reference's total loss that was saved up to each date; mean over series."""
    reference, series = losses.values[question.reference], losses.cases["series"]
    totals = reference.groupby(series, observed=True).transform("sum")
    saved = losses.values.drop(columns=question.reference).rsub(reference, axis=0)
    shares = Lineup(losses.cases, saved.div(totals * series.nunique(), axis=0))
    return shares.grouped(["target_date"]).sum().cumsum().reset_index()


def seed_table(
    question: BaseQuestion, tested: Lineup, seeds: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """The test error that each seed of a model would have had alone."""
    figures = [name for name in question.headline_figures if name != "mae"]
    columns, tables = ["series", "model", "seed", *figures], []
    for model, forecasts in seeds.items():
        values = tested.values[[question.reference]].join(forecasts)
        table = question.figures(Lineup(tested.cases, values), ["series"]).reset_index()
        table = table[table["model"] != question.reference].astype({"series": str})
        tables.append(table.assign(seed=table["model"].astype(int), model=model)[columns])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def feature_table(shares: Mapping[str, Mapping[str, float]], column: str) -> pd.DataFrame:
    """A share for each model and feature, largest first within a model."""
    records = [
        (model, feature, share)
        for model, features in shares.items()
        for feature, share in sorted(features.items(), key=lambda item: -item[1])
    ]
    return pd.DataFrame(records, columns=["model", "feature", column])


def attention_table(attention: Mapping[str, list[float]]) -> pd.DataFrame:
    """Each model's attention, by how many rows before the origin it falls."""
    records = [
        (model, lag, weight)
        for model, weights in attention.items()
        for lag, weight in enumerate(reversed(weights))
    ]
    return pd.DataFrame(records, columns=["model", "lag", "attention"])
