"""What qualifies the verdicts, for any question: notes on the test and on models, and warnings."""

from collections.abc import Mapping

import pandas as pd

from nextclose.core.words import counted
from nextclose.reporting.text.models import pretrained_sentence
from nextclose.reporting.text.phrases import gap, listing, percent
from nextclose.scoring.results import Verdicts

# New extremes on a few dates are to be expected of any input.
OUTSIDE_RANGE = 0.1
# A test that would often miss a gain of this size shows little by finding none.
WEAK_TEST = 0.1


def untrained_notes(name: str, study: Verdicts) -> dict[str, str]:
    """A network whose training never improved on validation dates keeps its initial weights."""
    share = study.models[name].untrained
    if not share:
        return {}
    which = "" if share == 1 else f" in {share:.0%} of its fits"
    if study.models[name].kind == "trees":
        return {
            "untrained": f"{name} kept no trees{which}, as they did not help on validation dates. "
            "Without trees it only repeats a benchmark."
        }
    return {
        "untrained": f"{name} kept its untrained weights{which}, as no epoch improved on them. "
        "An untrained network only repeats a benchmark."
    }


def study_notes(study: Verdicts) -> dict[str, str]:
    tried = study.configurations
    configurations = "1 model configuration has been scored on these test dates."
    if tried > 1:
        configurations = (
            f"{tried:,} model configurations have been scored on these test dates; "
            "the p-values allow for all of them."
        )
    notes = {"ruled_out": _ruled_out(study), "configurations": configurations}
    return {key: note for key, note in (notes | {"power": _power(study)}).items() if note}


def _ruled_out(study: Verdicts) -> str | None:
    """The largest gain that the interval of any model allows."""
    models = {name: own for name, own in study.models.items() if own.verdict != "benchmark"}
    bounds = [min(own.ratio_low, own.ratio) for own in models.values() if own.ratio_low is not None]
    if not bounds:
        return None
    gain = 1 - min(bounds)
    size = f"a gain of more than {percent(max(gain, 0.0001))}" if gain > 0 else "any gain"
    which = listing(list(models)) if len(models) == 1 else "each of these models"
    where = " on the median series" if study.test.series > 1 else ""
    return (
        f"For {which}, the data rules out {size} in {study.error_name.upper()} over "
        f"{study.reference}{where}, with {100 * (1 - study.significance):g}% confidence."
    )


def _power(study: Verdicts) -> str | None:
    """What the test could detect in any model, where `_ruled_out` bounds those that were tried."""
    if study.too_short:
        return "The test period is too short to detect a gain of any size."
    if not (gain := study.detectable_gain):
        return None
    if gain >= 0.995:
        return "A test this short would often miss even a near-perfect forecast."
    shared = ", or one from a signal that all series share," if study.test.series > 1 else ""
    return (
        "Had some other model been tried, a test this long would usually detect an error "
        f"{gap(1 - gain, study.reference)}; a smaller gain{shared} could go unseen."
    )


def caveats(study: Verdicts) -> list[str]:
    """What qualifies the headline: a weak test, untrained networks and assumed delays."""
    found, won = [], study.models[study.leader].verdict in ("better", "suspect")
    if study.too_short or (not won and (study.detectable_gain or 0) > WEAK_TEST):
        found.append(f"With {counted(study.test.dates, 'test date')}, finding nothing says little.")
        found[0] += f" {_power(study)}"
    readers: dict[str, list[str]] = {}
    for name, own in study.models.items():
        found += untrained_notes(name, study).values()
        if own.verdict != "suspect" and (pretrained := pretrained_sentence(name, study)):
            found.append(pretrained)
        # The headline already gives the doubts about a suspect win.
        for doubt in own.doubts if own.verdict != "suspect" else []:
            if doubt.cause == "assumed_delay":
                readers.setdefault(listing(doubt.columns), []).append(name)
    return found + [
        f"The publication delay of {columns}, read by {listing(names)}, was assumed. Too long a "
        "delay hides a signal and too short a one leaks, so declare it in covariates.delays."
        for columns, names in readers.items()
    ]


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
