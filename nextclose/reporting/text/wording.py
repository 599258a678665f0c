"""The verdicts in plain words, for any question. The terminal and the report both quote these."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from nextclose.core.words import counted
from nextclose.reporting.text.models import pretrained_sentence
from nextclose.reporting.text.phrases import gap, listing, p_text
from nextclose.scoring.results import Doubt, Verdicts
from nextclose.scoring.verdicts import LEAST_LEAD

BENCHMARKS = {
    "persistence": "repeats the last known value",
    "drift": "extends the last known value by its mean change",
    "mean": "always forecasts the training mean",
    "smoothed": "forecasts a mean in which recent values count most",
    "seasonal_naive": "repeats the value one season earlier",
    "ewma": "forecasts a mean of past variances in which recent ones count most",
    "garch": "fits a GARCH model, rescaled to the measure",
    "har": "regresses the log variance on the logs of its recent means, short and long",
}


def benchmark_sentence(name: str, study: Verdicts) -> str:
    kind, schedule = study.benchmark_fits[name].kind, study.benchmark_fits[name].schedule
    how = ["fitted to all series together"] if schedule.pooled else []
    if every := schedule.refit_every:
        window = f" on the latest {schedule.refit_window:,} rows" if schedule.refit_window else ""
        how.append(f"refitted every {counted(every, 'test date')}{window}")
    if how:
        return f"{name} is {kind}, {listing(how)}, as a model here is."
    if kind not in BENCHMARKS:
        return f"{name} is a benchmark."
    season = f" ({study.season:,} rows)" if kind == "seasonal_naive" else ""
    return f"{name} is the benchmark that {BENCHMARKS[kind]}{season}."


def doubt_sentence(name: str, doubt: Doubt, study: Verdicts) -> str:
    """The cause of a doubt about the model `name`, and the next step."""
    columns = listing(doubt.columns) if doubt.columns else None
    if doubt.cause == "pretrained":
        return str(pretrained_sentence(name, study))
    if doubt.cause == "straight_line":
        return (
            f"A straight line through the training rows has most of the gain of {name}, since the "
            "series moves by a steady amount and not by a steady share. If it is no traded price, "
            "set data.kind to quantity, whose benchmarks include that line."
        )
    if doubt.cause == "too_good":
        inputs = f"when {columns} really became known" if columns else "the data for look-ahead"
        if study.universe:
            return (
                f"The rank IC of {name} was up to {doubt.gain:.2f} above the best benchmark's, "
                f"which no real forecast of traded prices achieves: check {inputs}."
            )
        return (
            f"The {study.error_name.upper()} of {name} was up to {doubt.gain:.0%} below the best "
            f"benchmark's, which no real forecast of a traded price achieves: check {inputs}."
        )
    example = json.dumps(doubt.columns[0], ensure_ascii=False)
    return (
        f"{name} reads {columns}, whose delay was assumed: find out when each value was published, "
        f"and declare it in covariates.delays, as {{{example}: 0}} if it was known at the close."
    )


def _result(ratio: float, other: str, study: Verdicts) -> str:
    where = "on the median series " if study.test.series > 1 else ""
    return f"{where}its error ({study.error_name.upper()}) was {gap(ratio, other)}"


def _tested(name: str, study: Verdicts) -> str:
    """A model's error, and the error that the test compares, where that is another."""
    own, how = study.models[name], []
    if study.test.series > 1:
        how.append("pools the series")
    if study.weighted:
        how.append("weighs errors by volatility")
    result = _result(own.ratio, study.reference, study)
    if not how:
        return result
    tested = gap(own.tested_ratio, study.reference)
    return f"{result}; in the significance test, which {listing(how)}, {tested}"


