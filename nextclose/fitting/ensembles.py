"""Ensembles: their members' weights, and the forecasts that follow from them.

Weights are learned walking forward through the validation dates, each time from the outcomes known
by then. So an ensemble's validation errors, which rank it and size its intervals, are never those
that its weights were fitted to. The last weights are used throughout the test.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.forecasters import ModelSettings
from nextclose.fitting.facts import Mix, ModelFacts
from nextclose.questions.contract import BaseQuestion, Lineup

# Weights are learned after each of this many equal parts of the validation dates.
PARTS = 4
# Members are picked this many times, so no weight is finer than one over this.
PICKS = 20


def check_members(name: str, models: Mapping[str, ModelSettings]) -> None:
    allowed = [other for other, settings in models.items() if not settings.member_names()]
    for member in models[name].member_names():
        if member not in allowed:
            raise StudyError(
                f"params.yaml: models.{name}.members has {member!r}. Use models of this study "
                f"that are not ensembles: {', '.join(allowed) or 'it has none yet'}."
            )


def weigh_members(
    question: BaseQuestion, members: Sequence[str], validation: Lineup, learn: bool
) -> list[Mix]:
    """Equal weights, followed by learned ones if asked for.

    `validation` holds the forecasts of the members and of the reference benchmark.
    """
    mixes = [Mix(weights=dict.fromkeys(members, 1 / len(members)))]
    targets = validation.cases["target_date"]
    dates = np.unique(targets)
    for part in np.array_split(dates, min(PARTS, len(dates))) if learn else []:
        weights = _select(question, members, validation.where(targets <= part[-1]))
        mixes.append(Mix(start=pd.Timestamp(part[-1]).isoformat(), weights=weights))
    return mixes


def combine(mixes: Sequence[Mix], forecasts: Lineup) -> np.ndarray:
    """The ensemble's forecast of each case. It is NaN where any member has none."""
    starts = pd.DatetimeIndex([mix.start for mix in mixes[1:]])
    current = starts.searchsorted(forecasts.cases["origin_date"], side="right")
    total = np.zeros(len(current))
    for member in mixes[0].weights:
        weights = np.array([mix.weights[member] for mix in mixes])
        total += weights[current] * forecasts.values[member].to_numpy()
    return total


def with_members_facts(models: Mapping[str, ModelFacts]) -> dict[str, ModelFacts]:
    """Each ensemble inherits its members' columns, and their latest pretrained release date."""
    inherited = dict(models)
    for name, facts in models.items():
        if members := [models[member] for member in facts.members]:
            reads = list(dict.fromkeys(column for own in members for column in own.reads))
            releases = [own.released for own in members if own.pretrained]
            released = None if None in releases else max(filter(None, releases), default=None)
            inherited[name] = facts.model_copy(
                update={"reads": reads, "pretrained": bool(releases), "released": released}
            )
    return inherited


def _select(question: BaseQuestion, members: Sequence[str], known: Lineup) -> dict[str, float]:
    """Caruana et al.'s (2004) ensemble selection, which works for any loss.

    Each pick adds the member, perhaps again, that most improves the mean of those picked so far.
    """
    forecasts, reference = known.values[list(members)], known.values[[question.reference]]
    counts, best, lowest = np.zeros(len(members)), np.ones(len(members)), np.inf
    total = np.zeros(len(forecasts))
    for picks in range(1, PICKS + 1):
        tried = Lineup(known.cases, (forecasts.add(total, axis=0) / picks).join(reference))
        means = question.losses(tried).grouped(["series"]).mean()
        ratios = question.ratio(means, means[[question.reference]].to_numpy())
        scores = ratios[list(members)].mean().to_numpy()
        pick = int(scores.argmin())
        counts[pick] += 1
        total += forecasts.iloc[:, pick].to_numpy()
        if scores[pick] < lowest:
            best, lowest = counts.copy(), scores[pick]
    return dict(zip(members, (best / best.sum()).tolist(), strict=True))
