"""The report's sentences on validation: the choice of candidate, and learning curves."""

from itertools import pairwise
from statistics import median

import pandas as pd

from nextclose.reporting.page.results import Json, Model
from nextclose.reporting.style import Style
from nextclose.reporting.text.phrases import gap, percent

# A loss that moves by less than this share is called level.
NOTICEABLE = 0.01
# How many epochs before the lowest loss show how much a learning curve wobbles.
WOBBLE_EPOCHS = 10


def choice(name: str, model: Model, trials: pd.DataFrame, style: Style) -> str:
    """A sentence on which candidate validation chose, and by what margin."""
    own, ratio = trials[trials["model"] == name], style.ratio_column
    best, others = own[own["chosen"]].iloc[0], own[~own["chosen"]]
    validated = pd.notna(best[ratio])
    if not validated:
        text = f"{name} had one candidate ({best['settings']})."
    elif style.is_ic:
        text = f"{name} had one candidate ({best['settings']}), with"
        if len(others):
            text = f"Of {len(own):,} candidates for {name}, {best['settings']} was chosen for"
        text += f" a validation rank IC of {best[ratio]:z.4f}"
        text += f"; the runner-up had {others[ratio].max():z.4f}." if len(others) else "."
    elif others.empty:
        text = (
            f"{name} had one candidate ({best['settings']}); its validation error was "
            f"{gap(best[ratio], style.reference)}."
        )
    else:
        second = others.loc[others[ratio].idxmin()]
        text = f"Of {len(own):,} candidates for {name}, {best['settings']} was chosen"
        if second[ratio] <= best[ratio]:
            text += (
                f". To six digits it tied with {second['settings']}; exact ties go to the simpler."
            )
        else:
            behind = gap(second[ratio] / best[ratio], "the chosen one")
            text += (
                f" for the lowest validation error, {gap(best[ratio], style.reference)}. "
                f"The error of the runner-up ({second['settings']}) was {behind}."
            )
            if second[ratio] < best[ratio] * (1 + NOTICEABLE):
                text += " Other dates could easily reverse so small a lead."
    if model.settings.get("alpha") == "auto":
        alphas = [fit["alpha"] for fit in model.candidate["fits"]]
        low, high = min(alphas), max(alphas)
        alpha = f"{low:,.0f}" if low == high else f"{low:,.0f} to {high:,.0f} by series"
        where = "validation dates" if validated else "the latest training windows"
        text += f" Its penalty ({alpha}) was chosen on {where}."
    return text


def learning(name: str, model: Model) -> str | None:
    """A learning curve, read for under- and overfitting. None for a model without epochs."""
    history, fits = model.fit.get("history"), model.candidate["fits"]
    if not history:
        return None
    if len(history) == 1:
        return f"{name} was not trained: its epoch limit is 0."
    kept = model.fit["best_epoch"]
    reading = _training(history) if history[0]["validation_loss"] is None else _validation(history)
    ending = (
        f"The weights of epoch {kept} were kept." if kept else "The untrained weights were kept."
    )
    if len(fits) > 1:
        epochs = [fit["best_epoch"] for fit in fits]
        span = f"epochs {min(epochs)} to {max(epochs)} (median {median(epochs):g})"
        others = f"all kept epoch {kept}" if min(epochs) == max(epochs) else f"they kept {span}"
        series = f", on {model.fit['series']}" if fits[-1]["series"] != model.fit["series"] else ""
        ending += f" That is the first of {len(fits):,} fits{series}; {others}."
    return f"For {name}, {reading} {ending}"


def _training(history: list[Json]) -> str:
    first, last = history[1]["train_loss"], history[-1]["train_loss"]
    course = f"went from {first:.3g} to {last:.3g} over {len(history) - 1:,} epochs"
    return (
        f"training loss {course if len(history) > 2 else f'was {first:.3g} in its only epoch'}. "
        "Without validation dates, the curve cannot show whether it overfitted."
    )


def _validation(history: list[Json]) -> str:
    start, end = history[0], history[-1]
    low = min(history, key=lambda epoch: epoch["validation_loss"])
    lowest = low["validation_loss"]
    if low is start:
        text = "no epoch did better on validation dates than the untrained network."
    else:
        gain = 1 - lowest / start["validation_loss"]
        text = (
            f"validation loss was lowest after epoch {low['epoch']} of {end['epoch']}, "
            f"{percent(gain)} below the untrained network's."
        )
    overfits, course = _after_lowest(history, low["epoch"])
    if lowest >= start["validation_loss"] * (1 - NOTICEABLE):
        why = "" if overfits else ": either it underfits, or there is little to learn"
        text += f" It learned next to nothing that carries over{why}."
    return f"{text} {course}"


def _after_lowest(history: list[Json], epoch: int) -> tuple[bool, str]:
    """Whether the curves show overfitting after the `epoch` of the lowest loss, and in words."""
    losses = [entry["validation_loss"] for entry in history]
    if epoch == len(losses) - 1:
        return False, "The loss was still falling, so more epochs might have helped."
    rise = losses[-1] - losses[epoch]
    if rise <= losses[epoch] * NOTICEABLE:
        return False, (
            f"The last epoch's loss was within {NOTICEABLE:.0%} of the lowest: "
            "no clear overfitting."
        )
    recent = losses[max(epoch - WOBBLE_EPOCHS, 0) : epoch + 1]
    if any(rise <= after - before for before, after in pairwise(recent)):
        return False, "It then rose by no more than it had wobbled before: no clear overfitting."
    if history[-1]["train_loss"] < history[max(epoch, 1)]["train_loss"]:
        return True, (
            "Validation loss then rose while training loss fell, which is a sign of overfitting."
        )
    return False, "Validation loss then rose, with no gain in training loss either."
