"""From a file's columns to series of prices: one series, a long file or a wide one."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextclose.core.words import counted
from nextclose.datasets.cleaning.findings import Findings
from nextclose.datasets.cleaning.rows import Column, DatedRows
from nextclose.datasets.cleaning.unnamed_bars import name_bars
from nextclose.datasets.formats.choices import MOST_ANSWERS, Choice
from nextclose.datasets.formats.date_column import named_column
from nextclose.datasets.formats.names import (
    BAR_ROLES,
    PRICE_ROLES,
    field_and_ticker,
    fold,
    is_bare_ticker,
    role,
    shown,
    with_role,
)
from nextclose.datasets.settings import CleanSettings

# Working columns, dropped after cleaning. The line break keeps them apart from any real heading.
ADJUSTED, DAMAGED = "\nadjusted", "\ndamaged"
RAW_CLOSE = "\nraw close"  # The close before any adjustment, by the vendor or by us.
BAR_PRICES = ("open", "high", "low")
INITIALS = dict(zip("ohlcv", ("open", "high", "low", "close", "volume"), strict=True))


@dataclass(frozen=True)
class Part:
    """The prices under one price column."""

    table: pd.DataFrame  # series ("" if the file gives none), date, close, other columns
    price_column: str
    unreadable: list[str]


def value_columns(table: pd.DataFrame) -> list[str]:
    """The columns of numbers that came from the file."""
    return [name for name in table.columns if name not in ("series", "date") and name[:1] != "\n"]


def find_parts(rows: DatedRows, settings: CleanSettings, findings: Findings) -> list[Part]:
    wanted = settings.price_column
    if isinstance(wanted, list):
        by_name = {column.name: column for column in rows.columns}
        chosen = [named_column(list(by_name), name, "price_column", rows.file) for name in wanted]
        groups = {name: [by_name[name]] for name in chosen}
        wanted = None
    else:
        groups = _by_ticker(rows, wanted, findings)
    wide = len(groups) > 1
    if wide and rows.series is not None and len(rows.series.categories) > 1:
        raise _which_column(rows.file, rows.columns)
    return [
        _part(rows, ticker, columns, wanted, wide, settings, findings)
        for ticker, columns in groups.items()
    ]


def _by_ticker(rows: DatedRows, wanted: str | None, findings: Findings) -> dict[str, list[Column]]:
    """The columns of each ticker that the header names; under "" if it names none."""
    columns = rows.columns
    if not any(column.ticker for column in columns):
        columns = (
            _from_initials(columns)
            or _from_values(rows, wanted, findings)
            or (columns if wanted else _from_tickers(rows))
        )
    shared = [column for column in columns if not column.ticker]
    groups: dict[str, list[Column]] = {}
    for column in columns:
        if column.ticker:
            groups.setdefault(column.ticker, []).append(replace(column, name=column.heading))
    return {ticker: own + shared for ticker, own in groups.items()} or {"": shared}


def _from_initials(columns: list[Column]) -> list[Column] | None:
    if not set("ohlc") <= {column.name.lower() for column in columns}:
        return None
    return [replace(c, heading=INITIALS.get(c.name.lower(), c.name)) for c in columns]


def _from_values(rows: DatedRows, wanted: str | None, findings: Findings) -> list[Column] | None:
    """Bars whose headings are missing or unknown, unless the user chose another column as price."""
    names = [column.name for column in rows.columns]
    if with_role(names, *PRICE_ROLES) or any(map(field_and_ticker, names)):
        return None
    columns = name_bars(rows) or []
    closes = [fold(column.name) for column in columns if column.heading == "close"]
    if not closes or (wanted and fold(wanted) not in closes):
        return None
    found = [f"{c.name!r} as the {c.heading}" for c in columns if role(c.heading)]
    findings.note("bars", f"Going by their values, read {', '.join(found)}.", len(found))
    return columns


def _from_tickers(rows: DatedRows) -> list[Column]:
    """Columns headed `SPY.Close`, or by a ticker alone, with that ticker set."""
    columns, names = rows.columns, [column.name for column in rows.columns]
    known = sum(role(name) is not None for name in names)
    all_tickers = len(names) > 1 and all(map(is_bare_ticker, names))
    if with_role(names, *PRICE_ROLES) and not (all_tickers and 4 * known < len(names)):
        # SON and NAV are both tickers and words for a price.
        is_bar = len(with_role(names, *BAR_PRICES)) == 3
        doubtful = known < len(names) or len(with_role(names, *PRICE_ROLES)[0]) <= 3
        if all_tickers and doubtful and rows.series is None and not is_bar:
            raise _which_column(rows.file, columns)
        return columns
    pairs = [(column, field_and_ticker(column.name)) for column in columns]
    split = [replace(c, heading=pair[0], ticker=pair[1]) for c, pair in pairs if pair]
    if any(role(column.heading) in PRICE_ROLES for column in split):
        return split + [column for column, pair in pairs if not pair]
    if all_tickers and 2 * known < len(names):
        return [replace(column, heading="close", ticker=column.name) for column in columns]
    return columns


def _is_blank(column: Column) -> bool:
    return not column.unreadable and bool(np.isnan(column.values).all())


def _is_flag(column: Column) -> bool:
    """Whether a column only says if prices are adjusted."""
    if column.heading.lower() != "adjusted":
        return False
    return bool((np.isin(column.values, (0, 1)) | np.isnan(column.values)).all())


def _which_column(file: str, columns: list[Column]) -> Choice:
    """Offer each column that may be the price, with its values, and all of them as a list."""
    names = [column.name for column in columns]
    all_tickers = all(map(is_bare_ticker, names))
    offered = [c for c in columns if all_tickers or role(c.heading) not in BAR_ROLES] or columns
    answers: list[tuple[object, str]] = [(column.name, _some_values(column)) for column in offered]
    if 1 < len(offered) < MOST_ANSWERS:
        each = [column.name for column in offered], "a series for each"
        answers.insert(0 if all_tickers else len(answers), each)
    problem = f"{file}: which column holds the prices? It has {shown(names)}."
    return Choice(problem, "price_column", answers)


def _some_values(column: Column) -> str:
    values = column.values[np.isfinite(column.values)]
    first = ", ".join(f"{value:.7g}" for value in values[:3]) or "empty"
    return f"{first} ... {values[-1]:.7g}" if len(values) > 3 else first


def _price_column(columns: list[Column], wanted: str | None, file: str) -> Column:
    names = [column.name for column in columns]
    if wanted:
        return columns[names.index(named_column(names, wanted, "price_column", file))]
    filled = [column for column in columns if not _is_blank(column) and not _is_flag(column)]
    for kind in PRICE_ROLES:
        if found := [column for column in filled if role(column.heading) == kind]:
            if any(not np.array_equal(c.values, found[0].values, equal_nan=True) for c in found):
                raise _which_column(file, found)
            return found[0]
    # A ticker that the vendor could not find has only blanks, and is left out as empty.
    if columns[0].ticker and (blank := _best(columns, *PRICE_ROLES)):
        return blank
    # A file's lone column headed "vol" is the series itself, perhaps a volatility.
    lone = len(columns) == 1 and not columns[0].ticker
    values = [column for column in columns if lone or role(column.heading) != "volume"]
    if len(values) != 1:
        raise _which_column(file, columns)
    return values[0]


def _best(columns: list[Column], *roles: str) -> Column | None:
    headings = [column.heading for column in columns]
    found = with_role(headings, *roles)
    return columns[headings.index(found[0])] if found else None


def _part(
    rows: DatedRows,
    ticker: str,
    columns: list[Column],
    wanted: str | None,
    wide: bool,
    settings: CleanSettings,
    findings: Findings,
) -> Part:
    price = _price_column(columns, wanted, rows.file)
    rows.refuse_if_mostly_text(price, settings)
    others = [column for column in columns if column is not price and not _is_blank(column)]
    adjusted = role(price.heading) == "adjusted close"
    raw = _best(others, "close", "last", "price") if adjusted else None
    raw_close = np.where(raw.values > 0, raw.values, np.nan) if raw else None
    bars, used = _bars(price, raw_close, others, adjusted)
    used += [raw] if raw else []
    if not bars and (lost := [c.name for c in used if role(c.heading) in BAR_ROLES]):
        note = f"Left out {shown(lost)}: unlike the close, they are not adjusted."
        findings.note("unadjusted_bars", note, len(lost), ticker or None)
    values = {
        "close": price.values,
        **bars,
        RAW_CLOSE: price.values if raw_close is None else raw_close,
    }
    for column in others:
        if column not in used and "adjusted" not in str(role(column.heading)):
            taken = column.name in values or column.name in ("series", "date")
            values[f"{column.name} (file)" if taken else column.name] = column.values

    keep = _in_range(rows.days, settings)
    damaged = _damaged(price)
    if wide:
        # Before a ticker's first price and after its last, the blanks are only padding.
        priced = damaged | ~np.isnan(price.values)
        keep &= np.maximum.accumulate(priced) & np.maximum.accumulate(priced[::-1])[::-1]
    unreadable = [rows.describe(price, row) for row in np.flatnonzero(damaged & keep).tolist()]
    needed = keep & ~np.isnan(price.values)
    for column in others:
        bad = np.flatnonzero(_damaged(column) & needed).tolist()
        cells = [rows.describe(column, row) for row in bad]
        if column in used:
            unreadable += cells
        elif cells:
            note = f"Read {counted(len(cells), 'cell')} of text under {column.name!r} as missing."
            findings.note("text", note, len(cells), ticker or None, rows.days[bad])

    series = rows.series
    if series is None or wide:
        series = pd.Categorical.from_codes(np.zeros(len(keep), int), pd.Index([ticker]))
    table = pd.DataFrame(
        {"series": series, "date": rows.days.astype("datetime64[us]")}
        | {
            name: np.where(np.isinf(v), np.nan, v) if np.isinf(v).any() else v
            for name, v in values.items()
        }
        | rows.times
        | {ADJUSTED: adjusted, DAMAGED: damaged},
        copy=False,
    )
    return Part(table if keep.all() else table[keep], price.name, unreadable)


def _damaged(column: Column) -> np.ndarray:
    damaged = np.isinf(column.values)
    damaged[list(column.unreadable)] = True
    return damaged


def _in_range(days: np.ndarray, settings: CleanSettings) -> np.ndarray:
    first, last = np.array(
        [settings.start or "1000-01-01", settings.end or "9999-12-31"], days.dtype
    )
    return (days >= first) & (days <= last)


def _bars(
    price: Column, raw_close: np.ndarray | None, others: list[Column], adjusted: bool
) -> tuple[dict[str, np.ndarray], list[Column]]:
    """Open, high, low and volume on the basis of `price`, and the columns they come from."""
    factor = np.ones(1)
    if raw_close is not None:
        factor = price.values / raw_close
        factor[~(factor > 0)] = np.nan
    bars, used = {}, []
    for name in BAR_ROLES:
        raw, ready = _best(others, name), _best(others, f"adjusted {name}")
        if adjusted and ready is not None:
            bars[name] = ready.values
        elif raw is not None:
            # Volume is scaled the opposite way, so that price times volume stays the same.
            bars[name] = raw.values / factor if name == "volume" else raw.values * factor
        used += [column for column in (raw, ready) if column is not None]
    if adjusted and raw_close is None and {"high", "low"} <= bars.keys():
        outside = (price.values > 1.001 * bars["high"]) | (price.values < 0.999 * bars["low"])
        if outside.mean() > 0.05:
            # The bars are unadjusted, and without a raw close they cannot be adjusted.
            return {}, used
    return bars, used
