"""From a study that is lined up to all its scores and verdicts, in one pure function."""

from itertools import combinations

import pandas as pd
from threadpoolctl import threadpool_limits

from nextclose.core.moments import has_times, write_moment
from nextclose.scoring import scores
from nextclose.scoring.close.details import add_close_details
from nextclose.scoring.confidence_set import confidence_set
from nextclose.scoring.lineup import Scoring
from nextclose.scoring.ranking.details import add_ranking_details
from nextclose.scoring.results import Evaluation, Release, TestPeriod, Verdicts
from nextclose.scoring.significance import dates_needed
from nextclose.scoring.verdicts import (
    Judgement,
    after_release,
    compare_pairs,
    gather_evidence,
    judge_study,
    ratio_interval,
)
from nextclose.scoring.volatility.details import add_volatility_details

# What a question's forecasts mean in practice. Each function adds its own figures and tables.
IN_PRACTICE = {
    "close": add_close_details,
    "volatility": add_volatility_details,
    "ranking": add_ranking_details,
}


def evaluate(scoring: Scoring) -> Evaluation:
    # Sums split among threads would round differently on each machine.
    with threadpool_limits(1):
        result = _common_results(scoring)
        if add_details := IN_PRACTICE.get(scoring.question.name):
            add_details(result, scoring)
    # This large table comes last, so that it does not add to the memory that scoring takes.
    result.predictions = scores.one_step_table(scoring.question, scoring.lineup)
    for table in (result.predictions, result.test_predictions, result.next):
        table.index = pd.RangeIndex(len(table))
    return result


def _common_results(scoring: Scoring) -> Evaluation:
    """The results that every question has. Tables of forecasts are still indexed by their case."""
    question, lineup, judged = scoring.question, scoring.lineup, judge_study(scoring)
    return Evaluation(
        verdicts=_verdicts(scoring, judged),
        scores=scores.score_table(question, lineup, judged.by_series),
        predictions=pd.DataFrame(),
        test_predictions=scores.prediction_table(question, scoring.tested),
        next=scores.next_table(question, scoring.histories, lineup, judged.whole["verdict"]),
        details=_details(scoring, judged),
    )


def _details(scoring: Scoring, judged: Judgement) -> dict[str, pd.DataFrame]:
    question, losses, models = scoring.question, scoring.losses, scoring.models
    steps = judged.by_step.loc[judged.whole.index].rename(columns={"ratio": question.ratio_name})
    outcome = ["p_value", "p_worse", "verdict"]
    one_step = scoring.one_step
    years = one_step.cases["target_date"].dt.year
    details = {
        "pairs": compare_pairs(scoring),
        "confidence_set": confidence_set(scoring),
        "horizons": steps[["horizon", question.ratio_name, *outcome]].reset_index(),
        "by_series": scores.series_table(question, scoring.tested),
        "periods": scores.period_table(question, one_step, year=years),
        "cumulative_gain": scores.cumulative_gain(
            question, losses.where(losses.cases["horizon"] == 1)
        ),
        "seeds": scores.seed_table(question, scoring.tested, scoring.seeds),
        "attention": scores.attention_table({name: own.attention for name, own in models.items()}),
    }
    for fact in ("outside_range", "missing_inputs", "importance"):
        shares = {name: getattr(facts, fact) for name, facts in models.items()}
        details[fact] = scores.feature_table(shares, fact if fact == "importance" else "share")
    return details


def _verdicts(scoring: Scoring, judged: Judgement) -> Verdicts:
    question, losses, models = scoring.question, scoring.losses, scoring.models
    figures = question.summary(scoring.tested)[list(question.headline_figures)]
    table = judged.whole[["verdict", "ratio", "p_value", "p_worse", "p_against"]].join(figures)
    level, means = scoring.settings.significance, losses.grouped(["series"]).mean()
    table["ratio_low"], table["ratio_high"] = ratio_interval(question, losses, level)
    weighted = pd.Series(
        gather_evidence(question, losses).losses.mean(axis=1), losses.values.columns
    )
    table["tested_ratio"] = question.ratio(weighted, weighted[question.reference])
    table["series_ahead"] = means.lt(means[question.reference], axis=0).sum()
    standings = table.astype(object).where(table.notna(), None).to_dict("index")
    for name, facts in models.items():
        standings[name] |= {"doubts": judged.doubts[name], "untrained": facts.untrained}
        standings[name]["kind"] = facts.settings.get("kind")
        if facts.pretrained:
            later = after_release(scoring.one_step, facts.released).cases["target_date"].nunique()
            standings[name]["release"] = Release(date=facts.released, dates_after=later)

    cases = scoring.one_step.cases
    benchmarks = {own.name: own for own in scoring.benchmarks.forecasters}
    return Verdicts(
        question=question.name,
        kind=question.kind,
        outcome_name=question.outcome_name,
        error_name=question.error_name,
        figures=list(question.headline_figures),
        reference=question.reference,
        test=TestPeriod(
            first=write_moment(cases["target_date"].min(), has_times(cases["target_date"])),
            last=write_moment(cases["target_date"].max(), has_times(cases["target_date"])),
            dates=cases["target_date"].nunique(),
            series=cases["series"].nunique(),
            horizon=question.horizon,
        ),
        weighted=bool((losses.cases["weight"] != 1).any()),
        too_short=losses.cases["origin_date"].nunique() < dates_needed(question.horizon),
        significance=level,
        coverage=scoring.settings.coverage,
        configurations=scoring.configurations,
        benchmarks=list(benchmarks),
        benchmark_fits=benchmarks,
        season=scoring.benchmarks.season,
        twins=[(b, a) for a, b in combinations(models, 2) if models[a].is_twin_of(models[b])],
        models=standings,
    )
