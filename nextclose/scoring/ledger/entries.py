"""The test ledger: which model configurations have been scored on which series and dates.

Trying settings until one wins on the test dates is a leak that no check of the code can find.
Counting the tries lets the verdict allow for them.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, Field, PositiveInt, ValidationError, model_validator

from nextclose.core.errors import StudyError
from nextclose.core.files import output_path
from nextclose.core.settings import IsoDate, Settings
from nextclose.scoring.ledger.fingerprints import (
    FEWEST_SHARED,
    Fingerprint,
    moves_by_day,
    recognise,
)

FORMAT = 2


class FlexibleSetting(Settings):
    """A part of a configuration that can be written in several ways, such as a share or a date."""

    spellings: list[str]  # every way in which it has been written
    effect: str  # what it resolved to in the latest run, which appended days may change

    def same_as(self, other: "FlexibleSetting") -> bool:
        return self.effect == other.effect or not set(self.spellings).isdisjoint(other.spellings)


class Configuration(Settings):
    # The model's name and settings are those that it had when it was first scored.
    name: str
    settings: dict[str, Any]
    choices: dict[str, FlexibleSetting] = Field(default_factory=dict)

    def updated(self, newer: "Configuration") -> "Configuration":
        """This configuration, with what a `newer` record of it says about its choices."""
        choices = self.choices | newer.choices
        for key in self.choices.keys() & newer.choices.keys():
            spellings = sorted({*self.choices[key].spellings, *newer.choices[key].spellings})
            choices[key] = FlexibleSetting(spellings=spellings, effect=newer.choices[key].effect)
        return self.model_copy(update={"choices": choices})


class Entry(Settings):
    """One configuration, scored on some series over a stretch of test dates."""

    configuration: str
    series: str  # fingerprint keys joined by spaces, so that 500 series take one line of JSON
    first: IsoDate
    last: IsoDate


class Current(Settings):
    """The latest run: its test dates, its models and what counts against them."""

    first: IsoDate
    last: IsoDate
    models: dict[str, str]
    configurations: list[str]  # all that were scored on these series and dates, its own included


class _Header(BaseModel):
    format: int


class Ledger(Settings):
    format: PositiveInt  # format 1 differs only in that its configurations have no choices
    current: Current | None = None
    configurations: dict[str, Configuration]
    scored: list[Entry]
    series: dict[str, Fingerprint]

    @model_validator(mode="after")
    def _references_resolve(self) -> Self:
        used = {entry.configuration for entry in self.scored}
        known = all(key in self.series for s in self.scored for key in s.series.split())
        if used != self.configurations.keys() or not known:
            raise ValueError("its lists do not match one another")
        return self


def merge(ledgers: Iterable[Ledger]) -> Ledger:
    """The union of `ledgers`, which are given oldest first."""
    configurations: dict[str, Configuration] = {}
    series: dict[str, Fingerprint] = {}
    entries: list[Entry] = []
    for ledger in ledgers:
        for key, configuration in ledger.configurations.items():
            configurations[key] = configurations.get(key, configuration).updated(configuration)
        series |= ledger.series
        entries += ledger.scored
    scored: list[Entry] = []
    for new in sorted(entries, key=lambda s: (s.configuration, s.series, s.first)):
        old = scored[-1] if scored else None
        alike = old and (old.configuration, old.series) == (new.configuration, new.series)
        if old and alike and new.first <= old.last:
            scored[-1] = old.model_copy(update={"last": max(old.last, new.last)})
        else:
            scored.append(new)
    return Ledger(
        format=FORMAT,
        configurations=dict(sorted(configurations.items())),
        scored=scored,
        series=dict(sorted(series.items())),
    )


def record(
    past: Ledger,
    models: Mapping[str, tuple[str, Configuration]],
    earlier: pd.DataFrame,
    test: pd.DataFrame,
) -> Ledger:
    """`past`, with `models` (name: key and configuration) entered as scored on the `test` rows.

    `earlier` holds the rows before them. A past configuration counts against this study if it was
    scored on any of these series, over test dates that overlap these.
    """
    first, last = (day.date().isoformat() for day in (test["date"].min(), test["date"].max()))
    test_days = test["date"].dt.normalize().groupby(test["series"]).nunique()
    history = pd.concat([table[["series", "date", "close"]] for table in (earlier, test)])
    moves = {
        str(name): moves_by_day(rows["date"].to_numpy(), rows["close"].to_numpy())
        for name, rows in history.groupby("series")
        if name in test_days
    }
    matches = recognise(moves, past.series)
    # A series that has only just listed gets no fingerprint, as a few moves would fit any series.
    fewest = min(FEWEST_SHARED, max(map(len, moves.values())))
    unseen = [
        Fingerprint.of(own, test_days[name])
        for name, own in moves.items()
        if not matches[name] and len(own) >= fewest
    ]
    fingerprints = {short_hash(new.model_dump()): new for new in unseen}
    series = fingerprints.keys() | {key for keys in matches.values() for key in keys}

    keys = {name: key for name, (key, _) in models.items()}
    addition = Ledger.model_construct(
        configurations=dict(reversed(list(models.values()))),
        scored=[
            Entry(configuration=key, series=" ".join(sorted(series)), first=first, last=last)
            for key in keys.values()
        ],
        series=fingerprints,
    )
    ledger = merge([past, addition])
    counted = {
        entry.configuration
        for entry in ledger.scored
        if entry.first <= last and first <= entry.last and series & set(entry.series.split())
    }
    current = Current(first=first, last=last, models=keys, configurations=sorted(counted))
    return ledger.model_copy(update={"current": current})


def short_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def read_ledger(path: Path) -> Ledger:
    """The ledger at `path`, in any format up to this release's."""
    try:
        if (found := _Header.model_validate_json(path.read_bytes()).format) > FORMAT:
            raise StudyError(
                f"{path} has format {found}, but this code reads formats up to {FORMAT}. "
                "Run `nextclose upgrade` with the release that wrote it."
            )
        return Ledger.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        raise StudyError(
            f"{path} is damaged ({cause}). It records what has been tried on the test dates. "
            "Restore it from Git or a copy, or delete it if the other of ledger.json and "
            "the journal in .nextclose is intact."
        ) from None


def write_ledger(path: Path, ledger: Ledger) -> None:
    """Replace the file in one step, so that a run killed midway leaves the old one whole."""
    draft = output_path(path.with_name(f"{path.name}.tmp"))
    try:
        with draft.open("wb") as file:
            file.write(ledger.model_dump_json(indent=2).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def configurations_tried(path: Path) -> int:
    """How many configurations the ledger at `path` counts against its study."""
    current = read_ledger(path).current
    return len(current.configurations) if current else 0
