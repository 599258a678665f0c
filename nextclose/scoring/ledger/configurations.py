"""What makes one model configuration differ from another, whatever it is called.

A configuration is compared with the stored ones and not looked up by a hash, because the same one
can be written in several ways: a later release has more settings, a share of the dates may be
frozen as a date, and a delay that was assumed may be declared.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from nextclose.core.moments import last_moment_of
from nextclose.datasets.columns import COVARIATE, IN_UNIVERSE, label
from nextclose.datasets.covariates import DELAY, CovariateSettings, JoinedColumn, given_delays
from nextclose.datasets.settings import split_row_name
from nextclose.datasets.splits import Splits, SplitSettings
from nextclose.inputs.calendar import fields_ahead
from nextclose.inputs.recipes import FittedInput
from nextclose.models.contract import ModelSettings
from nextclose.scoring.ledger import own_code
from nextclose.scoring.ledger.entries import Configuration, FlexibleSetting, short_hash

# Kinds whose fit draws no random numbers. Any other kind may.
SEEDLESS = {"ridge", "arima", "chronos", "ensemble"}


@dataclass(frozen=True)
class Run:
    """The params and results of a study that shape its models' forecasts."""

    question: str
    horizon: int
    seed: int
    start: str | None  # clean.start
    end: str | None  # clean.end
    resample: str | None  # clean.resample
    split: SplitSettings
    joining: CovariateSettings
    models: Mapping[str, ModelSettings]
    inputs: Mapping[str, FittedInput]
    joined: list[JoinedColumn]
    splits: Splits
    dropped: Sequence[str] = ()  # clean.drop_rows
    checkpoints: Mapping[str, str] = field(default_factory=dict)  # pretrained weights' checksums


class Recipe(BaseModel):
    """A model's settings, without the names that the user gave. A new field needs a default."""

    model: Any
    input: Any = None
    members: list["Recipe"] | None = None
    horizon: int
    seed: int | None = None
    question: str = "close"
    resample: str | None = None
    calendar: str | None = None  # only if it changes what the model is given


def identify(run: Run, name: str, known: Mapping[str, Configuration]) -> tuple[str, Configuration]:
    """The key and configuration of the model `name`. A repeat of a `known` one keeps its key."""
    recipe, parts = _recipe(run, name), _parts(run, name)
    inputs = [fitted for model in parts if (fitted := _input(run, model))]
    taken = {column for fitted in inputs for column in fitted.takes}
    columns = [column for column in run.joined if column.name in taken]
    features = [feature for fitted in inputs for feature in fitted.settings.features]
    code = own_code.checksum([model.kind for model in parts], features)
    ends = {
        "start": (run.start, run.splits.train["date"].min()),
        "train_end": (run.split.train_end, run.splits.train["date"].max()),
        "validation_end": (run.split.validation_end, run.splits.validation["date"].max()),
    }
    choices = {
        key: FlexibleSetting(spellings=[str(given)], effect=date.isoformat())
        for key, (given, date) in ends.items()
    }
    pretrained = run.checkpoints.keys() & {name, *run.models[name].member_names()}
    weights = " ".join(sorted(run.checkpoints[own][:12] for own in pretrained))
    found = {"code": code, "universe": _universe(run.splits), "weights": weights}
    checksums = {key: own for key, own in found.items() if own}
    choices |= {key: FlexibleSetting(spellings=[own], effect=own) for key, own in checksums.items()}
    if columns:
        choices["delays"] = _delays(run, columns)
    test_dates = _test_dates(run)

    def repeats(old: Configuration) -> bool:
        # Format 1 stored no choices, so such an entry adopts those of the first run to match it.
        return (
            _agrees(old.settings, recipe)
            and all(choices[key].same_as(old.choices[key]) for key in choices if key in old.choices)
            and _only_appends(run, test_dates, old.choices)
            and ("delays" in old.choices or _same_delays(old.settings, run, columns))
        )

    # The choices are repeated among the settings as the user wrote them, for readers of the ledger.
    settings = _stored(recipe) | {key: given for key, (given, _) in ends.items()}
    settings |= {"end": run.end} if run.end else {}
    dropped = json.loads(test_dates["drop_rows"].effect)
    settings |= {"drop_rows": dropped} if dropped else {}
    settings |= checksums
    settings |= {"covariates": run.joining.model_dump()} if columns else {}
    keys = sorted(known, key=lambda key: not known[key].choices)
    new_key = short_hash(settings)
    if new_key in known:  # The same settings were once scored on another selection of dates.
        new_key = short_hash([settings, test_dates["end"].effect])
    key = next((key for key in keys if repeats(known[key])), new_key)
    return key, Configuration(name=name, settings=settings, choices=choices | test_dates)


def _test_dates(run: Run) -> dict[str, FlexibleSetting]:
    """The settings that pick among the test dates: the last date, and those of dropped rows."""
    last = run.splits.test["date"].max().isoformat()
    # A last row that is dropped lies beyond the test's new end, and still has to be recorded.
    dropped = _in_test(run, [split_row_name(row)[1] for row in set(run.dropped)])
    return {
        "end": FlexibleSetting(spellings=[str(run.end)], effect=last),
        "drop_rows": FlexibleSetting(spellings=[], effect=json.dumps(dropped)),
    }


def _in_test(run: Run, moments: list[str], last: str = "9999") -> list[str]:
    """Those of the `moments` that follow the rows before the test, up to the `last`."""
    before = pd.concat([run.splits.train["date"], run.splits.validation["date"]]).max()
    return sorted(
        m for m in moments if last_moment_of(m) > before and np.datetime64(m) <= np.datetime64(last)
    )


