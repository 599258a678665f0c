"""The verdicts in plain words, for any question. The terminal and the report both quote these."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nextclose.core.words import counted
from nextclose.reporting.text.phrases import gap, listing, p_text
from nextclose.scoring.results import Verdicts

# New extremes on a few dates are to be expected of any input.
OUTSIDE_RANGE = 0.1
BENCHMARKS = {
    "persistence": "repeats the last known value",
    "drift": "extends the last known value by its mean change",
    "seasonal_naive": "repeats the value one season earlier",
}


def _result(ratio: float, other: str, study: Verdicts) -> str:
    where = "on the median series " if study.test.series > 1 else ""
    return f"{where}its error ({study.error_name.upper()}) was {gap(ratio, other)}"


def verdict_sentence(name: str, study: Verdicts) -> str:
    own, reference, level = study.models[name], study.reference, study.significance
    if own.verdict == "benchmark":
        return f"{name} is the benchmark that {BENCHMARKS[name]}."
    result, p = _result(own.ratio, reference, study), f"corrected {p_text(own.p_value)}"
    if own.verdict == "better":
        return f"{name} beat every benchmark: {result}, a gain too large for chance ({p})."
    if own.verdict == "worse":
        return (
            f"{name} did worse than {reference}: {result}, a loss too large for chance "
            f"(corrected {p_text(own.p_worse)})."
        )
    opening = f"No evidence that {name} beats"
    if study.too_short:
        dates = counted(study.test.dates, "test date")
        return f"{opening} {reference}: {result}, but {dates} cannot settle it."
    if own.ratio >= 1:
        return f"{opening} {reference}: {result}."
    if (alone := own.p_against[reference]) >= level:
        return (
            f"{opening} {reference}: {result}, which chance can explain "
            f"({p_text(alone)} before correction)."
        )
    unbeaten = [
        benchmark
        for benchmark, against in own.p_against.items()
        if against >= level or own.ratio >= study.models[benchmark].ratio
    ]
    if unbeaten:
        return f"{opening} every benchmark: {result}, but it did not beat {listing(unbeaten)}."
    return (
        f"{opening} every benchmark: {result}, which chance can explain once the "
        f"{study.configurations:,} configurations tried are allowed for ({p})."
    )


def headline(study: Verdicts) -> str:
    test, others = study.test, listing(study.benchmarks)
    where = f"{counted(test.dates, 'test date')} from {test.first} to {test.last}"
    if test.series > 1:
        where = f"{test.series:,} series and {where}"
    if winners := [name for name, own in study.models.items() if own.verdict == "better"]:
        return f"On {where}, {listing(winners)} beat {others} by more than chance can explain."
    if study.too_short:
        return f"With only {where}, no model can be shown to beat {study.reference}."
    return f"On {where}, no model beat {others} by more than chance can explain."


def study_notes(study: Verdicts) -> dict[str, str]:
    tried, gain = study.configurations, study.detectable_gain
    notes = {"configurations": "1 model configuration has been scored on these test dates."}
    if tried > 1:
        notes["configurations"] = (
            f"{tried:,} model configurations have been scored on these test dates; "
            "the p-values allow for all of them."
        )
    if study.too_short:
        notes["power"] = "The test period is too short to detect a gain of any size."
    elif gain and gain >= 0.995:
        notes["power"] = "A test this short would often miss even a near-perfect forecast."
    elif gain:
        shared = ", or one from a signal that all series share," if study.test.series > 1 else ""
        notes["power"] = (
            f"A test this long would usually detect an error {gap(1 - gain, study.reference)}; "
            f"a smaller gain{shared} could go unseen."
        )
    return notes


def pair_sentence(pair: Mapping[str, Any], study: Verdicts) -> str:
    """`pair` is a row of metrics/details/pairs.csv."""
    model, other = pair["model"], pair["other"]
    opening = {
        "better": f"{model} beat {other}",
        "worse": f"{model} did worse than {other}",
        "no_evidence": f"No evidence that {model} does better or worse than {other}",
    }[pair["verdict"]]
    result = _result(pair[f"{study.error_name}_ratio"], other, study)
    return f"{opening}: {result} (corrected {p_text(pair['p_value'])})."


def seed_notes(name: str, seeds: pd.DataFrame, study: Verdicts) -> dict[str, str]:
    """How much a model that averages several fits owes to their seeds."""
    ratios = seeds[seeds["model"] == name].groupby("seed")[f"{study.error_name}_ratio"].median()
    if ratios.empty:
        return {}
    return {
        "seeds": f"Alone, the {len(ratios)} seeds of {name} had {study.error_name.upper()} ratios "
        f"from {ratios.min():.4f} to {ratios.max():.4f}; their average forecast had "
        f"{study.models[name].ratio:.4f}."
    }


def input_warnings(details: Mapping[str, pd.DataFrame]) -> list[str]:
    """Reasons to distrust what the models were given."""
    found = []
    outside = details["outside_range"]
    for names, features in _alike(outside[outside["share"] > OUTSIDE_RANGE]):
        others = f", and so were {counted(len(features) - 1, 'other')} on over {OUTSIDE_RANGE:.0%}"
        found.append(
            f"{names} had to extrapolate: the input {features['feature'].iloc[0]} was outside the "
            f"training range on {features['share'].iloc[0]:.0%} of test rows"
            f"{others if len(features) > 1 else ''}."
        )
    for names, features in _alike(details["missing_inputs"]):
        found.append(
            f"{names} had no recent value of {listing(list(features['feature']))} on up to "
            f"{features['share'].max():.1%} of test rows, and used the training mean instead. "
            "Extend the covariate file, or leave the column out."
        )
    return found


def _alike(shares: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each distinct set of rows in `shares`, after the names of the models that have it."""
    groups: dict[str, tuple[list[str], pd.DataFrame]] = {}
    for name, rows in shares.groupby("model", sort=False):
        key = rows[["feature", "share"]].to_csv(index=False)
        groups.setdefault(key, ([], rows))[0].append(str(name))
    return [(listing(names), rows) for names, rows in groups.values()]
