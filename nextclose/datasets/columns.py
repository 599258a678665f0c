"""The columns that an input takes from the data: which ones, and in what form."""

from fnmatch import fnmatchcase
from typing import Literal

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError

KEYS = ("series", "date")
# The sum of the squared log returns of the intraday bars that make up a longer bar.
REALISED_VARIANCE = "realised_variance"
MARKET_COLUMNS = ("close", "open", "high", "low", "volume", REALISED_VARIANCE)
COVARIATE = "covariate:"  # starts the name of a column that came from a covariate file
VARIANCE, RETURN = "variance", "log_return"  # the columns that the question `volatility` adds
# This column is 1 where a series may be ranked, and 0 elsewhere. Rows that have it are a universe:
# its series may list and delist at any time, and whatever is fitted is shared by all of them.
IN_UNIVERSE = "universe:member"

Form = Literal["level", "difference", "relative_change"]

# Above this lag-one autocorrelation a column counts as trending, and is given as its changes.
TRENDING = 0.5
FEWEST_ROWS = 30


def label(column: str) -> str:
    return column.removeprefix(COVARIATE)


def select(table: pd.DataFrame, patterns: list[str], covariates: bool, key: str) -> list[str]:
    """The price-file columns, or the `covariates`, that `patterns` name.

    A pattern is a name, may hold `*`, and excludes what it matches if it starts with `!`.
    """
    offered = [c for c in table if c.startswith(COVARIATE) == covariates and c not in KEYS]
    offered = [column for column in offered if column != IN_UNIVERSE]
    chosen: dict[str, None] = {}
    for pattern in patterns:
        found = matching(pattern.removeprefix("!"), {column: label(column) for column in offered})
        if not found:
            names = ", ".join(map(label, offered[:12])) + (", ..." if len(offered) > 12 else "")
            remedy = f"Use any of: {names}." if offered else "Add a covariate file, or remove it."
            raise StudyError(f"params.yaml: {key} has {pattern!r}, which matches nothing. {remedy}")
        if pattern.startswith("!"):
            chosen = {column: None for column in chosen if column not in found}
        else:
            chosen |= dict.fromkeys(found)
    if patterns and not chosen:
        raise StudyError(
            f"params.yaml: {key} is {patterns}, which excludes everything. "
            'Start it with "*" to take all the rest, or make it [].'
        )
    return list(chosen)


def matching(pattern: str, labels: dict[str, str]) -> list[str]:
    """The keys of the `labels` that equal `pattern` or, failing that, fit it. Case is ignored.

    A label may be `file.name`, which `name` fits too.
    """
    wanted = pattern.lower()
    return [key for key, text in labels.items() if text.lower() == wanted] or [
        key
        for key, text in labels.items()
        if fnmatchcase(text.lower(), wanted) or fnmatchcase(text.lower(), f"*.{wanted}")
    ]


def stationary_form(train: pd.DataFrame, column: str) -> Form:
    """The form in which `column` keeps a steady range, judged on training rows."""
    values = train[column]
    autocorrelation = correlation(values, values.groupby(train["series"]).shift())
    if column not in MARKET_COLUMNS and autocorrelation <= TRENDING:
        return "level"
    return "relative_change" if values.min() > 0 or column in MARKET_COLUMNS else "difference"


def in_form(values: np.ndarray, form: Form) -> np.ndarray:
    """One series' `values` in the given form. A change needs the row before, so starts as NaN."""
    if form == "level":
        return values
    before = np.concatenate([np.full(values[:1].shape, np.nan), values[:-1]])
    return values - before if form == "difference" else relative_change(values, before)


def relative_change(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Close to log(new / old) for small moves, but defined at zero and below, and within ±2."""
    size = (np.abs(new) + np.abs(old)) / 2
    return (new - old) / np.where(size == 0, 1, size)


def correlation(first: np.ndarray | pd.Series, second: np.ndarray | pd.Series) -> float:
    """Pearson's correlation where both are known; 0 if that is too few rows to tell."""
    a, b = np.asarray(first, float), np.asarray(second, float)
    known = np.isfinite(a) & np.isfinite(b)
    if known.sum() < FEWEST_ROWS:
        return 0.0
    a, b = a[known] - a[known].mean(), b[known] - b[known].mean()
    spread = np.sqrt(np.sum(a * a) * np.sum(b * b))
    return float(np.sum(a * b) / spread) if spread else 0.0