def _only_appends(
    run: Run, new: Mapping[str, FlexibleSetting], old: Mapping[str, FlexibleSetting]
) -> bool:
    """Whether the `new` test dates are the `old` ones, perhaps with later ones added.

    Cutting the test short or dropping rows of it selects the dates, and so is another try.
    """
    old = {**new, **old}  # What an entry of format 1 does not say is taken to be as it is now.
    end = old["end"]
    now, then = (
        _in_test(run, json.loads(own["drop_rows"].effect), end.effect) for own in (new, old)
    )
    return now == then and (new["end"].same_as(end) or new["end"].effect > end.effect)


def _recipe(run: Run, name: str) -> Recipe:
    model, settings = run.models[name], None
    if fitted := _input(run, model):
        # The columns that "*" stands for change when a covariate file is added.
        covariates = [label(column) for column in fitted.forms if column.startswith(COVARIATE)]
        settings = fitted.settings.model_copy(update={"covariates": covariates})
        model = model.model_copy(update={"lookbacks": sorted(set(model.lookbacks))})
    members = [_recipe(run, member) for member in model.member_names()]
    members.sort(key=lambda member: short_hash(_stored(member, exclude_defaults=True)))
    is_random = model.kind not in SEEDLESS or model.search_budget
    return Recipe(
        model=model,
        input=settings,
        members=members or None,
        horizon=run.horizon,
        seed=run.seed if is_random else None,
        question=run.question,
        resample=run.resample,
        calendar=fitted.calendar if fitted and _depends_on_calendar(run, fitted) else None,
    )


def _depends_on_calendar(run: Run, fitted: FittedInput) -> bool:
    """Whether any of the input's rows would be different without `data.calendar`."""
    fields = fitted.settings.calendar
    if fitted.calendar is None or "holidays" in fields:
        return fitted.calendar is not None
    for series, dates in run.splits.history().groupby("series")["date"]:
        own = fitted.state_of(series).spacing
        given, without = (
            fields_ahead(dates, run.horizon, fields, spacing, None)[1]
            for spacing in (own, own.model_copy(update={"closed_on": None}))
        )
        if (given != without).any():
            return True
    return False


def _input(run: Run, model: ModelSettings) -> FittedInput | None:
    return run.inputs.get(model.input)


def _parts(run: Run, name: str) -> list[ModelSettings]:
    """The model `name` and, if it is an ensemble, all of its members."""
    model = run.models[name]
    return [model, *(part for member in model.member_names() for part in _parts(run, member))]


def _name_keys(settings: BaseModel) -> set[str]:
    """The keys whose values are names that the user chose, and may change freely."""
    if not isinstance(settings, ModelSettings):
        return set()
    return {"input", "members"} if settings.kind == "ensemble" else {"input"}


def _stored(value: Any, exclude_defaults: bool = False) -> Any:
    """`value` as JSON, without the user's names."""
    if isinstance(value, list):
        return [_stored(item, exclude_defaults) for item in value]
    if not isinstance(value, BaseModel):
        return to_jsonable_python(value)
    return {
        key: _stored(item, exclude_defaults)
        for key, item in value
        if key not in _name_keys(value) and not (exclude_defaults and _is_default(value, key))
    }


def _agrees(stored: Any, value: Any) -> bool:
    """Whether `value` is what was `stored`. A key that did not exist then must have its default."""
    if isinstance(value, list):
        alike = isinstance(stored, list) and len(stored) == len(value)
        return alike and all(map(_agrees, stored, value))
    if not isinstance(value, BaseModel):
        return bool(stored == to_jsonable_python(value))
    return isinstance(stored, dict) and all(
        _agrees(stored[key], item) if key in stored else _is_default(value, key)
        for key, item in value
        if key not in _name_keys(value)
    )


def _is_default(settings: BaseModel, key: str) -> bool:
    default = type(settings).model_fields[key].get_default(call_default_factory=True)
    return bool(getattr(settings, key) == default)


def _delays(run: Run, columns: list[JoinedColumn]) -> FlexibleSetting:
    """The delays of `columns`.

    They match earlier ones if they are declared or applied in the same way, or give the same rows.
    """
    declared = {c.name: c.delay_days if c.delay_from == "params" else None for c in columns}
    applied = {c.name: (c.delay_days, c.max_age_days) for c in columns}
    rows = hashlib.sha256()
    for table in run.splits.tables().values():
        for column in columns:
            values = table[COVARIATE + column.name if column.file else column.name]
            rows.update(pd.util.hash_array(values.to_numpy()).tobytes())
    spellings = [short_hash([declared, run.joining.max_age]), short_hash(applied)]
    return FlexibleSetting(spellings=sorted(spellings), effect=rows.hexdigest()[:12])


def _universe(splits: Splits) -> str | None:
    """A checksum of who may be ranked before the test. New test dates leave it as it is."""
    if IN_UNIVERSE not in splits.train:
        return None
    rows = pd.concat([own[["series", IN_UNIVERSE]] for own in (splits.train, splits.validation)])
    return short_hash(rows[rows[IN_UNIVERSE] > 0].groupby("series").size().to_dict())


def _same_delays(stored: dict[str, Any], run: Run, columns: list[JoinedColumn]) -> bool:
    """Whether the `stored` settings, which come from format 1, give `columns` today's delays."""
    if "covariates" not in stored:
        return True
    given = given_delays(stored["covariates"]["delays"], [column.name for column in run.joined])
    return all(
        given.get(column.name, 1 if column.closes_later else DELAY[column.rhythm])
        == column.delay_days
        and stored["covariates"]["max_age"] == run.joining.max_age
        for column in columns
    )
