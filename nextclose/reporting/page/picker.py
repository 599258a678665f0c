"""The next forecasts of a series that the reader picks, with the data for its chart."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.moments import write_moments
from nextclose.reporting.page.grids import Grid
from nextclose.reporting.page.results import Results
from nextclose.reporting.text.phrases import ratio
from nextclose.reporting.yearly import as_shown

# What all the series may add to the page. With the plots, that keeps it under 5 MB.
MOST_BYTES = 2_400_000
MOST_DATES = 120

Sentence = Callable[[pd.Series, Results], str]


@dataclass(frozen=True)
class Picker:
    """The table and sentence of the series that is shown first, and what picker.js needs."""

    grid: Grid
    origin: str
    data: dict[str, Any] | None = None  # None if there is one series
    left_out: int = 0


def origin(last: pd.Series, results: Results) -> str:
    """Where a series' next forecasts start from. `last` is one of its rows of metrics/next.csv."""
    when = results.verdicts.moment(last["origin_date"])
    return f"Forecast from {when}, the last date of the series."


def pick(results: Results, forecasts: Grid, sentence: Sentence = origin) -> Picker:
    """`forecasts` holds the next forecasts of all series, and its first column names them."""
    rows: dict[str, list[Any]] = {}
    for (series, _), *cells in forecasts.rows:
        rows.setdefault(series, []).append(cells)
    columns = {key: getattr(forecasts, key)[1:] for key in ("keys", "headings", "numeric")}
    first = replace(forecasts, rows=rows.get(results.drawn, []), **columns)
    lasts = results.next.drop_duplicates("series").set_index("series")
    if not results.many:
        return Picker(first, sentence(lasts.loc[results.drawn], results))

    style, leader = results.style, results.verdicts.leader
    ratios = results.ratios_by_series.sort_values(leader, kind="stable")
    one_step = results.tested[results.tested["horizon"] == 1]
    near = one_step.groupby("series").tail(min(results.zoom, MOST_DATES))
    near = as_shown(near, results.verdicts, results.details).set_index("series")
    on_top_last = sorted(style.models, key=lambda name: name == leader)
    lines = [style.observed_column, style.reference, *on_top_last]
    band = [key for key in (f"{leader}_lower", f"{leader}_upper") if key in near]
    values, dates = near[lines + band].to_numpy(), np.array(write_moments(near["target_date"]))
    places = near.groupby("series").indices

    def entry(series: str) -> dict[str, Any]:
        scores = ", ".join(f"{name} {ratio(x)}" for name, x in ratios.loc[series].items())
        own = places.get(series, [])
        return {
            "name": series,
            "origin": sentence(lasts.loc[series], results) if series in rows else "",
            "ratios": f"{style.error} ratios over the whole test{style.all_steps}: {scores}.",
            "rows": [[text for text, _ in row] for row in rows.get(series, [])],
            "dates": ",".join(dates[own]),
            "values": [[float(f"{x:.6g}") for x in line] for line in values[own].T],
        }

    ranked = list(ratios.index)
    marks = {"best": ranked[0], "median": ranked[len(ranked) // 2], "worst": ranked[-1]}
    room = MOST_BYTES // len(json.dumps(entry(ranked[0]) | {"dates": 0}, separators=(",", ":")))
    # If not all fit, those kept are spread evenly from the best to the worst.
    spread = np.linspace(0, len(ranked) - 1, min(room, len(ranked))).round().astype(int)
    kept = sorted({*(ranked[place] for place in spread), *marks.values(), results.drawn})
    entries = [entry(series) for series in kept]
    # Most series share their dates, so each distinct run of dates is stored once.
    calendars: dict[str, int] = {}
    for own in entries:
        own["dates"] = calendars.setdefault(own["dates"], len(calendars))
    data = {
        "series": entries,
        "calendars": list(calendars),
        "marks": marks,
        "lines": lines,
        "colours": {name: style.pen(name).colour for name in results.verdicts.models},
        "band": leader if band else None,
    }
    return Picker(first, sentence(lasts.loc[results.drawn], results), data, len(ranked) - len(kept))
