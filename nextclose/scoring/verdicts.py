"""Is the gain real? Verdicts for the study, for each series and horizon, and between models."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from nextclose.questions.contract import BaseQuestion, Lineup
from nextclose.scoring.close.diagnostics import line_behind_win
from nextclose.scoring.lineup import Scoring
from nextclose.scoring.results import Doubt
from nextclose.scoring.significance import bootstrap_sums, dates_needed, diebold_mariano, holm

# An error that is lower by less than this share is a tie. A forecast that all but copies a
# benchmark can be ahead by a hair so steadily that the test would take it for skill.
LEAST_LEAD = 0.0005


@dataclass(frozen=True)
class Rules:
    forecasters: list[str]  # the order of the arrays below
    rivals: Mapping[str, Sequence[str]]  # for each model, the benchmarks that it must beat
    reference: str
    configurations: int  # tried on these test dates, the present models included
    significance: float

    @classmethod
    def of(cls, scoring: Scoring) -> Self:
        rivals = {name: scoring.rivals_of(name) for name in scoring.models}
        forecasters, level = list(scoring.lineup.values), scoring.settings.significance
        return cls(forecasters, rivals, scoring.question.reference, scoring.configurations, level)

    def places(self, names: Sequence[str]) -> list[int]:
        return [self.forecasters.index(name) for name in names]


@dataclass(frozen=True)
class Evidence:
    """How M forecasters did on T origin dates."""

    losses: np.ndarray  # (M, T) weighted
    ratios: np.ndarray  # (M,) the error over the reference's, on the median series
    horizon: int


class Judgement(NamedTuple):
    """The tables are those of `judge`, indexed by forecaster."""

    whole: pd.DataFrame
    by_series: pd.DataFrame  # with the columns `series` and `horizon`
    by_step: pd.DataFrame  # with the column `horizon`
    doubts: dict[str, list[Doubt]]


def judge_study(scoring: Scoring) -> Judgement:
    """The verdicts over the whole test, on each series at each step, and at each step."""
    question, losses, rules = scoring.question, scoring.losses, Rules.of(scoring)
    tables = _judge_all(question, losses, rules)
    for name, facts in scoring.models.items():
        if facts.pretrained:
            later = after_release(losses, facts.released)
            retried = _judge_all(question, later, rules) if len(later.cases) else []
            for table, after in zip_longest(tables, retried):
                _overrule(table, after, name)

    tests = pd.concat(tables)
    doubts = {name: _doubts(scoring, name, tests.loc[name]) for name in scoring.models}
    for name, facts in scoring.models.items():
        # An ensemble can dilute a member's leak until its gain looks plausible.
        if all(doubt.cause != "too_good" for doubt in doubts[name]):
            doubts[name] += [d for m in facts.members for d in doubts[m] if d.cause == "too_good"][
                :1
            ]
    # Having seen the earlier dates casts no doubt on a win over the later ones.
    doubted = [name for name in doubts if any(d.cause != "pretrained" for d in doubts[name])]
    for table in tables:
        table.loc[table.index.isin(doubted) & (table["verdict"] == "better"), "verdict"] = "suspect"
    return Judgement(tables[0], tables[1], tables[2], doubts)


def after_release(lineup: Lineup, released: str | None) -> Lineup:
    """The cases that weights published on that date cannot have seen; none if it is unknown."""
    return lineup.where(lineup.cases["origin_date"] >= pd.Timestamp(released))


def _overrule(table: pd.DataFrame, later: pd.DataFrame | None, model: str) -> None:
    """Give a pretrained `model` its verdicts on the dates since its release, where they decide.

    Any other win is suspect. A loss stands, since having seen the dates cannot explain it.
    """
    own = np.flatnonzero(table.index == model)
    table.loc[(table.index == model) & (table["verdict"] == "better"), "verdict"] = "suspect"
    if later is None:
        return
    labels = ["model", *table.columns.intersection(["series", "horizon"])]
    matched = table.iloc[own].reset_index()[labels].merge(later.reset_index(), "left", labels)
    decided = matched["verdict"].isin(["better", "worse"]).to_numpy()
    for column in ("verdict", "p_value", "p_worse", "p_against"):
        table.iloc[own[decided], table.columns.get_loc(column)] = matched[column][decided].array


def _judge_all(question: BaseQuestion, losses: Lineup, rules: Rules) -> list[pd.DataFrame]:
    """The three tables of a `Judgement`."""
    whole = judge([gather_evidence(question, losses)], rules)

    each = losses.cases.groupby(["series", "horizon"], observed=True).indices
    labels = pd.DataFrame(each.keys(), columns=["series", "horizon"])
    by_series = judge(evidence_by_series(question, losses, each), rules).join(labels, on="test")

    steps = pd.Series(np.unique(losses.cases["horizon"]), name="horizon")
    each_step = [
        gather_evidence(question, losses.where(losses.cases["horizon"] == s)) for s in steps
    ]
    by_step = judge(each_step, rules).join(steps, on="test")
    return [table.droplevel("test") for table in (whole, by_series, by_step)]


def _doubts(scoring: Scoring, model: str, tests: pd.DataFrame) -> list[Doubt]:
    """Why a model's wins could not be trusted. A leak may show in one series or one step alone."""
    facts, doubts = scoring.models[model], []
    won = tests[tests["verdict"].isin(["better", "suspect"])]
    wins = won["ratio_to_best"].to_numpy()
    if scoring.question.is_too_good(wins).any():
        named = [*facts.input.get("columns", []), *facts.reads, *facts.input.get("features", [])]
        columns = [name for name in dict.fromkeys(named) if not name.startswith(("*", "!"))]
        doubts.append(Doubt(cause="too_good", columns=columns, gain=1 - wins.min()))
    if assumed := [name for name in facts.reads if name in scoring.assumed_delays]:
        doubts.append(Doubt(cause="assumed_delay", columns=assumed))
    if len(won) and line_behind_win(scoring, model, won):
        doubts.append(Doubt(cause="straight_line", columns=[]))
    if (tests["verdict"] == "suspect").any():
        doubts.append(Doubt(cause="pretrained", columns=[]))
    return doubts


