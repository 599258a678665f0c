"""The decisions that cleaning made, and its questions, which are all asked in one message."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.moments import write_moments
from nextclose.core.words import counted, listed
from nextclose.datasets.settings import OpenQuestion

# A working column of intraday bars: the date at the exchange of the day to which each belongs.
TRADING_DAY = "\ntrading day"


@dataclass
class Findings:
    decisions: list[dict[str, Any]] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    answer_in: set[str] = field(default_factory=set)  # The files where the answers go.

    def note(
        self, kind: str, note: str, count: int, series: str | None = None, dates: Any = ()
    ) -> None:
        self.decisions.append(
            {
                "kind": kind,
                "series": series,
                "count": count,
                "dates": write_moments(dates),
                "note": note,
            }
        )

    def note_rows(self, kind: str, note: str, rows: pd.DataFrame) -> None:
        """Record one decision for each series in `rows`. `{rows}` becomes, say, "3 rows"."""
        for series, dates in rows.groupby("series", observed=True)["date"]:
            text = note.replace("{rows}", counted(len(dates), "row"))
            self.note(kind, text, len(dates), str(series) or None, np.sort(dates))

    def ask(
        self,
        problem: str,
        cases: Sequence[str],
        answer: str,
        limit: int = 10,
        answer_in: str = "params.yaml",
    ) -> None:
        self.answer_in.add(answer_in)
        lines = listed(cases, limit, "\n    ")
        self.questions.append(f"{problem}:\n    {lines}\n  {answer}")

    def raise_questions(self, file: str) -> None:
        if self.questions:
            where = " and ".join(sorted(self.answer_in, reverse=True))
            raise OpenQuestion(
                "\n- ".join([f"{file} needs your answer in {where}.", *self.questions])
            )


def places(rows: pd.DataFrame) -> list[str]:
    """How messages and params name rows: `2020-08-31`, or among many series `AAPL 2020-08-31`."""
    # A date alone would name all of that day's bars, so an intraday bar at midnight has its time.
    dates = write_moments(rows["date"], timed=TRADING_DAY in rows)
    if len(rows["series"].cat.categories) == 1:
        return dates
    return [f"{series} {date}" for series, date in zip(rows["series"], dates, strict=True)]
