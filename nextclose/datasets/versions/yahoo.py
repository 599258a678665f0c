"""Daily prices from Yahoo Finance, saved so that a refresh changes only what is really new."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.datasets.cleaning.pieces import NOISE

PRICES = ["Open", "High", "Low", "Close"]
BARS = [*PRICES, "Volume"]


def download_yahoo(
    tickers: list[str], target: Path, previous: Path | None
) -> dict[str, str | None]:
    """Save the adjusted history of finished trading days; return the market and currency.

    `previous` is the file of the last download, if this is a refresh.
    """
    try:
        import yfinance
    except ImportError:
        raise StudyError("yahoo: sources need yfinance. Run `pip install yfinance`.") from None
    # Otherwise a network failure looks the same as a ticker with no prices.
    yfinance.config.debug.hide_exceptions = False
    stored = _read_stored(previous, tickers) if previous else {}
    tables, facts = {}, []
    for ticker in tickers:
        try:
            quote = yfinance.Ticker(ticker)
            table = quote.history(period="max", interval="1d", auto_adjust=True, actions=False)
            about = quote.get_history_metadata() if len(table) else {}
        except yfinance.exceptions.YFRateLimitError:
            raise StudyError("Yahoo has hit its rate limit. Try again in a few minutes.") from None
        except Exception as error:  # yfinance passes on whatever its HTTP and JSON layers raise
            raise StudyError(
                f"Yahoo sent no prices for {ticker} ({' '.join(str(error).split())[:200]}). "
                "Check the ticker and the connection, and try again."
            ) from None
        if len(table):
            table = finished_days(table.dropna(subset="Close"), about, pd.Timestamp.now("UTC"))
        if table.empty:
            raise StudyError(f"Yahoo sent no prices for {ticker}. Check the ticker, or try later.")
        tables[ticker] = table[BARS].set_axis(table.index.strftime("%Y-%m-%d"))
        if ticker in stored:
            tables[ticker] = keep_stored_rows(stored[ticker], tables[ticker])
        facts.append({"market": about.get("fullExchangeName"), "currency": about.get("currency")})
    saved = pd.concat(tables, names=["Ticker", "Date"])
    target.parent.mkdir(parents=True, exist_ok=True)
    (saved if len(tables) > 1 else saved.droplevel("Ticker")).to_csv(target, lineterminator="\n")
    return {k: v if all(fact[k] == v for fact in facts) else None for k, v in facts[0].items()}


def _read_stored(path: Path, tickers: list[str]) -> dict[str, pd.DataFrame]:
    """The bars of each ticker in an earlier download. A file that is no longer one gives none."""
    try:
        # Reading text keeps a ticker such as NA or 7203, and every digit of a price.
        cells = pd.read_csv(path, index_col="Date", dtype=str, keep_default_na=False, na_values="")
        bars = cells[PRICES].astype(float).assign(Volume=pd.to_numeric(cells["Volume"]))
        names = cells["Ticker"] if "Ticker" in cells else [tickers[0]] * len(cells)
        groups = bars.groupby(np.asarray(names))
        return {str(name): rows[~rows.index.duplicated()] for name, rows in groups}
    except (OSError, ValueError, KeyError):
        return {}


def keep_stored_rows(stored: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """`new`, with the `stored` prices that it repeats up to noise, and the rows before its first.

    Yahoo sends at most the last 99 years, so a long history loses its first row every day.
    """
    known = stored.reindex(new.index)[PRICES]
    same = np.isclose(new[PRICES], known, rtol=NOISE, atol=0)
    new = new.assign(**new[PRICES].mask(same, known))
    earlier = stored[stored.index < new.index[0]].copy()
    factors = (new["Close"] / known["Close"]).dropna()
    if earlier.empty or factors.empty:
        return new
    # A dividend or split since the last download rescales the earlier rows like those after them.
    earlier[PRICES] *= factors.iloc[:20].median()
    volumes = (new["Volume"] / stored["Volume"].reindex(new.index)).iloc[:20]
    if abs((split := volumes[np.isfinite(volumes)].median()) - 1) > NOISE:
        earlier["Volume"] = (earlier["Volume"] * split).round().astype(stored["Volume"].dtype)
    return pd.concat([earlier, new])


def finished_days(table: pd.DataFrame, about: Any, now: pd.Timestamp) -> pd.DataFrame:
    """Without today's row, unless Yahoo's metadata says that today's session is over."""
    days, today = table.index.date, now.tz_convert(table.index.tz).date()
    end = about.get("currentTradingPeriod", {}).get("regular", {}).get("end")
    # The closing auction's price arrives some minutes after the bell.
    over = (
        isinstance(end, pd.Timestamp) and end.date() == today and now - end > pd.Timedelta("30min")
    )
    return table[(days <= today) if over else (days < today)]
