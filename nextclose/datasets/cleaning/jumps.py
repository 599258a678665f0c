"""Asks about jumps that may be stock splits, and adjusts for the splits that are declared."""

import json

import numpy as np
import pandas as pd

from nextclose.core.words import counted
from nextclose.datasets.cleaning.findings import Findings, iso, places
from nextclose.datasets.cleaning.layouts import ADJUSTED
from nextclose.datasets.cleaning.rules import continues
from nextclose.datasets.settings import CleanSettings, OpenQuestion

# Yesterday's close over today's. A 3-for-2 split gives 1.5 and a 1-for-2 gives 0.5, give or take
# the day's own move. Smaller splits cannot be told from a bad day.
FALL, RISE = 1.42, 1 / 1.8
USUAL_SPLITS = np.array([1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100, 1000])


def _ratios(table: pd.DataFrame, column: str = "close") -> np.ndarray:
    before = table["close"].shift().to_numpy()
    return np.where(continues(table), before / table[column].to_numpy(), 1.0)


def _rows_of(table: pd.DataFrame, jump: str) -> np.ndarray:
    series, _, date = jump.rpartition(" ")
    found = table["date"].to_numpy() == np.datetime64(date)
    return np.flatnonzero(found & (table["series"] == series).to_numpy() if series else found)


def adjust_for_splits(
    table: pd.DataFrame, settings: CleanSettings, findings: Findings
) -> pd.DataFrame:
    """Put the history before each declared split on the basis that follows it."""
    ratios, codes = _ratios(table), table["series"].cat.codes.to_numpy()
    first, last = iso([table["date"].min(), table["date"].max()])
    factor = np.ones(len(table))
    for jump, shares in settings.splits.items():
        if not first < jump[-10:] <= last:
            continue
        rows = _rows_of(table, jump)
        where = f"params.yaml: clean.splits has {jump}"
        if len(rows) > 1:
            raise OpenQuestion(
                f'{where}. Name the series too: "{table["series"].iloc[rows[0]]} {jump}".'
            )
        if not len(rows):
            raise OpenQuestion(f"{where}, which has no price. Use the first date after the split.")
        [row] = rows
        if abs(np.log(ratios[row] / shares)) >= abs(np.log(ratios[row])):
            raise OpenQuestion(
                f"{where} with {shares:g} new shares for one, but the price moved by "
                f"{1 / ratios[row] - 1:+.1%} that day. Correct it, or remove it if the prices "
                "are already adjusted."
            )
        factor[np.searchsorted(codes, codes[row]) : row] *= shares
        note = f"Adjusted earlier prices and volumes for a split of {shares:g} new shares for one."
        findings.note("split", note, 1, table["series"].iloc[row], [jump[-10:]])
    factors = dict.fromkeys(["close", "open", "high", "low"], factor) | {"volume": 1 / factor}
    return table.assign(**{name: table[name] / by for name, by in factors.items() if name in table})


def ask_about_jumps(table: pd.DataFrame, settings: CleanSettings, findings: Findings) -> None:
    ratios = _ratios(table)
    suspect = ((ratios >= FALL) | (ratios <= RISE)) & ~table[ADJUSTED].to_numpy()
    jumps = table[suspect]
    dates = iso(jumps["date"])
    full = [f"{series} {date}" for series, date in zip(jumps["series"], dates, strict=True)]
    real = np.isin(dates, settings.real_moves) | np.isin(full, settings.real_moves)
    findings.note_rows("real_move", "Kept the jump in {rows} as a real move.", jumps[real])
    rows = np.flatnonzero(suspect)[~real]
    if not len(rows):
        return
    # A split happens overnight, so the open shows its ratio more exactly than the close.
    overnight = _ratios(table, "open" if "open" in table else "close")[rows]
    agree = np.abs(np.log(overnight / ratios[rows])) < 0.25
    guesses = map(_nearest_split, np.where(agree, overnight, ratios[rows]))
    names, close = places(table.iloc[rows]), table["close"].to_numpy()
    cases = [
        f"{name}: {close[row - 1]:.6g} to {close[row]:.6g} ({1 / ratios[row] - 1:+.0%})"
        for name, row in zip(names, rows, strict=True)
    ]
    splits = {**settings.splits, **dict(zip(names, guesses, strict=True))}
    findings.ask(
        f"{counted(len(rows), 'jump')} may be an unadjusted stock split",
        cases,
        "If the prices are already adjusted, set data.basis to adjusted or split_adjusted, as\n"
        "  `nextclose use --basis adjusted` does. Otherwise keep each date in just one of these\n"
        "  lines, and paste them over those under clean. A crash is a real move, not a split.\n"
        f"    splits: {json.dumps(splits, ensure_ascii=False)}   # new shares for one; check it\n"
        f"    real_moves: {json.dumps([*settings.real_moves, *names], ensure_ascii=False)}",
        limit=50,
    )


def _nearest_split(ratio: float) -> float:
    choices = np.concatenate([USUAL_SPLITS, 1 / USUAL_SPLITS])
    nearest = float(choices[np.argmin(np.abs(np.log(choices / ratio)))])
    return int(nearest) if nearest.is_integer() else round(nearest, 10)
