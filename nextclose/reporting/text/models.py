"""Sentences on pretrained models, and on which forecasters cannot be told from the best."""

import pandas as pd

from nextclose.core.words import counted
from nextclose.reporting.text.phrases import listing
from nextclose.scoring.results import Verdicts


def pretrained_sentence(name: str, study: Verdicts) -> str | None:
    """What a verdict rests on, for a model whose pretrained weights may have seen test dates."""
    release = study.models[name].release
    if release is None or release.dates_after == study.test.dates:
        return None
    if release.date is None:
        return (
            f"{name} uses pretrained weights of unknown date, which may have seen the test dates. "
            "Give the day of their publication as `released` in the pretrained model's block."
        )
    opening = f"{name} uses pretrained weights released on {release.date}, which may have seen"
    if not release.dates_after:
        return f"{opening} every test date. Only later data can show a win."
    return (
        f"{opening} earlier dates. A win counts only if it shows in the "
        f"{counted(release.dates_after, 'test date')} since then."
    )


def confidence_set_notes(table: pd.DataFrame, study: Verdicts) -> dict[str, str]:
    """`table` is metrics/details/confidence_set.csv."""
    if table.empty or study.too_short:
        return {}
    best, *tied = table.loc[table["in_set"], "model"]
    behind = list(table.loc[~table["in_set"], "model"])
    text = (
        f"{best} had the lowest loss in the significance test. "
        f"With {1 - study.significance:.0%} confidence, "
    )
    if not behind:
        text += "no other forecaster can be told from it."
    elif not tied:
        text += "every other forecaster is behind it."
    else:
        text += f"{listing(tied, 12)} cannot be told from it; {listing(behind, 12)} can."
    return {"confidence_set": text}
