"""A trial reading of new data, which `init` and `use` make before they change anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml.comments import CommentedMap

from nextclose.core.words import listed
from nextclose.datasets.calendars import calendar_named
from nextclose.datasets.cleaning.answers import AnswerFile
from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.cleaning.prices import UNNAMED, read_prices
from nextclose.datasets.cleaning.spells import membership_line, read_membership
from nextclose.datasets.cleaning.summary import decision_lines, headline
from nextclose.datasets.settings import PROVENANCE, OpenQuestion
from nextclose.datasets.spacing import check_calendar
from nextclose.datasets.versions.incoming import Incoming
from nextclose.project import params_file

NO_PROVENANCE: dict[str, Any] = {"basis": "unknown", **dict.fromkeys(PROVENANCE)}


@dataclass
class Preview:
    """What to tell the user about the data, and what to ask."""

    lines: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)

    def show(self, steps: list[str]) -> None:
        print(*self.lines, sep="\n")
        for question in self.questions:
            print(f"\n{question}")
        print("\nOnce you have answered:" if self.questions else "\nNext:")
        print(*(f"  {step}" for step in steps), sep="\n")


def preview_data(
    params: CommentedMap,
    prices: Incoming,
    covariates: list[Incoming],
    answers: AnswerFile,
    membership: Sequence[Incoming] = (),
) -> Preview:
    """Read the data as the pipeline will, and put in `params` what the file says of itself.

    Data that cannot be read raises StudyError. Questions that params.yaml can settle are returned.
    """
    for file in membership:
        params_file.update(params["data"], {"membership": file.pin})
    data, clean = params_file.data_settings(params)
    preview, series, cleaned = Preview(), [], None
    if data.calendar:
        calendar_named(data.calendar)
    try:
        cleaned = read_prices(
            prices.path,
            clean,
            kind=data.kind,
            basis=data.basis,
            ticker=data.ticker,
            answers=answers,
            pieces=prices.pieces,
        )
    except OpenQuestion as question:
        preview.questions.append(str(question))
    else:
        check_calendar(data.calendar, cleaned.prices)
        record, series = cleaned.record, list(cleaned.prices["series"].unique())
        preview.lines += [f"Data: {headline(record)}."]
        preview.lines += decision_lines(record["decisions"], len(series) > 1)
        if cleaned.clock and not clean.resample:
            preview.lines.append(
                "Each bar is one step of the study. For longer bars, run `nextclose use "
                "--resample daily` (or hourly, weekly, monthly)."
            )
        for file in membership:
            _, about = read_membership(file.path, clean, cleaned.prices)
            preview.lines.append(membership_line(about))
        if data.basis == "unknown":
            params_file.update(params["data"], {"basis": record["basis"]})
        if len(series) == 1 and series != [UNNAMED]:
            params_file.update(params["data"], {"ticker": series[0]})
    for covariate in covariates:
        try:
            _, about = read_covariate(covariate.path, clean, series, cleaned, covariate.pieces)
        except OpenQuestion as question:
            preview.questions.append(str(question))
        else:
            preview.lines.append(f"Covariates in {about['file']}: {listed(about['columns'], 5)}.")
    empty = [key for key in PROVENANCE if not params["data"].get(key)]
    if empty := [key for key in empty if key != "ticker" or len(series) == 1]:
        preview.lines.append(f"Left empty under data in params.yaml: {', '.join(empty)}.")
    return preview