def verdict_sentence(name: str, study: Verdicts) -> str:
    """The verdict with the p-value that decides it, what was tested, and why that settles it."""
    own, reference, level = study.models[name], study.reference, study.significance
    if own.deciding_p is None:
        return benchmark_sentence(name, study)
    evidence = f"({p_text(own.deciding_p)}): {_tested(name, study)}."
    if own.verdict == "suspect":
        doubts = " ".join(doubt_sentence(name, doubt, study) for doubt in own.doubts)
        return f"{name} beat every benchmark, but the win is suspect {evidence} {doubts}"
    if own.verdict == "better":
        return f"{name} beat every benchmark {evidence} That lead is too steady for chance."
    if own.verdict == "worse":
        return f"{name} did worse than {reference} {evidence} That loss is too steady for chance."
    rivals = "every benchmark" if len(own.p_against) > 1 else reference
    opening = f"No evidence that {name} beats {rivals} {evidence}"
    if study.too_short:
        dates = counted(study.test.dates, "test date")
        return f"{opening} But {dates} cannot settle it."
    if own.ratio >= 1:
        return opening
    if own.p_against[reference] >= level:
        return f"{opening} Chance can explain that."
    if unbeaten := [other for other, against in own.p_against.items() if against >= level]:
        if all(own.ratio < (1 - LEAST_LEAD) * study.models[other].ratio for other in unbeaten):
            return f"{opening} But chance can explain its lead over {listing(unbeaten)}."
        return f"{opening} But it did not beat {listing(unbeaten)}."
    ratios = {other: study.models[other].ratio for other in own.p_against}
    if tied := [other for other, ratio in ratios.items() if own.ratio >= (1 - LEAST_LEAD) * ratio]:
        return (
            f"{opening} But its {study.error_name.upper()} was not {LEAST_LEAD:.2%} below that of "
            f"{listing(tied)}, and a smaller lead counts as a tie, however steady it is."
        )
    return (
        f"{opening} Chance can explain that once the "
        f"{study.configurations:,} configurations tried are allowed for."
    )


def headline(study: Verdicts) -> str:
    test = study.test
    others = listing(list(dict.fromkeys(own.kind for own in study.benchmark_fits.values())), 5)
    where = f"{counted(test.dates, 'test date')} from {test.first} to {test.last}"
    if test.series > 1:
        where = f"{test.series:,} series and {where}"
    winners, suspects = (
        [name for name, own in study.models.items() if own.verdict == verdict]
        for verdict in ("better", "suspect")
    )
    if winners or suspects:
        beat = f"beat {others} by more than chance can explain"
        sentences = [f"On {where}, {listing(winners)} {beat}."] if winners else []
        if suspects:
            opening = (
                f"{listing(suspects)} did too"
                if winners
                else f"On {where}, {listing(suspects)} {beat}"
            )
            sentences.append(f"{opening}, but that win is suspect.")
            # The first model with each cause stands for the others.
            causes = {d.cause: (n, d) for n in reversed(suspects) for d in study.models[n].doubts}
            sentences += [doubt_sentence(name, doubt, study) for name, doubt in causes.values()]
        return " ".join(sentences + _autocorrelation([*winners, *suspects], study))
    if study.too_short:
        return f"With only {where}, no model can be shown to beat {study.reference}."
    return f"On {where}, no model beat {others} by more than chance can explain."


def _autocorrelation(winners: list[str], study: Verdicts) -> list[str]:
    """A sentence on the wins that come from one move following or reversing the one before."""
    figures = {name: study.models[name].figure("explained_by_autocorrelation") for name in winners}
    explained = {name: figure for name, figure in figures.items() if figure is not None}
    if not explained:
        return []
    correlation = next(iter(explained.values()))
    days = (pd.Timestamp(study.test.last) - pd.Timestamp(study.test.first)).days + 1
    step = "day" if 1 <= days / study.test.dates < 2 else "step"
    pattern = f"One-{step} {'reversal' if correlation < 0 else 'continuation'}"
    return [
        f"{pattern} (a lag-one autocorrelation of {correlation:.2f}) explains the gain of "
        f"{listing(list(explained))}. That usually comes from how prices were recorded: bid-ask "
        "bounce makes moves reverse, and averages or stale prices make them continue."
    ]


def pair_outcome(pair: Mapping[str, Any]) -> str:
    """`pair` is a row of metrics/details/pairs.csv."""
    model, other = pair["model"], pair["other"]
    return {
        "better": f"{model} beat {other}",
        "worse": f"{model} did worse than {other}",
        "no_evidence": f"No evidence that {model} does better or worse than {other}",
    }[pair["verdict"]]


def pair_sentence(pair: Mapping[str, Any], study: Verdicts) -> str:
    result = _result(pair[f"{study.error_name}_ratio"], pair["other"], study)
    return f"{pair_outcome(pair)}: {result} ({p_text(pair['p_value'])})."
