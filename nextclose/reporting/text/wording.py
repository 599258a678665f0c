"""The results in plain words. The terminal, the report and the notebook all quote these."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nextclose.reporting.text.phrases import count, gap, listing, p_text
from nextclose.scoring.diagnostics import SUSPECT_UNCHANGED
from nextclose.scoring.intervals import coverage_margin
from nextclose.scoring.trading import HOLD

# New extremes on a few dates are to be expected of any input.
OUTSIDE_RANGE = 0.1
BENCHMARKS = {
    "persistence": "persistence is the benchmark that repeats the last known value.",
    "drift": "drift is the benchmark that extends the last known value by its mean change.",
    "seasonal_naive": "seasonal_naive is the benchmark that repeats the value one season earlier.",
}

# verdicts.json, or one forecaster's block in it.
Figures = Mapping[str, Any]


def _error(study: Figures) -> str:
    return ("on the median series " if study["test"]["series"] > 1 else "") + "its error (RMSE)"


def verdict_sentence(name: str, own: Figures, study: Figures) -> str:
    if own["verdict"] == "benchmark":
        return BENCHMARKS[name]
    level = study["significance"]
    result = f"{_error(study)} was {gap(own['rmse_ratio'])}"
    p = f"corrected {p_text(own['p_value'])}"
    if own["verdict"] == "better":
        return f"{name} beat every benchmark: {result}, a gain too large for chance ({p})."
    if own["verdict"] == "worse":
        return (
            f"{name} did worse than persistence: {result}, a loss too large for chance "
            f"(corrected {p_text(own['p_worse'])})."
        )
    opening = f"No evidence that {name} beats"
    if study["detectable_gain"] is None:
        dates = count(study["test"]["dates"], "test date")
        return f"{opening} persistence: {result}, but {dates} cannot settle it."
    if own["rmse_ratio"] >= 1:
        return f"{opening} persistence: {result}."
    if (alone := own["p_against"]["persistence"]) >= level:
        return (
            f"{opening} persistence: {result}, which chance can explain "
            f"({p_text(alone)} before correction)."
        )
    unbeaten = [
        benchmark
        for benchmark, against in own["p_against"].items()
        if against >= level or own["rmse_ratio"] >= study["models"][benchmark]["rmse_ratio"]
    ]
    if unbeaten:
        return f"{opening} every benchmark: {result}, but it did not beat {listing(unbeaten)}."
    return (
        f"{opening} every benchmark: {result}, which chance can explain once the "
        f"{study['configurations']:,} configurations tried are allowed for ({p})."
    )


def headline(study: Figures) -> str:
    test = study["test"]
    where = f"{count(test['dates'], 'test date')} from {test['first']} to {test['last']}"
    if test["series"] > 1:
        where = f"{test['series']:,} series and {where}"
    if winners := [name for name, own in study["models"].items() if own["verdict"] == "better"]:
        others = listing(study["benchmarks"])
        return f"On {where}, {listing(winners)} beat {others} by more than chance can explain."
    if study["detectable_gain"] is None:
        return f"With only {where}, no model can be shown to beat persistence."
    others = listing(study["benchmarks"])
    return f"On {where}, no model beat {others} by more than chance can explain."


def study_notes(study: Figures) -> dict[str, str]:
    tried, gain = study["configurations"], study["detectable_gain"]
    configurations = (
        f"{tried:,} model configurations have been scored on these test dates; "
        "the p-values allow for all of them."
    )
    if tried == 1:
        configurations = "1 model configuration has been scored on these test dates."
    if gain is None:
        power = "The test period is too short to detect a gain of any size."
    elif gain >= 0.995:
        power = "A test this short would often miss even a near-perfect forecast."
    else:
        shared = (
            ", or one from a signal that all series share," if study["test"]["series"] > 1 else ""
        )
        power = (
            f"A test this long would usually detect an error {gap(1 - gain)}; "
            f"a smaller gain{shared} could go unseen."
        )
    return {"configurations": configurations, "power": power}


def pair_sentence(pair: Figures, study: Figures) -> str:
    model, other = pair["model"], pair["other"]
    opening = {
        "better": f"{model} beat {other}",
        "worse": f"{model} did worse than {other}",
        "no_evidence": f"No evidence that {model} does better or worse than {other}",
    }[pair["verdict"]]
    result = f"{_error(study)} was {gap(pair['rmse_ratio'], other)}"
    return f"{opening}: {result} (corrected {p_text(pair['p_value'])})."


def model_notes(name: str, details: Mapping[str, pd.DataFrame], study: Figures) -> dict[str, str]:
    """A sentence on each diagnostic that applies to the model `name`."""
    direction, trading, seeds = (
        details[table][details[table]["model"] == name]
        for table in ("direction", "trading", "seeds")
    )
    several = study["test"]["series"] > 1
    lead = "On the median series, " if several else ""
    notes = {}
    if (moved := direction[direction["moves"] > 0]).size:
        test = "" if several else f" (Pesaran-Timmermann test, {p_text(moved['p_value'].iloc[0])})"
        hits, up = moved["hit_rate"].median(), moved["always_up"].median()
        down = f', and "down" {1 - up:.1%}' if up < 0.5 else ""
        notes["direction"] = (
            f"{lead}{name} called the direction of {hits:.1%} of moves{test}; "
            f'saying "up" every time called {up:.1%}{down}.'
        )
        echo = moved["echo"].median()
        share = "under 1%" if echo > 0.99 else f"{1 - echo:.0%}"
        size = f"{share} of the size of" if echo > 0 else "at least as large as"
        notes["echo"] = f"{lead}{name} forecast moves that were {size} the real ones" + (
            ", so it mostly repeats the last value." if echo > 0.75 else "."
        )
    if len(trading):
        notes["trading"] = _trading_note(name, trading, details["trading"])
    if len(seeds):
        ratios = seeds.groupby("seed")["rmse_ratio"].median()
        notes["seeds"] = (
            f"Alone, the {len(ratios)} seeds of {name} had RMSE ratios from {ratios.min():.4f} to "
            f"{ratios.max():.4f}; their average forecast had "
            f"{study['models'][name]['rmse_ratio']:.4f}."
        )
    return notes


def _trading_note(name: str, own: pd.DataFrame, trading: pd.DataFrame) -> str:
    hold = trading.loc[trading["model"] == HOLD, "total_return"]
    rule = f"Holding only when {name} forecast a rise, at {own['cost_bps'].iloc[0]:g} bp a trade,"
    outcome = f"returned {own['total_return'].median():+.1%}"
    if len(own) > 1:
        ahead = (own["total_return"].to_numpy() > hold.to_numpy()).sum()
        return (
            f"{rule} {outcome} on the median series against {hold.median():+.1%} for buy and hold, "
            f"and came out ahead on {ahead:,} of {len(own):,}."
        )
    limit = own["break_even_bps"].iloc[0]
    ending = ""
    if limit > 0:
        ending = f"; the two tie at a cost of {limit:,.1f} bp"
    trades = count(own["trades"].iloc[0], "trade")
    return f"{rule} {outcome} in {trades} against {hold.iloc[0]:+.1%} for buy and hold{ending}."


def warnings(details: Mapping[str, pd.DataFrame], study: Figures) -> list[str]:
    """Reasons to distrust the scores or the intervals."""
    found = []
    suspects = details["series"][details["series"]["suspect"]]
    if len(details["series"]) == 1:
        suspects = suspects.assign(series="the series")
    stale = suspects["unchanged_share"] > SUSPECT_UNCHANGED
    if len(smooth := suspects[~stale]):
        found.append(
            f"Returns of {listing(list(smooth['series']))} follow the previous one "
            f"(autocorrelation {smooth['autocorrelation'].median():.2f}), as averaged or stale "
            "prices do. A model can gain from that with no skill that could be traded."
        )
    if len(still := suspects[stale]):
        found.append(
            f"The price of {listing(list(still['series']))} is unchanged on "
            f"{still['unchanged_share'].median():.0%} of dates, so it may be stale."
        )
    outside = details["outside_range"]
    for names, features in _alike(outside[outside["share"] > OUTSIDE_RANGE]):
        others = f", and so were {count(len(features) - 1, 'other')} on over {OUTSIDE_RANGE:.0%}"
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
    wanted, test = study["coverage"], study["test"]
    least = wanted - coverage_margin(wanted, test["dates"] / test["horizon"])
    found += [
        f"The {100 * wanted:g}% ranges of {name} held only {own['coverage']:.0%} of test values."
        for name, own in study["models"].items()
        if own["coverage"] < least
    ]
    return found


def _alike(shares: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each distinct set of rows in `shares`, after the names of the models that have it."""
    groups: dict[str, tuple[list[str], pd.DataFrame]] = {}
    for name, rows in shares.groupby("model", sort=False):
        key = rows[["feature", "share"]].to_csv(index=False)
        groups.setdefault(key, ([], rows))[0].append(str(name))
    return [(listing(names), rows) for names, rows in groups.values()]
