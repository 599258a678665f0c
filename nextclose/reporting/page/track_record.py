"""The tables of the page's section on the track record."""

import pandas as pd

from nextclose.reporting.page import formats, grids
from nextclose.reporting.page.results import Results
from nextclose.reporting.text.phrases import amount, percent, ratio
from nextclose.reporting.text.track_record import latest_outcomes, track_record_sentences

ORIGINS_SHOWN = 10
SERIES_SHOWN = 5


def _standings(results: Results) -> pd.DataFrame:
    return results.details.get("track_standings", pd.DataFrame())


def sentences(results: Results) -> list[str]:
    return track_record_sentences(results.track_record, _standings(results), results.verdicts)


def standings(results: Results) -> grids.Grid:
    error, study = results.style.error, results.verdicts
    columns = {
        "model": grids.FORECASTER,
        "origins": ("Origins", formats.whole),
        study.error_name: (error, amount),
        f"{study.error_name}_ratio": ("Median ratio" if results.many else f"{error} ratio", ratio),
        "coverage": ("Inside the range", percent),
        "p_value": grids.P_VALUE,
        "verdict": grids.VERDICT,
    }
    return grids.grid(_standings(results), columns)


def latest(results: Results) -> grids.Grid:
    """A row for each recent outcome of a few series, and a column per forecaster."""
    record = results.track_record
    drawn_first = sorted(record["series"].unique(), key=lambda name: name != results.drawn)
    rows = latest_outcomes(record[record["series"].isin(drawn_first[:SERIES_SHOWN])], ORIGINS_SHOWN)
    keys = ["series", "origin_date", "target_date", "observed"]
    table = rows.drop_duplicates(keys)[keys]
    columns: dict[str, grids.Column] = {"series": grids.SERIES} if results.many else {}
    columns |= {"target_date": ("Date", results.verdicts.moment), "observed": ("Observed", amount)}
    for number, (name, own) in enumerate(rows.groupby("model", sort=False)):
        table = table.merge(own[[*keys, "forecast"]], "left", keys)
        table = table.rename(columns={"forecast": f"forecast {number}"})
        columns[f"forecast {number}"] = (str(name), amount)
    if "inside" in rows:
        outside = rows[rows["inside"] == "no"].groupby(keys)["model"].agg(", ".join)
        table = table.join(outside.rename("outside"), on=keys)
        columns["outside"] = ("Outside the range of", str)
    return grids.grid(table, columns)
