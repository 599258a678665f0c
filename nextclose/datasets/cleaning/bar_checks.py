"""Checks a row's open, high, low and close against each other."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from nextclose.core.words import counted
from nextclose.datasets.cleaning.answers import PriceDoubt
from nextclose.datasets.cleaning.corrections import is_named
from nextclose.datasets.cleaning.findings import Findings, places
from nextclose.datasets.cleaning.layouts import BAR_PRICES
from nextclose.datasets.settings import CleanSettings

# A close is often fixed at another moment than the range, so small differences are only noted.
TOLERANCE = 1.02
ROUNDING = 1 + 1e-9
# A high or a low that differs from the close by more than this factor is taken for an error.
LONGEST_REACH = 5
# If more bars of one series are wrong, a whole column is probably on another basis, so they are
# all covered by one question.
MOST_ASKED_SINGLY = 5


def check_bars(
    table: pd.DataFrame, settings: CleanSettings, asked: Collection[int], findings: Findings
) -> tuple[pd.DataFrame, dict[int, PriceDoubt]]:
    """The table, and the doubts about single rows other than those already `asked` about."""
    if not {"high", "low"} & set(table):
        return table, {}
    high, low = (table.get(name, table["close"]).to_numpy() for name in ("high", "low"))
    close = table["close"].to_numpy()
    outside = np.fmax(close / high, low / close)
    reach = np.fmax(high / close, close / low)
    wrong = (outside > TOLERANCE) | (reach > LONGEST_REACH)
    wrong &= ~is_named(table, settings.real_moves)

    doubts = {}
    if settings.mismatched_bars == "stop":
        doubts = _ask(table, wrong, asked, findings)
    elif settings.mismatched_bars == "drop":
        note = "Read the open, high and low of {rows} as missing, as they do not fit the close."
        findings.note_rows("mismatched_bar", note, table[wrong])
        table = table.assign(**{n: table[n].mask(wrong) for n in BAR_PRICES if n in table})
        outside[wrong] = np.nan
    note = "The close lies outside the low and high in {rows}."
    findings.note_rows("outside_range", note, table[outside > ROUNDING])

    if set(BAR_PRICES) <= set(table) and settings.mismatched_bars != "keep":
        # The close agrees with the range here, which leaves the open as the odd one out.
        odd = np.fmax(table["open"] / high, low / table["open"]) > TOLERANCE
        odd &= outside <= TOLERANCE
        note = "Read the open of {rows} as missing, as it lies outside the low and high."
        findings.note_rows("mismatched_open", note, table[odd])
        table = table.assign(open=table["open"].mask(odd))
    return table, doubts


def _ask(
    table: pd.DataFrame, wrong: np.ndarray, asked: Collection[int], findings: Findings
) -> dict[int, PriceDoubt]:
    codes, rows = table["series"].cat.codes.to_numpy(), np.flatnonzero(wrong)
    bars = table.iloc[rows][[name for name in ("close", "low", "high") if name in table]]
    shown = [
        ", ".join(f"{name} {price:.6g}" for name, price in bar.items())
        for bar in bars.to_dict("records")
    ]
    many = np.bincount(codes[rows])[codes[rows]] > MOST_ASKED_SINGLY
    # A run of such rows that starts or ends at a jump is settled by the answer about that jump.
    run = np.cumsum(~wrong)
    at_jump = np.isin(
        run[rows], [run[row - step] for row in asked for step in (0, 1) if wrong[row - step]]
    )
    doubts, cases = {}, []
    for row, place, prices, one_of_many, settled in zip(
        rows.tolist(), places(table.iloc[rows]), shown, many, at_jump, strict=True
    ):
        if one_of_many:
            cases.append(f"{place}: {prices}")
        elif not settled:
            finding = "(the close does not fit the low and high)"
            doubts[row] = PriceDoubt(
                place, prices, finding, {"drop_rows": None, "real_moves": None}
            )
    if cases:
        findings.ask(
            f"The close does not fit the low and high in {counted(len(cases), 'row')}",
            cases,
            "This happens when only some columns are adjusted. Declaring the split in clean.splits "
            "adjusts\n  just those that need it. If the closes are right, leave out the open, "
            "high and low of these rows\n  (or write keep to keep them) by setting, under clean:"
            "\n    mismatched_bars: drop",
            limit=3,
        )
    return doubts