def gather_evidence(question: BaseQuestion, losses: Lineup) -> Evidence:
    """The mean weighted loss on each origin date, over all the series and steps in `losses`.

    Series move together and so do steps, so a date is one observation however many cases it has.
    """
    weighted = Lineup(losses.cases, losses.values.mul(losses.cases["weight"], axis=0))
    means = losses.grouped(["series"]).mean()
    ratios = question.ratio(means, means[[question.reference]].to_numpy()).median()
    by_date = weighted.grouped(["origin_date"]).mean().to_numpy().T
    return Evidence(by_date, ratios.to_numpy(), int(losses.cases["horizon"].max()))


def evidence_by_series(
    question: BaseQuestion, losses: Lineup, each: Mapping[tuple[str, int], np.ndarray]
) -> Iterator[Evidence]:
    """The same for the cases of `each` series and step alone, where a date has just one case."""
    values, weights = losses.values.to_numpy().T, losses.cases["weight"].to_numpy()
    reference = losses.values.columns.get_loc(question.reference)
    for (_, step), own in each.items():
        means = values[:, own].mean(axis=1)
        ratios = question.ratio(means, means[reference])
        yield Evidence(values[:, own] * weights[own], ratios, int(step))


def judge(family: Iterable[Evidence], rules: Rules) -> pd.DataFrame:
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
                to_best = ratios[own] / max(ratios[rivals].min(), np.finfo(float).tiny)
                row |= {
                    "ratio_to_best": to_best,
                    "p_value": above[own, rivals].max(),
                    "p_worse": below[own, reference],
                }
            rows.append(row | {"p_against": dict(zip(names, above[own, rivals], strict=True))})
    table = pd.DataFrame(rows).set_index(["test", "model"])
    tests = len(table) // len(rules.forecasters)

    judged = table["p_value"].notna()
    for key, margin in {
        "p_value": 1 - table["ratio_to_best"],
        "p_worse": table["ratio"] - 1,
    }.items():
        # However steady a difference is, the plain errors must bear it out.
        table.loc[(table[key] < rules.significance) & (margin < LEAST_LEAD), key] = 1.0
        table.loc[judged, key] = holm(
            table.loc[judged, key].to_numpy(), rules.configurations * tests
        )
    table = table.fillna({"p_value": 1.0, "p_worse": 1.0})
    ahead, behind = (table[key] < rules.significance for key in ("p_value", "p_worse"))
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
    reference = sums[:, names.get_loc(question.reference)]
    # A draw may miss every date of a series that ended early.
    drawn = reference > 0
    median = np.median if drawn.all() else np.nanmedian
    medians = []
    for own in sums.swapaxes(0, 1):
        ratios = np.where(drawn, question.ratio(own, reference), np.nan)
        medians.append(median(ratios[drawn.any(axis=1)], axis=1))
    return np.quantile(medians, [significance / 2, 1 - significance / 2], axis=1)


def compare_pairs(scoring: Scoring) -> pd.DataFrame:
    """Each model against each earlier one. Either may be the better, so the test is two-sided."""
    question, losses, rules = scoring.question, scoring.losses, Rules.of(scoring)
    whole = gather_evidence(question, losses)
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
