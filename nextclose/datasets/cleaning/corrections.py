"""Applies the user's answers: dropped and rescaled rows, splits and changes of unit."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from nextclose.core.moments import last_moment_of
from nextclose.datasets.cleaning.findings import TRADING_DAY, Findings
from nextclose.datasets.cleaning.layouts import BAR_PRICES, RAW_CLOSE
from nextclose.datasets.cleaning.rules import continues, previous
from nextclose.datasets.cleaning.stated_splits import STATED_SPLIT
from nextclose.datasets.settings import CleanSettings, OpenQuestion, split_row_name


def rows_named(table: pd.DataFrame, name: str) -> np.ndarray:
    """The positions of "AAPL 2020-08-31", or of "2020-08-31" in every series.

    Among intraday bars a date names all of that day's, and "2020-08-31 09:30" names one.
    """
    series, moment = split_row_name(name)
    start, stop = 0, len(table)
    if series:
        code = table["series"].cat.categories.get_indexer(pd.Index([series]))[0]
        codes = table["series"].array.codes
        start, stop = np.searchsorted(codes, np.array([code, code + 1], codes.dtype))
    column = TRADING_DAY if TRADING_DAY in table and ":" not in moment else "date"
    return start + np.flatnonzero(table[column].to_numpy()[start:stop] == np.datetime64(moment))


def is_named(table: pd.DataFrame, names: Iterable[str]) -> np.ndarray:
    named = np.zeros(len(table), bool)
    for name in names:
        named[rows_named(table, name)] = True
    return named


def drop_named_rows(
    table: pd.DataFrame, settings: CleanSettings, findings: Findings
) -> pd.DataFrame:
    dropped = is_named(table, settings.drop_rows)
    findings.note_rows("dropped", "Dropped {rows} named in drop_rows.", table[dropped])
    return table[~dropped]


def correct(
    table: pd.DataFrame, settings: CleanSettings, source: str, findings: Findings
) -> pd.DataFrame:
    """`table` with the answers in `settings` applied. `source` is where the user wrote them."""
    if not (
        settings.drop_rows or settings.rescale_rows or settings.splits or settings.unit_changes
    ):
        return table
    # After a wrong price, the next row's "previous close" column disagrees with it. That would
    # otherwise be taken for a split that the file records.
    after_wrong = np.roll(is_named(table, [*settings.drop_rows, *settings.rescale_rows]), 1)
    table = table.assign(**{STATED_SPLIT: table[STATED_SPLIT].mask(after_wrong)})
    table = drop_named_rows(table, settings, findings)
    if table.empty:
        return table

    names = [name for name in ("close", *BAR_PRICES, "volume") if name in table]
    values = {name: table[name].to_numpy(copy=True) for name in names}
    _rescale_rows(table, values, settings, source, findings)
    _rescale_history(table, values, settings, source, findings)
    return table.assign(**values)


def _rescale_rows(
    table: pd.DataFrame,
    values: dict[str, np.ndarray],
    settings: CleanSettings,
    source: str,
    findings: Findings,
) -> None:
    answers = list(_answers(table, settings, "rescale_rows", source))
    follows = continues(table)
    for row, factor, _ in answers:
        beside = row - 1 if follows[row] else min(row + 1, len(table) - 1)
        _multiply(values, row, row + 1, factor, _is_only_adjusted(table, row, beside, factor))
        note = f"Multiplied the prices of one row by {factor:g}."
        findings.note("rescaled", note, 1, table["series"].iloc[row], [table["date"].iloc[row]])
    # Factors are checked only once all are applied, as a row's neighbours may be wrong too.
    close, starts = values["close"], np.append(~follows, True)
    for row, factor, where in answers:
        near = [row - 1] * int(not starts[row]) + [row + 1] * int(not starts[row + 1])
        if near and not any(_narrows(close[row] / factor / close[i], factor) for i in near):
            raise OpenQuestion(
                f"{where} with the factor {factor:g}, which takes the price further from its "
                "neighbours. Correct it, or remove it if the file has been mended."
            )


def _rescale_history(
    table: pd.DataFrame,
    values: dict[str, np.ndarray],
    settings: CleanSettings,
    source: str,
    findings: Findings,
) -> None:
    """Put the prices before each split or change of unit on the basis that follows it."""
    falls = previous(table, values["close"]) / values["close"]
    codes = table["series"].cat.codes.to_numpy()
    changes = []
    for key in ("splits", "unit_changes"):
        for row, number, where in _answers(table, settings, key, source):
            is_split = key == "splits"
            factor = 1 / number if is_split else number
            stated = table[STATED_SPLIT].iloc[row]
            if not (_narrows(falls[row], factor) or _narrows(stated, factor)):
                given = f"{number:g} new shares for one" if is_split else f"the factor {number:g}"
                raise OpenQuestion(
                    f"{where} with {given}, but the price moved by "
                    f"{np.nan_to_num(1 / falls[row] - 1):+.1%} that day. Correct it, or remove "
                    "it if the prices are already adjusted."
                )
            note = (
                f"Adjusted earlier prices and volumes for a split of {number:g} new shares for one."
                if is_split
                else f"Multiplied earlier prices by {number:g} for a change of unit."
            )
            series, date = table["series"].iloc[row], table["date"].iloc[row]
            findings.note("split" if is_split else "unit_change", note, 1, series, [date])
            changes.append(
                (row, factor, is_split or _is_only_adjusted(table, row - 1, row, factor))
            )
    # The latest change is applied first, so that a close is compared with its open, high and low
    # only after every later change has been taken out of them.
    for row, factor, with_volume in sorted(changes, reverse=True):
        _multiply(values, int(np.searchsorted(codes, codes[row])), row, factor, with_volume)


def _answers(
    table: pd.DataFrame, settings: CleanSettings, key: str, source: str
) -> Iterator[tuple[int, float, str]]:
    """The row and number of each answer under `key`, and the start of an error about it."""
    first, last = table["date"].min(), table["date"].max()
    for name, number in getattr(settings, key).items():
        moment = split_row_name(name)[1]
        start, end = np.datetime64(moment), last_moment_of(moment)
        if end < first or start > last or (start <= first and key != "rescale_rows"):
            continue
        rows, where = rows_named(table, name), f"{source}: clean.{key} has {name}"
        if table["series"].iloc[rows].nunique() > 1:
            series = table["series"].iloc[rows[0]]
            raise OpenQuestion(f'{where}. Name the series too: "{series} {name}".')
        if not len(rows):
            wanted = "the wrong row" if key == "rescale_rows" else "the first row after the change"
            raise OpenQuestion(f"{where}, which has no price. Use the date of {wanted}.")
        if len(rows) > 1 and key == "rescale_rows":
            raise OpenQuestion(f"{where}, a day with {len(rows)} bars. Add the wrong bar's time.")
        yield int(rows[0]), number, where


def _narrows(ratio: float, factor: float) -> bool:
    """Whether multiplying by `factor` brings `ratio` closer to 1."""
    return bool(abs(np.log(ratio * factor)) < abs(np.log(ratio)))


def _is_only_adjusted(table: pd.DataFrame, wrong: int, right: int, factor: float) -> bool:
    """Whether an error is in the adjusted close but not the raw one, and so reached the volume."""
    adjustment = table["close"].iloc[[wrong, right]] / table[RAW_CLOSE].iloc[[wrong, right]]
    return _narrows(adjustment.iloc[0] / adjustment.iloc[1], factor)


def _multiply(
    values: dict[str, np.ndarray], start: int, stop: int, factor: float, with_volume: bool
) -> None:
    """Multiply the closes of some rows in place, and those parts of the bar that share their error.

    Some files have an unadjusted close beside an open, high, low and volume that are adjusted.
    """
    rows = slice(start, stop)
    # The ratio of the close to the open, high and low shows which of them share its error. Each
    # ratio is taken from the latest row that has that column.
    ratios = {}
    for name in (name for name in BAR_PRICES if name in values):
        backwards = (values["close"][rows] / values[name][rows])[::-1]
        ratios[name] = backwards[np.argmax(~np.isnan(backwards))]
    outside = ratios.get("high", 1) > 1.05 or ratios.get("low", 1) < 1 / 1.05
    for name, ratio in ratios.items():
        if (outside or abs(np.log(ratio)) > 0.5) and _narrows(ratio, factor):
            with_volume = False
        else:
            values[name][rows] *= factor
    values["close"][rows] *= factor
    if with_volume and "volume" in values:
        values["volume"][rows] /= factor
