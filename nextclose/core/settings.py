"""Typed, frozen settings, and the one-line errors for params that do not fit them."""

import datetime
import difflib
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, TypeAdapter, ValidationError

from nextclose.core.errors import StudyError

T = TypeVar("T")


class Settings(BaseModel):
    """A block of params.yaml. Unknown keys are refused and nothing is coerced."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )


def _iso_date(text: str) -> str:
    try:
        return datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError('Write a date in quotes, such as "2020-12-31"') from None


def iso_moment(text: str) -> str:
    """`text` in its standard form, "2020-12-31" or "2020-12-31 16:00"."""
    try:
        if ":" not in text:
            return datetime.date.fromisoformat(text).isoformat()
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            'Write a date in quotes, such as "2020-12-31" or "2020-12-31 16:00"'
        ) from None
    if moment.tzinfo:
        raise ValueError("Write the time without a zone, as data/clean/prices.csv has it")
    return moment.isoformat(" ", "seconds").removesuffix(":00")


# Dates stay text because DVC cannot track a param that YAML has turned into a date.
IsoDate = Annotated[str, AfterValidator(_iso_date)]
IsoMoment = Annotated[str, AfterValidator(iso_moment)]


def parse(kind: type[T], value: Any, key: str) -> T:
    """`value`, found in params.yaml under the dotted `key`, checked against the type `kind`."""
    try:
        return TypeAdapter(kind).validate_python(value, strict=True)
    except ValidationError as error:
        raise StudyError(f"params.yaml: {_explain(error, kind, value, key)}") from None


def _explain(error: ValidationError, kind: type, value: Any, key: str) -> str:
    problems = error.errors()
    # A misspelt key is also reported as a missing one; the misspelling is the better clue.
    first = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    path = _path(value, first["loc"])
    where = ".".join([key, *path])
    if first["type"] == "extra_forbidden":
        known = list(getattr(kind, "model_fields", [])) if len(path) == 1 else []
        return unknown_key(where, path[-1], known)
    if first["type"] == "missing":
        return f"{where}.{first['loc'][-1]} is missing. Add it."
    # A value that may take several forms fails once per form.
    reasons = [p["msg"] for p in problems if _path(value, p["loc"]) == path]
    wants = "Input should be "
    own = [r.removeprefix("Value error, ") for r in reasons if not r.startswith(wants)]
    forms = dict.fromkeys(r.removeprefix(wants) for r in reasons)
    remedy = own[0] if own else "It should be " + " or ".join(forms).split(" or instance of")[0]
    if isinstance(first["input"], dict):
        return f"{where}: {remedy.rstrip('.')}."
    shown = "null" if first["input"] is None else repr(first["input"])
    return f"{where} is {shown}. {remedy.rstrip('.')}."


def _path(value: Any, location: tuple[int | str, ...]) -> list[str]:
    """The parts of pydantic's error location that are keys in the user's file."""
    path = []
    for part in location:
        is_item = isinstance(value, list) and isinstance(part, int)
        if is_item or (isinstance(value, dict) and part in value):
            path.append(str(part))
            value = value[part]
    return path


def unknown_key(where: str, name: str, known: list[str]) -> str:
    """The complaint about the key `name` at `where`, with the nearest of the `known` keys."""
    if near := difflib.get_close_matches(name, known, n=1):
        return f"{where} is not a known key. Did you mean {near[0]}?"
    choices = f", or use one of {', '.join(known)}" if known else ""
    return f"{where} is not a known key. Remove it{choices}."
