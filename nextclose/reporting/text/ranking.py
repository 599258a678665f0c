"""The sentences of the ranking question, which speak of rank ICs where others speak of errors."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nextclose.core.words import counted
from nextclose.reporting.text import notes as common_notes
from nextclose.reporting.text import wording
from nextclose.reporting.text.phrases import listing, p_text, percent, ratio
from nextclose.scoring.close.trading import BEST_CASE
from nextclose.scoring.ranking.portfolios import LONG_SHORT
from nextclose.scoring.results import Standing, Verdicts
from nextclose.scoring.verdicts import LEAST_LEAD

BENCHMARKS = {
    "random": "random stands for a random order, whose rank IC is 0 on average.",
    "momentum": "momentum ranks by the return over the past year, without its last month.",
    "reversal": "reversal ranks the past week's losers first.",
}


def has_skill(own: Standing, study: Verdicts) -> bool:
    return bool(own.figure("ic_p_value") < study.significance)


def headline(study: Verdicts) -> str:
    """The headline, which separates no skill from skill that a free factor has too."""
    if study.too_short or study.models[study.leader].verdict in ("better", "suspect"):
        return wording.headline(study)
    test = study.test
    where = (
        f"On {test.series:,} series and {counted(test.dates, 'test date')} from {test.first} to "
        f"{test.last},"
    )
    models = [name for name in study.models if name not in study.benchmarks]
    if skilled := [name for name in models if has_skill(study.models[name], study)]:
        return (
            f"{where} {listing(skilled)} showed skill in ranking, but no more than a free factor: "
            "no model beat both momentum and reversal by more than chance can explain."
        )
    return f"{where} no model showed skill: none ranked them better than chance can explain."


def verdict_sentence(name: str, study: Verdicts) -> str:
    own = study.models[name]
    if own.deciding_p is None:
        return BENCHMARKS[name]
    result, p = f"its mean rank IC was {ratio(own.figure('rank_ic'))}", p_text(own.deciding_p)
    factors = [benchmark for benchmark in own.p_against if benchmark != study.reference]

    def against(names: list[str]) -> str:
        return listing([f"{ratio(study.models[n].figure('rank_ic'))} for {n}" for n in names])

    if own.verdict == "suspect":
        doubts = " ".join(wording.doubt_sentence(name, doubt, study) for doubt in own.doubts)
        return f"{name} beat every benchmark, but the win is suspect ({p}): {result}. {doubts}"
    if own.verdict == "better":
        return f"{name} beat every benchmark ({p}): {result}, against {against(factors)}."
    if own.verdict == "worse":
        return f"{name} did worse than a random order ({p}): {result}."
    skill = p_text(own.figure("ic_p_value"))
    if not has_skill(own, study):
        why = f"{counted(study.test.dates, 'test date')} cannot settle it"
        why = f"but {why}" if study.too_short else "which chance can explain"
        return f"{name} showed no skill: {result}, {why} ({skill})."
    unbeaten = [
        factor
        for factor in factors
        if own.p_against[factor] >= study.significance / study.configurations
        or own.ratio >= (1 - LEAST_LEAD) * study.models[factor].ratio
    ]
    return (
        f"{name} showed skill, but no more than a free factor: {result}, which is above 0 "
        f"({skill}) but not clearly above {against(unbeaten or factors)} ({p})."
    )


def pair_sentence(pair: Mapping[str, Any], study: Verdicts) -> str:
    first, second = (ratio(study.models[pair[key]].figure("rank_ic")) for key in ("model", "other"))
    result = f"its mean rank IC was {first} against {second}"
    return f"{wording.pair_outcome(pair)}: {result} ({p_text(pair['p_value'])})."


def seed_notes(name: str, seeds: pd.DataFrame, study: Verdicts) -> dict[str, str]:
    ics = seeds.loc[seeds["model"] == name, "rank_ic"]
    if ics.empty:
        return {}
    together = study.models[name].figure("rank_ic")
    return {
        "seeds": f"Alone, the {len(ics)} seeds of {name} had rank ICs from {ratio(ics.min())} to "
        f"{ratio(ics.max())}; their average forecast had {ratio(together)}."
    }


def study_notes(study: Verdicts) -> dict[str, str]:
    assert study.universe
    notes = common_notes.study_notes(study)
    if "ruled_out" in notes:
        models = [own for name, own in study.models.items() if name not in study.benchmarks]
        highest = max(own.figure("ic_high") for own in models)
        notes["ruled_out"] = (
            f"For {'this model' if len(models) == 1 else 'each of these models'}, the data rules "
            f"out a mean rank IC above {ratio(highest)}, with {100 * (1 - study.significance):g}% "
            "confidence."
        )
    if picked := study.universe.picked:
        notes["picked"] = f"Of the models, {picked} had the highest rank IC on validation dates."
    if stopped := study.universe.stopped_in_test:
        notes["stopped"] = (
            f"{counted(len(stopped), 'series')} stopped trading during the test "
            f"({listing(stopped)}). A series is ranked until it stops, and keeps its last return."
        )
    return notes


def caveats(study: Verdicts) -> list[str]:
    assert study.universe
    found = common_notes.caveats(study)
    if not study.universe.stopped:
        found.append(
            "No series ends early, so these look like survivors. Stocks that failed or were bought "
            "are missing, which flatters any rule that buys losers."
        )
    if study.universe.unscored:
        found.append(
            f"The forecasts given leave out {percent(study.universe.unscored)} of the series that "
            "could be ranked on their dates, so these were scored for no forecaster. If the ones "
            "left out were chosen with hindsight, the scores mislead."
        )
    return found


def model_notes(name: str, details: Mapping[str, pd.DataFrame], study: Verdicts) -> dict[str, str]:
    """What the wait for a price, and then costs, leave of a model's ranking."""
    own, rows = study.models[name], _long_short(name, details)
    if len(rows) < 2:
        return {"trading": f"The test is too short to trade on the forecasts of {name}."}
    best, real = rows.loc[BEST_CASE], rows.drop(BEST_CASE).iloc[0]
    if real["turnover"] == 0:
        return {"trading": f"{name} never set a top quantile apart from a bottom one."}
    even = real["break_even_bps"]
    return {
        "trading": f"Waiting for the {real.name}, the first price that could be had, takes the "
        f"rank IC of {name} from {ratio(own.figure('rank_ic'))} to "
        f"{ratio(own.figure('rank_ic_after_wait'))}, and its long-short Sharpe ratio from "
        f"{best['sharpe_before_costs']:z.2f} to {real['sharpe_before_costs']:z.2f}. Costs of "
        f"{real['cost_bps']:g} bp take that to {real['sharpe']:z.2f}"
        + (f"; it breaks even at {even:.1f} bp." if even > 0 else ".")
    }


def warnings(details: Mapping[str, pd.DataFrame], study: Verdicts) -> list[str]:
    """Skill that could not have been turned into money."""
    unpaid = [
        name
        for name, own in study.models.items()
        if name not in study.benchmarks and has_skill(own, study)
        if (_long_short(name, details).drop(BEST_CASE)["sharpe"] < 0).any()
    ]
    if not unpaid:
        return []
    return [
        f"Trading long and short on the ranking of {listing(unpaid)} lost money, after costs and "
        "the wait for the first price that could be had."
    ]


def _long_short(name: str, details: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    table = details["trading"]
    own = (table["model"] == name) & (table["portfolio"] == LONG_SHORT)
    return table[own].set_index("traded_at")
