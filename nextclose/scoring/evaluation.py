"""From outcomes and forecasts to every score and verdict of a study, in one pure function."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nextclose.core.errors import StudyError
from nextclose.core.periods import SPLITS, TEST, UNUSED
from nextclose.datasets.history import History
from nextclose.fitting.benchmarking import Benchmarks
from nextclose.fitting.facts import ModelFacts
from nextclose.questions.contract import BaseQuestion, Lineup
from nextclose.scoring import scores, verdicts
from nextclose.scoring.close.details import add_close_details
from nextclose.scoring.lineup import Scoring, line_up
from nextclose.scoring.results import Evaluation, TestPeriod, Verdicts
from nextclose.scoring.settings import EvaluateSettings
from nextclose.scoring.significance import dates_needed
from nextclose.scoring.verdicts import Rules

# What a question's forecasts mean in practice. Each function adds its own figures and tables.
IN_PRACTICE = {"close": add_close_details}


def evaluate(
    question: BaseQuestion,
    histories: Sequence[History],
    forecasts: Iterable[pd.DataFrame],
    benchmarks: Benchmarks,
    models: Mapping[str, ModelFacts],
    settings: EvaluateSettings,
    configurations: int = 0,
) -> Evaluation:
    """Score the `models` beside the `benchmarks`, on the dates that all of them cover.

    `forecasts` are the tables of both, in any order; a model's may hold test dates alone.
    `configurations` is how many have been tried on these test dates, and `models` count anyway.
    """
    names = [benchmark.name for benchmark in benchmarks.forecasters]
    for name in models:
        question.check_model_name(name, names)
    rules = Rules(
        forecasters=[*names, *models],
        rivals=dict.fromkeys(models, names),
        reference=question.reference,
        configurations=max(configurations, len(models)),
        significance=settings.significance,
    )
    # Sums split among threads would round differently on each machine.
    with threadpool_limits(1):
        lineup, seeds = line_up(question, histories, forecasts, rules.forecasters)
        tested = lineup.where(lineup.cases["split"] == TEST)
        if not (tested.cases["horizon"] == 1).any():
            raise StudyError(
                f"No test date has a one-step forecast from {' and '.join(models)}. "
                "Give forecasts of the test dates, or move split.validation_end earlier."
            )
        scoring = Scoring(question, histories, benchmarks, models, settings, lineup, tested)
        result = _common_results(scoring, rules)
        result.details["seeds"] = scores.seed_table(question, tested, seeds)
        if add_details := IN_PRACTICE.get(question.name):
            add_details(result, scoring)
    for table in (result.predictions, result.test_predictions, result.next):
        table.index = pd.RangeIndex(len(table))
    return result


def _common_results(scoring: Scoring, rules: Rules) -> Evaluation:
    """The results that every question has. Tables of forecasts are still indexed by their case."""
    question, lineup, tested, models = (
        scoring.question, scoring.lineup, scoring.tested, scoring.models,
    )  # fmt: skip
    losses = question.losses(tested)
    whole = verdicts.gather_evidence(question, losses)
    judged = verdicts.judge([whole], rules).loc[0]

    each = verdicts.evidence_by_series(question, losses)
    labels = pd.DataFrame(each.keys(), columns=["series", "horizon"])
    by_series = verdicts.judge(list(each.values()), rules).join(labels, on="test")

    steps = np.unique(losses.cases["horizon"])
    at_step = [losses.where(losses.cases["horizon"] == step) for step in steps]
    by_step = verdicts.judge([verdicts.gather_evidence(question, own) for own in at_step], rules)

    one_step = lineup.where((lineup.cases["horizon"] == 1) & (lineup.cases["split"] != UNUSED))
    predictions = scores.prediction_table(question, one_step)
    predictions.insert(0, "split", pd.array(SPLITS, dtype="str").take(one_step.cases["split"]))
    years = scoring.one_step.cases["target_date"].dt.year
    details = {
        "pairs": verdicts.compare_pairs(question, losses, whole, rules),
        "horizons": _horizon_table(question, by_step, steps, rules),
        "periods": scores.period_table(question, scoring.one_step, year=years),
        "cumulative_gain": scores.cumulative_gain(question, at_step[0]),
        "attention": scores.attention_table({name: m.attention for name, m in models.items()}),
    }
    for fact in ("outside_range", "missing_inputs", "importance"):
        shares = {name: getattr(facts, fact) for name, facts in models.items()}
        details[fact] = scores.feature_table(shares, fact if fact == "importance" else "share")
    return Evaluation(
        verdicts=_verdicts(scoring, losses, judged, rules),
        scores=scores.score_table(question, lineup, by_series),
        predictions=predictions,
        test_predictions=scores.prediction_table(question, tested),
        next=scores.next_table(lineup, judged["verdict"]),
        details=details,
    )


def _horizon_table(
    question: BaseQuestion, judged: pd.DataFrame, steps: np.ndarray, rules: Rules
) -> pd.DataFrame:
    table = judged.swaplevel().loc[rules.forecasters].reset_index()
    table = table.assign(horizon=steps[table["test"]], **{question.ratio_name: table["ratio"]})
    return table[["model", "horizon", question.ratio_name, "p_value", "verdict"]]


def _verdicts(scoring: Scoring, losses: Lineup, judged: pd.DataFrame, rules: Rules) -> Verdicts:
    question, models = scoring.question, scoring.models
    figures = question.summary(scoring.tested)[list(question.headline_figures)]
    bounds = verdicts.ratio_interval(question, losses, rules.significance)
    means = losses.grouped(["series"]).mean()
    table = judged[["verdict", "ratio", "p_value", "p_worse", "p_against"]].join(figures)
    table["ratio_low"], table["ratio_high"] = bounds
    table["series_ahead"] = means.lt(means[question.reference], axis=0).sum()
    standings = table.astype(object).where(table.notna(), None).to_dict("index")
    cases = scoring.one_step.cases
    return Verdicts(
        question=question.name,
        kind=question.kind,
        error_name=question.error_name,
        figures=list(question.headline_figures),
        reference=question.reference,
        test=TestPeriod(
            first=f"{cases['target_date'].min():%Y-%m-%d}",
            last=f"{cases['target_date'].max():%Y-%m-%d}",
            dates=cases["target_date"].nunique(),
            series=cases["series"].nunique(),
            horizon=question.horizon,
        ),
        too_short=losses.cases["origin_date"].nunique() < dates_needed(question.horizon),
        significance=rules.significance,
        coverage=scoring.settings.coverage,
        configurations=rules.configurations,
        benchmarks=[name for name in rules.forecasters if name not in models],
        twins=[(b, a) for a, b in combinations(models, 2) if models[a].is_twin_of(models[b])],
        models=standings,
    )
