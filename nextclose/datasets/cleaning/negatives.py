"""Prices of zero or less. The question about negative ones depends on their likely cause."""

from typing import Literal

import numpy as np
import pandas as pd

from nextclose.core.words import counted
from nextclose.datasets.cleaning.findings import Findings, places
from nextclose.datasets.cleaning.layouts import BAR_PRICES, RAW_CLOSE
from nextclose.datasets.cleaning.rules import previous
from nextclose.datasets.settings import CleanSettings

Cause = Literal["returns", "subtraction", "marker", "rows"]

AS_QUANTITY = (
    "run `nextclose use --kind quantity`.\n  That gives each input the target difference and "
    "sets, under data:\n    kind: quantity"
)
ADVICE: dict[Cause, str] = {
    "returns": "The sign keeps changing, so these look like returns or changes rather than prices. "
    "If the file has\n  prices too, name their column in clean.price_column. To forecast these "
    f"values, {AS_QUANTITY}",
    "subtraction": "The values drift through zero, as prices do when dividends or futures rolls "
    "are subtracted from them.\n  Percentage moves are then wrong on the other dates too, so "
    "export prices that are unadjusted or\n  adjusted by a ratio. To forecast changes in these "
    f"values, as for a spread or a rate, {AS_QUANTITY}",
    "marker": "Without their sign they fit the prices around them. CRSP marks a day without trades "
    "in this way.\n  To ignore the sign, set, under clean:\n    negative: absolute",
    "rows": "If it really went below zero, run `nextclose use --kind quantity`. To leave these "
    "rows out, set, under clean:\n    negative: drop",
}


def drop_non_positive(
    table: pd.DataFrame, settings: CleanSettings, findings: Findings
) -> tuple[pd.DataFrame, bool]:
    """The rows with a positive price, and whether it makes sense to check them as prices."""
    findings.note_rows("zero", "Dropped {rows} with a price of zero.", table[table["close"] == 0])
    negative, cause = table[table["close"] < 0], "rows"
    if settings.negative == "absolute":
        findings.note_rows("negative", "Ignored the minus sign of the price in {rows}.", negative)
        signed = [name for name in ("close", *BAR_PRICES, RAW_CLOSE) if name in table]
        table = table.assign(**{name: table[name].abs() for name in signed})
    elif settings.negative == "drop":
        findings.note_rows("negative", "Dropped {rows} with a negative price.", negative)
    elif len(negative):
        cause = _cause(table[table["series"].isin(negative["series"].unique())])
        prices = zip(places(negative), negative["close"], strict=True)
        findings.ask(
            f"The price is negative on {counted(len(negative), 'date')}",
            [f"{place}: {price:g}" for place, price in prices],
            ADVICE[cause],
        )
    table = table[table["close"] > 0]
    bars = [name for name in BAR_PRICES if name in table]
    if (placeholders := table[bars] <= 0).any(axis=None):
        note = "Read an open, high or low of zero or less as missing in {rows}."
        findings.note_rows("zero_bar", note, table[placeholders.any(axis=1)])
        table = table.assign(**{name: table[name].mask(placeholders[name]) for name in bars})
    return table, cause not in ("returns", "subtraction")


def _cause(table: pd.DataFrame) -> Cause:
    """The likely reason for the negative prices in these series."""
    table = table[table["close"] != 0]
    close = table["close"].to_numpy()
    before = previous(table, close)
    crossings = np.flatnonzero(close * before < 0)
    change = np.abs(np.abs(close / before) - 1)
    # A series that really passes through zero makes huge percentage moves on either side of it.
    if len(crossings) and np.nanmedian(change[np.append(crossings - 1, crossings)]) < 0.1:
        return "marker"
    # One value over and over, such as -999, stands for a missing price.
    if len(np.unique(close[close < 0])) < 4:
        return "rows"
    return "returns" if len(crossings) > 0.15 * len(close) else "subtraction"
