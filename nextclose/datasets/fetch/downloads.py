"""Downloads from a URL or from Yahoo Finance. A failed one raises StudyError."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from nextclose.core.errors import StudyError
from nextclose.datasets.formats.unpacking import check_size

if TYPE_CHECKING:
    import pandas as pd

TIMEOUT = 30  # seconds of silence
LOOPBACK = ("localhost", "127.0.0.1", "::1")
SECRET = re.compile(r"[^=]*(key|token|secret|passw|sig|auth|crumb|credential)[^=]*=", re.I)
BARS = ["Open", "High", "Low", "Close", "Volume"]


def public_url(url: str) -> str:
    """`url` without passwords and API keys, fit to be printed and committed."""
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise StudyError(f"That URL cannot be read ({error}). Copy it again.") from None
    query = "&".join(part for part in parts.query.split("&") if not SECRET.match(part))
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query).geturl()


def download_url(url: str, target: Path) -> None:
    import requests

    shown = public_url(url)
    _require_https(url)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with requests.get(url, stream=True, timeout=TIMEOUT) as reply:
            _require_https(reply.url)
            if reply.status_code == 429:
                raise StudyError(f"{shown} is limiting requests (status 429). Try again later.")
            if reply.status_code != 200:
                raise StudyError(
                    f"{shown} answered with status {reply.status_code} {reply.reason}. "
                    "Check the address, or download the file in a browser."
                )
            length = reply.headers.get("Content-Length", "")
            check_size(shown, size=int(length) if length.isdigit() else 0)
            with target.open("wb") as file:
                for block in reply.iter_content(1 << 20):
                    file.write(block)
                    check_size(shown, size=file.tell())
    except requests.RequestException as error:
        # The error's own text would repeat the URL with its secrets.
        broken = isinstance(error, requests.exceptions.ChunkedEncodingError)
        cause = "the transfer broke off" if broken else type(error).__name__
        raise StudyError(
            f"{shown} could not be downloaded ({cause}). Check the connection and try again."
        ) from None
    with target.open("rb") as file:
        start = file.read(1000).removeprefix(b"\xef\xbb\xbf").strip().lower()
    if not start:
        raise StudyError(f"{shown} sent an empty reply. Check the address, or try again later.")
    if re.match(rb"<(!|\?xml|html|head|body)", start):
        raise StudyError(
            f"{shown} sent an HTML page, not data. Use the address of the raw file, or download "
            "it in a browser."
        )


def _require_https(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme != "https" and not (parts.scheme == "http" and parts.hostname in LOOPBACK):
        raise StudyError(
            f"{public_url(url)} is not an https address. Use one, or download the file yourself."
        )


def download_yahoo(tickers: list[str], target: Path) -> dict[str, str | None]:
    """Save the adjusted history of finished trading days; return the market and currency."""
    import pandas as pd

    try:
        import yfinance
    except ImportError:
        raise StudyError("yahoo: sources need yfinance. Run `pip install yfinance`.") from None
    # Otherwise a network failure looks the same as a ticker with no prices.
    yfinance.config.debug.hide_exceptions = False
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
        facts.append({"market": about.get("fullExchangeName"), "currency": about.get("currency")})
    saved = pd.concat(tables, names=["Ticker", "Date"])
    target.parent.mkdir(parents=True, exist_ok=True)
    (saved if len(tables) > 1 else saved.droplevel("Ticker")).to_csv(target, lineterminator="\n")
    return {k: v if all(fact[k] == v for fact in facts) else None for k, v in facts[0].items()}


def finished_days(table: "pd.DataFrame", about: Any, now: "pd.Timestamp") -> "pd.DataFrame":
    """Without today's row, unless Yahoo's metadata says that today's session is over."""
    import pandas as pd

    days, today = table.index.date, now.tz_convert(table.index.tz).date()
    end = about.get("currentTradingPeriod", {}).get("regular", {}).get("end")
    # The closing auction's price arrives some minutes after the bell.
    over = (
        isinstance(end, pd.Timestamp) and end.date() == today and now - end > pd.Timedelta("30min")
    )
    return table[(days <= today) if over else (days < today)]
