"""Variances per row as the yearly volatilities that readers know."""

from collections.abc import Mapping

import pandas as pd

from nextclose.scoring.results import Verdicts


def as_shown(
    table: pd.DataFrame, study: Verdicts, details: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """A table of predictions in the unit of `Style.outcome_label`."""
    if study.outcome_name != "variance":
        return table
    rows_a_year = table["series"].map(details["measures"].set_index("series")["rows_a_year"])
    # A file of variances may be in any unit, so its volatility is not turned into percent.
    unit = 100 if study.kind == "price" else 1
    columns = ["observed_variance", *study.models]
    return table.assign(**{key: unit * (table[key] * rows_a_year) ** 0.5 for key in columns})
