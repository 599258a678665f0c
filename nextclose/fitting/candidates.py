"""The settings of a model that are tried on validation dates."""

from dataclasses import dataclass
from typing import Any

from nextclose.core.errors import StudyError
from nextclose.core.settings import parse, unknown_key
from nextclose.models.contract import ModelSettings

NOT_SEARCHED = {
    "lookback": "List its candidates under lookbacks",
    "lookbacks": "List its candidates under lookbacks",
    **dict.fromkeys(["kind", "input"], "Add a second model block to compare it"),
    **dict.fromkeys(
        ["refit_every", "refit_window"], "Refits begin after validation; add a second model block"
    ),
    **dict.fromkeys(["search", "search_budget"], "Remove it"),
}


@dataclass(frozen=True)
class Candidate:
    lookback: int | None  # None for a model without an input
    searched: dict[str, Any]  # what it takes from the search block

    def __str__(self) -> str:
        values = ({"lookback": self.lookback} if self.lookback else {}) | self.searched
        return ", ".join(f"{key} {value}" for key, value in values.items()) or "as configured"

    def settings(self, base: ModelSettings) -> ModelSettings:
        """`base` with this candidate's values, and without the keys for searches and refits.

        Those keys are cleared so that changing them does not invalidate a cached fit.
        """
        alone = dict.fromkeys(["search", "search_budget", "refit_every", "refit_window"])
        values = base.model_dump() | alone | {"lookbacks": [self.lookback]} | self.searched
        return type(base).model_validate({key: values[key] for key in type(base).model_fields})


def list_candidates(name: str, settings: ModelSettings, seed: int) -> list[Candidate]:
    """Every lookback with every searched setting, or a seeded sample of `search_budget` of them."""
    search = settings.search or {}
    check_search(name, settings)
    lookbacks = sorted(set(settings.lookbacks)) if settings.input else [None]
    if not search and settings.search_budget is None:
        return [Candidate(lookback, {}) for lookback in lookbacks]

    from sklearn.model_selection import ParameterGrid, ParameterSampler

    space = {"lookback": lookbacks} | search
    points = ParameterGrid(space)
    if settings.search_budget is not None and settings.search_budget < len(points):
        points = ParameterSampler(space, settings.search_budget, random_state=seed)
    candidates = [Candidate(point.pop("lookback"), dict(sorted(point.items()))) for point in points]
    for candidate in candidates:  # Values that are valid alone may be invalid together.
        parse(type(settings), settings.model_dump() | candidate.searched, f"models.{name}.search")
    return sorted(candidates, key=lambda candidate: candidate.lookback or 0)


def check_search(name: str, settings: ModelSettings) -> None:
    """Stop at a key of the search block that cannot be searched."""
    known = [key for key in type(settings).model_fields if key not in NOT_SEARCHED]
    for key in settings.search or {}:
        where = f"models.{name}.search.{key}"
        if key in NOT_SEARCHED:
            raise StudyError(f"params.yaml: {where} cannot be searched. {NOT_SEARCHED[key]}.")
        if key not in known:
            raise StudyError(f"params.yaml: {unknown_key(where, key, known)}")


def refuse_choices(name: str, settings: ModelSettings, candidates: list[Candidate]) -> None:
    """With no validation split there are no dates to choose on, other than the test's."""
    if len(candidates) > 1:
        key, remedy = "search" if settings.search else "lookbacks", "Keep one candidate"
    elif settings.member_names() and dict(settings)["weights"] == "learned":
        key, remedy = "weights", "Set it to equal"
    elif dependent_key := candidates[0].settings(settings).needs_validation():
        key, remedy = dependent_key, "Set it to null"
    else:
        return
    raise StudyError(
        f"params.yaml: models.{name}.{key} is {getattr(settings, key)}, which needs validation "
        f"dates to choose on, but split.validation_end is null. {remedy}, or add that split."
    )


def candidate_of(record: dict[str, Any], number: int) -> Candidate:
    """A candidate from the record of a trained model."""
    described = record["candidates"][number]
    return Candidate(described["lookback"], described["searched"])
