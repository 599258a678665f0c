"""Questions about single prices, and their answers: lines for params.yaml, or rows of a file."""

import csv
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.tables import FORMULA, write_csv
from nextclose.core.words import counted
from nextclose.datasets.cleaning.findings import Findings
from nextclose.datasets.settings import (
    ANSWERS,
    WITH_FACTOR,
    CleanSettings,
    dated_row,
    split_row_name,
)

ANSWERS_FILE = "answers.csv"
COLUMNS = ["row", "answer", "factor", "finding"]
UNCHECKED = "UNCHECKED"  # The rows below a line that starts with this are only suggestions.
MOST_TO_PASTE = 10

ALTERNATIVES = {
    "real_moves": "If the prices are right as they stand",
    "drop_rows": "To leave out the rows",
    "splits": "If the number of shares changed (new shares for one; check the ratio)",
    "unit_changes": "If the unit changed (earlier prices are multiplied by the factor)",
}


@dataclass(frozen=True)
class PriceDoubt:
    """A row whose price may be wrong."""

    row: str  # As params.yaml names it: "2020-08-31" or "AAPL 2020-08-31".
    prices: str  # For the terminal only, because the answers file goes into Git.
    finding: str
    answers: dict[str, float | None]  # Keys of `clean` with their factors, the likeliest first.

    @property
    def suggestion(self) -> tuple[str, float | None]:
        return next(iter(self.answers.items()))


@dataclass
class AnswerFile:
    """The contents of a study's answers.csv."""

    rows: list[dict[str, str]] = field(default_factory=list)
    changed: bool = False

    @classmethod
    def read(cls, root: Path) -> Self:
        path = root / ANSWERS_FILE
        if not path.exists():
            return cls()
        try:
            table = pd.read_csv(
                path, sep=None, engine="python", dtype=str, encoding="utf-8-sig", na_filter=False
            ).fillna("")
            names = table["row"].str.strip().str.replace(f"^'({FORMULA})", r"\1", regex=True)
            table = table.assign(row=names, answer=table["answer"], factor=table["factor"])
        except (ValueError, KeyError, AttributeError, csv.Error):
            raise StudyError(
                f"{ANSWERS_FILE} cannot be read. Save it as CSV in UTF-8, with the columns "
                f"{', '.join(COLUMNS)}."
            ) from None
        return cls(table.to_dict("records"))

    def save(self, root: Path) -> None:
        columns = list(dict.fromkeys([*COLUMNS, *(self.rows[0] if self.rows else [])]))
        draft = root / ".nextclose" / ANSWERS_FILE
        write_csv(draft, pd.DataFrame(self.rows, columns=columns, dtype="str").fillna(""))
        draft.replace(root / ANSWERS_FILE)

    def clear(self) -> None:
        self.rows, self.changed = [], True

    def added_to(self, settings: CleanSettings) -> CleanSettings:
        """`settings` with the checked answers. For a row in both, params.yaml takes precedence."""
        in_params = {row for key in ANSWERS for row in getattr(settings, key)}
        answers: dict[str, tuple[str, float | None]] = {}
        for cells in self.rows:
            if cells["row"] == UNCHECKED:
                break
            if cells["answer"].strip():
                row, key, factor = _parse(cells)
                if answers.setdefault(row, (key, factor)) != (key, factor):
                    raise StudyError(f"{ANSWERS_FILE} has two answers for {row}. Keep one.")
        new = [(row, *answer) for row, answer in answers.items() if row not in in_params]
        return settings.model_copy(update=_merged(settings, new))

    def suggest(self, doubts: list[PriceDoubt]) -> None:
        """Add a row for each new doubt, keeping whatever the user has edited so far."""
        if all(cells["row"] != UNCHECKED for cells in self.rows):
            advice = "Check the answers below this line and then delete it."
            self._append(UNCHECKED, "", None, advice)
        start = [cells["row"] for cells in self.rows].index(UNCHECKED)
        waiting = {cells["row"] for cells in self.rows[start:]}
        for doubt in doubts:
            if doubt.row not in waiting:
                self._append(doubt.row, *doubt.suggestion, doubt.finding)

    def _append(self, row: str, answer: str, factor: float | None, finding: str) -> None:
        cells = [row, answer, f"{factor:.10g}" if factor else "", finding]
        self.rows.append(dict(zip(COLUMNS, cells, strict=True)))
        self.changed = True


def _parse(cells: dict[str, str]) -> tuple[str, str, float | None]:
    key, where = cells["answer"].strip().lower(), f"{ANSWERS_FILE}: {cells['row']!r}"
    try:
        row = dated_row(cells["row"])
    except ValueError:
        raise StudyError(f"{where} names no row. Write it like AAPL 2020-08-31.") from None
    if key not in ANSWERS:
        raise StudyError(f"{where} has the answer {key!r}. Use one of {', '.join(ANSWERS)}.")
    if key not in WITH_FACTOR:
        return row, key, None
    factor = float(pd.to_numeric(cells["factor"].replace(",", "."), errors="coerce"))
    if not 0 < factor < float("inf"):
        raise StudyError(f"{where} has the factor {cells['factor']!r}. Give a number above zero.")
    return row, key, factor


def _merged(
    settings: CleanSettings, answers: Iterable[tuple[str, str, float | None]]
) -> dict[str, Any]:
    """The keys of `clean` that `answers` (row, key, factor) add to, with their old entries."""
    values: dict[str, Any] = {}
    for row, key, factor in answers:
        entries = values.setdefault(key, getattr(settings, key).copy())
        if key in WITH_FACTOR:
            entries[row] = factor
        else:
            entries.append(row)
    return values


def ask_about_prices(
    doubts: list[PriceDoubt], settings: CleanSettings, file: AnswerFile | None, findings: Findings
) -> None:
    """Ask one question about all `doubts`, which go into the `file` if they are many."""
    if not doubts:
        return
    problem = f"{counted(len(doubts), 'price')} may be wrong"
    cases = [f"{doubt.row}: {doubt.prices} {doubt.finding}" for doubt in doubts]
    # A spreadsheet would rewrite the bare dates that name the rows of a single series.
    if file is not None and len(doubts) > MOST_TO_PASTE and split_row_name(doubts[0].row)[0]:
        file.suggest(doubts)
        advice = (
            f"They are all in {ANSWERS_FILE}, each with a suggested answer. Correct those that "
            f"you disagree with,\n  then delete the line that starts with {UNCHECKED}. The "
            "answers are real_moves (keep the price), drop_rows,\n  rescale_rows (multiply the "
            "row by the factor), unit_changes (multiply all earlier rows by it)\n  and splits "
            "(the factor is new shares for one)."
        )
        findings.ask(problem, cases, advice, answer_in=ANSWERS_FILE)
        return
    suggested = _merged(settings, [(doubt.row, *doubt.suggestion) for doubt in doubts])
    lines = ["If you agree, paste this under clean, in place of the same keys:", *_yaml(suggested)]
    for key, condition in ALTERNATIVES.items():
        if all(key in doubt.answers for doubt in doubts) and list(suggested) != [key]:
            other = _merged(settings, [(doubt.row, key, doubt.answers[key]) for doubt in doubts])
            lines += [f"{condition}, paste this instead:", *_yaml(other)]
    if len(doubts) > 1:
        lines.append(f"Each date can have its own answer, under any of {', '.join(ANSWERS)}.")
    findings.ask(problem, cases, "\n  ".join(lines), limit=50)


def _yaml(values: dict[str, Any]) -> list[str]:
    return [f"  {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]
