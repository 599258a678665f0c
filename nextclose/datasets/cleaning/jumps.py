"""Finds prices that may be wrong: bad ticks, changes of unit, and splits that were not adjusted.

Nothing here changes a price. Each finding becomes a question with a suggested answer.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextclose.datasets.cleaning.answers import PriceDoubt
from nextclose.datasets.cleaning.corrections import is_named
from nextclose.datasets.cleaning.findings import TRADING_DAY, Findings, places
from nextclose.datasets.cleaning.layouts import ADJUSTED
from nextclose.datasets.cleaning.rules import previous
from nextclose.datasets.cleaning.stated_splits import STATED_SPLIT
from nextclose.datasets.settings import Basis, CleanSettings

# Moves are log returns. A 3-for-2 split divides the price by 1.5 and a 1-for-2 doubles it, give or
# take the day's own move. Smaller splits cannot be told from a bad day.
FALL, RISE = -np.log(1.42), np.log(1.8)
ALWAYS_ASKED = np.log(2.8)
CALM = 0.025  # With a larger typical move, a crash can land near a usual ratio by chance.
SPLITS = np.array([1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100, 1000])
SURGE = 5  # This many times the usual volume is more than an ordinary open or close brings.
NEARBY = np.array([*range(-10, 0), *range(2, 12)])  # The rows that show a series' typical move.


@dataclass(frozen=True)
class Jump:
    """One large move, and what the file shows about its cause."""

    move: float
    typical: float  # The median size of the moves around it, or NaN if there are too few.
    largest_nearby: float  # The size of the largest of those moves.
    gap: float  # The move from the previous close to the open, or NaN without an open.
    volume: float  # As a multiple of the median of the 20 rows before, or NaN.
    without_a_break: bool  # The market stayed open before it, which rules out a split.

    @property
    def within_the_day(self) -> bool:
        return abs(self.gap) < abs(self.move) / 2

    @property
    def heavy_trading(self) -> bool:
        """Whether both the volume and the value traded doubled. A split raises only the volume."""
        return self.volume * min(1, float(np.exp(self.move))) >= 2

    @property
    def turbulent(self) -> bool:
        return abs(self.move) < 8 * self.typical

    @property
    def among_large_moves(self) -> bool:
        return self.largest_nearby > abs(self.move) / 2

    @property
    def ratio(self) -> float:
        """Old price over new. A split happens overnight, so the open shows it best."""
        return float(np.exp(-(self.gap if abs(self.gap - self.move) < 0.25 else self.move)))

    @property
    def shares(self) -> float:
        """The usual split, in new shares for one, that is nearest to this jump."""
        choices = np.concatenate([SPLITS, 1 / SPLITS])
        return _plain(choices[np.argmin(np.abs(np.log(choices / self.ratio)))])

    def fits_a_split(self, tolerance: float) -> bool:
        return not self.turbulent and abs(np.log(self.ratio / self.shares)) < tolerance

    def is_real(self, adjusted: bool) -> bool:
        """Whether the file shows clearly enough that the price really moved so far."""
        if abs(self.move) >= ALWAYS_ASKED:
            return False
        if self.shares in (0.5, 1.5, 2) and self.fits_a_split(0.03):
            return False
        # A spin-off also brings heavy trading, and may more than halve the price in calm times.
        crash = self.heavy_trading and (abs(self.move) < np.log(2.2) or self.among_large_moves)
        return self.within_the_day or (adjusted and (crash or self.turbulent))

    def is_likely_a_split(self) -> bool:
        if self.within_the_day or self.without_a_break or self.among_large_moves:
            return False
        typical = float(np.nan_to_num(self.typical))
        if abs(self.move) > np.log(3.5):
            return self.fits_a_split(0.05 + 3 * typical)
        if abs(self.gap - self.move) < 0.25 and self.shares != 1.5 and self.fits_a_split(0.03):
            return True
        return typical < CALM and not self.heavy_trading and self.fits_a_split(0.03 + 2 * typical)


def find_jumps(
    table: pd.DataFrame, settings: CleanSettings, basis: Basis, findings: Findings
) -> dict[int, PriceDoubt]:
    """The doubts that `settings` leave open, by their position in `table`."""
    close = table["close"].to_numpy()
    moves = np.log(close / previous(table, close))
    real = is_named(table, settings.real_moves)
    ticks = _find_ticks(table, moves)
    in_tick = np.zeros(len(table), bool)
    in_tick[ticks] = in_tick[ticks + 1] = True
    answered = real[ticks] | real[ticks + 1]
    open_ticks = ticks[~answered].tolist()
    shown_real = [row for row in open_ticks if _is_traded_spike(table, moves, row)]
    doubts = {row: _tick(table, moves, row) for row in open_ticks if row not in shown_real}

    stated = table[STATED_SPLIT].notna().to_numpy() & ~in_tick
    doubts |= _stated_splits(table, stated, real, settings, findings)

    large = ((moves <= FALL) | (moves >= RISE)) & ~in_tick
    for row in np.flatnonzero(large & ~stated & ~real).tolist():
        jump = _measure(table, moves, row)
        if jump.is_real(basis in ("adjusted", "split_adjusted") or table[ADJUSTED].iloc[row]):
            shown_real.append(row)
        else:
            doubts[row] = _jump(table, row, jump)
    kept = real & (large | stated | in_tick)
    findings.note_rows("real_move", "Kept the jump in {rows} as a real move.", table[kept])
    note = "Kept a large move in {rows}, since the trading around it shows it to be real."
    findings.note_rows("large_move", note, table.iloc[shown_real])
    return doubts


def _find_ticks(table: pd.DataFrame, moves: np.ndarray) -> np.ndarray:
    """The rows whose price is far from both neighbours, while those two are close together."""
    there, back = moves[:-1], moves[1:]
    size = np.minimum(np.abs(there), np.abs(back))
    rows = np.flatnonzero((there * back < 0) & (size > 0.04) & (np.abs(there + back) < size * 0.6))
    typical = _typical(_moves_around(table, moves, rows))
    # Stocks do fall 15% and recover the next day. In a calm currency, 5% is already suspect.
    limit = np.minimum(0.10 + 5 * typical, 0.04 + 20 * typical).clip(max=ALWAYS_ASKED)
    ticks: list[int] = []
    for row in rows[size[rows] > np.nan_to_num(limit, nan=-FALL)].tolist():
        # A good row between two bad ones also looks like a tick.
        if ticks[-1:] != [row - 1]:
            ticks.append(row)
    return np.array(ticks, int)


def _moves_around(table: pd.DataFrame, moves: np.ndarray, rows: np.ndarray) -> np.ma.MaskedArray:
    """For each of `rows`, the sizes of the NEARBY moves of its series."""
    codes = table["series"].cat.codes.to_numpy()
    around = rows[:, None] + NEARBY
    inside = np.clip(around, 0, len(table) - 1)
    usable = (around == inside) & (codes[inside] == codes[rows, None])
    return np.ma.masked_invalid(np.where(usable, np.abs(moves[inside]), np.nan))


def _typical(sizes: np.ma.MaskedArray) -> np.ndarray:
    """The median of each row of `sizes`, or NaN if it has fewer than five.

    Moves of zero are left out, or every trade in an illiquid stock would look extreme.
    """
    median = np.ma.median(np.ma.masked_equal(sizes, 0), axis=1).filled(0) if len(sizes) else 0
    return np.where(sizes.count(axis=1) >= 5, median, np.nan)


def _history(table: pd.DataFrame, row: int, rows: int) -> pd.DataFrame:
    """Up to `rows` rows of the same series before `row`."""
    before = table.iloc[max(0, row - rows) : row]
    return before[before["series"] == table["series"].iloc[row]]


def _measure(table: pd.DataFrame, moves: np.ndarray, row: int) -> Jump:
    before, gap, volume = _history(table, row, 20), np.nan, np.nan
    if "open" in table:
        gap = np.log(table["open"].iloc[row] / before["close"].iloc[-1])
    if "volume" in table and (traded := before["volume"] > 0).sum() >= 5:
        volume = table["volume"].iloc[row] / before["volume"][traded].median()
    weekdays = before["date"].dt.day_of_week
    every_day = weekdays.nunique() == 7 and before["date"].diff().median() == pd.Timedelta(days=1)
    # Intraday bars that follow one another at their usual step belong to one session.
    steps = table["date"].iloc[row - len(before) : row + 1].diff()
    in_session = steps.iloc[-1] <= min(steps.median(), pd.Timedelta(hours=12))
    sizes = _moves_around(table, moves, np.array([row]))
    typical, largest = float(_typical(sizes)[0]), float(sizes.filled(0).max())
    return Jump(
        float(moves[row]),
        typical,
        largest,
        float(gap),
        float(volume),
        bool(every_day or in_session),
    )


def _tick(table: pd.DataFrame, moves: np.ndarray, row: int) -> PriceDoubt:
    answers: dict[str, float | None] = {"drop_rows": None, "real_moves": None}
    reading = "like a bad tick"
    if factor := _power_of_ten(np.exp((moves[row + 1] - moves[row]) / 2)):
        answers, reading = {"rescale_rows": factor} | answers, "like a price in another unit"
    elif abs(moves[row]) < ALWAYS_ASKED and (sign := _sign_of_real(_measure(table, moves, row))):
        answers, reading = {"real_moves": None} | answers, sign
    return _doubt(table, row, f"for one row, {reading}", answers, rows_after=1)


def _is_traded_spike(table: pd.DataFrame, moves: np.ndarray, row: int) -> bool:
    """Whether the next intraday bar opens at the spike, and volume surges both into and out of it.

    News can move a price for an hour. A misprinted close is not where the next trade is made.
    """
    if TRADING_DAY not in table or abs(moves[row]) >= -FALL:
        return False
    into, back = (_measure(table, moves, own) for own in (row, row + 1))
    return abs(back.gap) < abs(back.move) / 10 and into.volume >= SURGE and back.volume >= SURGE


def _sign_of_real(jump: Jump) -> str | None:
    if jump.heavy_trading:
        return "in heavy trading, so probably real"
    return "among other large moves, so probably real" if jump.among_large_moves else None


def _stated_splits(
    table: pd.DataFrame,
    stated: np.ndarray,
    real: np.ndarray,
    settings: CleanSettings,
    findings: Findings,
) -> dict[int, PriceDoubt]:
    adjusted_for = is_named(table, [*settings.splits, *settings.unit_changes])
    waiting = stated & ~real & ~adjusted_for
    # A user who keeps one of a series' splits, and adjusts for none, wants its prices as traded.
    codes = table["series"].cat.codes.to_numpy()
    as_traded = np.isin(codes, np.setdiff1d(codes[stated & real], codes[adjusted_for]))
    note = "The file records a split in {rows} more, also left unadjusted."
    findings.note_rows("unadjusted_split", note, table[waiting & as_traded])
    doubts = {}
    for row in np.flatnonzero(waiting & ~as_traded).tolist():
        shares = _plain(table[STATED_SPLIT].iloc[row], digits=5)
        reading = f"where the file records {shares:g} new shares for one"
        doubts[row] = _doubt(table, row, reading, {"splits": shares, "real_moves": None})
    return doubts


def _jump(table: pd.DataFrame, row: int, jump: Jump) -> PriceDoubt:
    shares = _shares_from_bars(table, row, jump.shares)
    answers: dict[str, float | None] = {"splits": shares, "real_moves": None}
    is_last = table["series"].iloc[row : row + 2].eq(table["series"].iloc[row]).sum() == 1
    if is_last:
        answers["drop_rows"] = None
    if factor := _power_of_ten(1 / jump.ratio):
        answers["unit_changes"] = factor
    # After a split, unlike after a change of unit, the volume moves as far the other way.
    volume_follows = abs(np.log(jump.volume / jump.ratio)) < 1.5 if jump.volume > 0 else False

    if factor and not 0.1 <= factor <= 10 and not volume_follows:
        best = "drop_rows" if is_last else "unit_changes"
        reading = "like a price in another unit" if is_last else "like a change of unit"
    elif jump.is_likely_a_split():
        best, reading = "splits", f"like a split into {shares:g} new shares for one"
    else:
        best, reading = "real_moves", _sign_of_real(jump) or "which may well be real"
    return _doubt(table, row, reading, {best: answers[best]} | answers)


def _shares_from_bars(table: pd.DataFrame, row: int, shares: float) -> float:
    """If only the close is unadjusted, the ratio that puts it between each low and high."""
    if not {"high", "low"} <= set(table):
        return shares
    before = _history(table, row, 1000)
    least, most = (before["close"] / before["high"]).max(), (before["close"] / before["low"]).min()
    if abs(least / shares - 1) < 0.05 and least < most * 1.001 and not least <= shares <= most:
        return _plain((least + most) / 2, digits=5)
    return shares


def _doubt(
    table: pd.DataFrame,
    row: int,
    reading: str,
    answers: dict[str, float | None],
    rows_after: int = 0,
) -> PriceDoubt:
    closes = table["close"].iloc[row - 1 : row + 1 + rows_after].tolist()
    prices = " to ".join(f"{close:.6g}" for close in closes)
    change = closes[1] / closes[0] - 1
    finding = f"({change:+,.{0 if change > -0.99 else 1}%}) {reading}"
    return PriceDoubt(places(table.iloc[[row]])[0], prices, finding, answers)


def _power_of_ten(ratio: float) -> float | None:
    """The power of ten, other than 1, that `ratio` is within 15% of."""
    power = round(float(np.log10(ratio)))
    return _plain(10.0**power) if power and abs(np.log(ratio / 10.0**power)) < 0.15 else None


def _plain(number: float, digits: int = 10) -> float:
    """`number` rounded for params.yaml, where a whole one is written 2 rather than 2.0."""
    rounded = float(f"{number:.{digits}g}")
    return int(rounded) if rounded.is_integer() else rounded
