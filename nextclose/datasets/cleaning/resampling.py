"""Builds longer bars from shorter ones, as `clean.resample` asks."""

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import DAY, HOUR, in_seconds
from nextclose.datasets.cleaning.clocks import Clock
from nextclose.datasets.cleaning.findings import TRADING_DAY, Findings
from nextclose.datasets.cleaning.layouts import value_columns
from nextclose.datasets.cleaning.merging import merge_columns
from nextclose.datasets.cleaning.rules import continues, previous
from nextclose.datasets.columns import REALISED_VARIANCE
from nextclose.datasets.rhythms import bar_name
from nextclose.datasets.settings import CleanSettings, Kind, MergeRule, OpenQuestion
from nextclose.datasets.spacing import Spacing

# With fewer rows than this, long steps between a series' bars may only be thin trading.
ROWS_TO_JUDGE = 20


def resample(
    table: pd.DataFrame,
    clock: Clock | None,
    settings: CleanSettings,
    kind: Kind,
    file: str,
    findings: Findings,
) -> pd.DataFrame:
    """A row for each series and period, dated by the day (or the hour) of its last observation."""
    size = settings.resample
    if clock and size in (None, "hourly"):
        _require_one_bar_size(table, max(clock.bar, HOUR if size else 0), file)
    bar_length = clock.bar if clock else DAY
    if size is None or bar_length >= {"hourly": HOUR, "daily": DAY}.get(size, np.inf):
        return table
    stamps = table["date"].to_numpy()
    if clock and size == "hourly":
        _require_whole_hours(stamps, clock.bar, file)
        dates = stamps.astype("datetime64[h]").astype(stamps.dtype)
    else:
        dates = table[TRADING_DAY].to_numpy() if clock else stamps

    # A week runs from Monday to Sunday, unless the market opens on Sunday after a Saturday off.
    saturdays, sundays = np.bincount((in_seconds(dates) // DAY + 3) % 7, minlength=7)[5:]
    from_sunday = bool(sundays > max(4 * saturdays, len(dates) / 200))
    periods = _periods(dates, size, from_sunday)
    starts = ~continues(table) | (np.diff(periods, prepend=periods[0]) != 0)
    last_rows = np.flatnonzero(np.append(starts[1:], True))

    values = table[value_columns(table)]
    if clock and kind == "price" and REALISED_VARIANCE not in values:
        log_close = np.log(table["close"].to_numpy())
        values = values.assign(**{REALISED_VARIANCE: (log_close - previous(table, log_close)) ** 2})
    defaults: dict[str, MergeRule] = {"close": "sum"} if kind == "variance" else {}
    merged = merge_columns(
        values, starts.cumsum(), defaults | settings.merge_columns, True, findings
    )
    bars = table.iloc[last_rows].drop(columns=value_columns(table)).assign(date=dates[last_rows])
    bars = pd.concat([bars.reset_index(drop=True), merged.reset_index(drop=True)], axis=1)
    note = f"Merged {len(table):,} rows into {len(bars):,} {size} bars."
    if kind == "quantity" and "close" not in settings.merge_columns:
        note += " Each has its last value; for totals, set clean.merge_columns to {close: sum}."
    findings.note("resampled", note, len(bars))
    if settings.unfinished == "keep":
        return bars

    unfinished = np.zeros(len(bars), bool)
    series = table["series"].cat.codes.to_numpy()
    # Only a bar of the file's last period can be unfinished: a series that stops sooner has ended.
    for bar in np.flatnonzero(periods[last_rows] == periods.max()):
        row = last_rows[bar]
        own = stamps[series.searchsorted(series[row]) : row + 1]
        expected = Spacing.of(own).after(own[-1:], 1).to_numpy() if len(own) > 1 else own
        if size != "hourly":
            expected = expected + _day_shift(table, row)
        unfinished[bar] = _periods(expected, size, from_sunday)[0] == periods[row]
    findings.note_rows("unfinished", f"Left out an unfinished last {size} bar.", bars[unfinished])
    if unfinished.all():
        raise StudyError(
            f"params.yaml: clean.resample is {size}, but {file} does not fill one such bar. "
            "Choose shorter bars, or use more data."
        )
    return bars[~unfinished]


def _day_shift(table: pd.DataFrame, row: int) -> np.timedelta64:
    """The shift that puts the stamp of `row` in its trading day, if their time zones differ."""
    if TRADING_DAY not in table:
        return np.timedelta64(0, "s")
    # The earliest bar of any recent day shows how long before midnight a day can start.
    recent = table.iloc[max(row - 20_000, 0) : row + 1]
    into_day = in_seconds(recent["date"]) - in_seconds(recent[TRADING_DAY])
    return np.timedelta64(int(max(-into_day.min(), 0) or min(DAY - 1 - into_day.max(), 0)), "s")


def _periods(moments: np.ndarray, size: str, from_sunday: bool) -> np.ndarray:
    """The number of the hour, day, week or month in which each of `moments` lies."""
    unit = {"hourly": "h", "monthly": "M"}.get(size, "D")
    numbers = moments.astype(f"datetime64[{unit}]").view(np.int64)
    return (numbers + 3 + from_sunday) // 7 if size == "weekly" else numbers


def _require_whole_hours(stamps: np.ndarray, bar: int, file: str) -> None:
    """A bar that ends after its hour would bring later prices into that hour."""
    if (in_seconds(stamps) % HOUR + bar > HOUR).mean() > 0.1:
        raise OpenQuestion(
            f"params.yaml: clean.resample is hourly, but the {bar_name(bar)} bars of {file} do "
            "not fit into whole hours. Make it daily, or null."
        )


def _require_one_bar_size(table: pd.DataFrame, bar: int, file: str) -> None:
    """Refuse a series with longer bars than the others'.

    Bars are stamped with their start, so its closes would be later than theirs at the same stamp.
    """
    steps = table["date"].diff().dt.total_seconds()[continues(table)]
    shortest = steps.groupby(table["series"], observed=True).agg(["min", "size"])
    longer = shortest[(shortest["min"] >= 2 * bar) & (shortest["size"] >= ROWS_TO_JUDGE)]
    for series, step in longer["min"].items():
        raise OpenQuestion(
            f"{file}: {series} has {bar_name(int(step))} bars, but other series have "
            f"{bar_name(bar)} ones. Set clean.resample in params.yaml to a size that all can "
            "have, such as daily."
        )


def closing_times(table: pd.DataFrame, clock: Clock) -> pd.Series:
    """By date, when the last intraday bar ends. Of several series, the first to close counts."""
    last = table.groupby([TRADING_DAY, "series"], observed=True)["date"].max()
    return last.groupby(level=0).min() + pd.Timedelta(seconds=clock.bar)
