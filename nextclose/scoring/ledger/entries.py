"""The test ledger: which model configurations have been scored on which series and dates.

Trying settings until one wins on the test dates is a leak that no check of the code can find.
Counting the tries lets the verdict allow for them.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import ValidationError, model_validator

from nextclose.core.errors import StudyError
from nextclose.core.files import output_path
from nextclose.core.settings import IsoDate, Settings
from nextclose.scoring.ledger.fingerprints import Fingerprint, moves_by_day, recognise


class Configuration(Settings):
    name: str  # when it was first scored
    settings: dict[str, Any]


class Scoring(Settings):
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


class Ledger(Settings):
    format: Literal[1]
    current: Current | None = None
    configurations: dict[str, Configuration]
    scored: list[Scoring]
    series: dict[str, Fingerprint]

    @model_validator(mode="after")
    def _references_resolve(self) -> Self:
        used = {scoring.configuration for scoring in self.scored}
        known = all(key in self.series for s in self.scored for key in s.series.split())
        if used != self.configurations.keys() or not known:
            raise ValueError("its lists do not match one another")
        return self


def merge(ledgers: Iterable[Ledger]) -> Ledger:
    """The union of `ledgers`, sorted so that the order in which they are given does not matter."""
    configurations: dict[str, Configuration] = {}
    series: dict[str, Fingerprint] = {}
    scorings: list[Scoring] = []
    for ledger in ledgers:
        configurations = ledger.configurations | configurations
        series |= ledger.series
        scorings += ledger.scored
    scored: list[Scoring] = []
    for new in sorted(scorings, key=lambda s: (s.configuration, s.series, s.first)):
        old = scored[-1] if scored else None
        alike = old and (old.configuration, old.series) == (new.configuration, new.series)
        if old and alike and new.first <= old.last:
            scored[-1] = old.model_copy(update={"last": max(old.last, new.last)})
        else:
            scored.append(new)
    return Ledger(
        format=1,
        configurations=dict(sorted(configurations.items())),
        scored=scored,
        series=dict(sorted(series.items())),
    )


def record(
    past: Ledger, models: Mapping[str, dict[str, Any]], earlier: pd.DataFrame, test: pd.DataFrame
) -> Ledger:
    """`past`, with `models` (name: settings) entered as scored on the `test` rows.

    `earlier` holds the rows before them. A past configuration counts against this study if it was
    scored on any of these series, over test dates that overlap these.
    """
    first, last = (day.date().isoformat() for day in (test["date"].min(), test["date"].max()))
    test_rows = test.groupby("series").size()
    history = pd.concat([table[["series", "date", "close"]] for table in (earlier, test)])
    moves = {
        str(name): moves_by_day(rows["date"].to_numpy(), rows["close"].to_numpy())
        for name, rows in history.groupby("series")
        if name in test_rows
    }
    matches = recognise(moves, past.series)
    unseen = [Fingerprint.of(moves[name], test_rows[name]) for name in moves if not matches[name]]
    fingerprints = {_key(new.model_dump()): new for new in unseen}
    series = fingerprints.keys() | {key for keys in matches.values() for key in keys}

    keys = {name: _key(settings) for name, settings in models.items()}
    entry = Ledger.model_construct(
        configurations={
            keys[name]: Configuration(name=name, settings=models[name]) for name in reversed(keys)
        },
        scored=[
            Scoring(configuration=key, series=" ".join(sorted(series)), first=first, last=last)
            for key in keys.values()
        ],
        series=fingerprints,
    )
    ledger = merge([past, entry])
    counted = {
        scoring.configuration
        for scoring in ledger.scored
        if scoring.first <= last and first <= scoring.last and series & set(scoring.series.split())
    }
    current = Current(first=first, last=last, models=keys, configurations=sorted(counted))
    return ledger.model_copy(update={"current": current})


def _key(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def read_ledger(path: Path) -> Ledger:
    try:
        return Ledger.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        raise StudyError(
            f"{path} is damaged ({cause}). It records what has been tried on the test dates. "
            "Restore it from Git or a copy, or delete it if the other of ledger.json and "
            ".nextclose/journal.json is intact."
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


def twins_in(path: Path) -> list[tuple[str, str]]:
    """The pairs of current models, in the ledger at `path`, that differ only in their input."""
    ledger = read_ledger(path)
    keys = ledger.current.models if ledger.current else {}
    settings = {name: ledger.configurations[key].settings for name, key in keys.items()}
    return [
        (name, other)
        for (name, own), (other, twin) in combinations(settings.items(), 2)
        if own["model"] == twin["model"] and own["input"] != twin["input"]
    ]
