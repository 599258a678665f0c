"""A loopback server stands in for the web, and Yahoo's chart reply is fed to the real yfinance."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from nextclose.core.errors import StudyError
from nextclose.datasets.versions.yahoo import finished_days


def test_a_url_is_saved_once_and_refreshed_with_its_key_kept_private(desk, table, server):
    server.reply = (200, table[:100].to_csv(index=False).encode(), None)
    output = desk.init(f"{server.url}?id=X&apikey=hush")
    assert "hush" not in desk.text + output
    assert desk.params["data"]["retrieved"]
    server.reply = (200, table.to_csv(index=False).encode(), None)
    assert "20 rows added" in desk.use()
    assert server.asked == ["/prices.csv?id=X&apikey=hush"] * 2


@pytest.mark.parametrize("rest", ["?app_id=hush", "?code=hush&id=X", "?hush", "#hush"])
def test_no_query_is_committed_whatever_its_names(desk, table, server, rest):
    server.reply = (200, table.to_csv(index=False).encode(), None)
    url = server.url.replace("//", "//me:hush@") + rest
    output = desk.init(url, covariates=[f"{url}1", f"{server.url}?hush2"])
    data = desk.params["data"]
    assert f"Git will record the source as {data['source']}." in output
    assert data["url"] == server.url
    assert len({covariate["source"] for covariate in data["covariates"]}) == 2
    assert "hush" not in desk.text + output + str(list(desk.files()))


def test_a_query_given_as_url_is_committed_whole(desk, table, server):
    url = f"{server.url}?SERIES_KEY=EXR.D"
    server.reply = (200, table[:100].to_csv(index=False).encode(), None)
    desk.init(url, url=url)
    server.reply = (200, table.to_csv(index=False).encode(), None)
    assert "20 rows added" in desk.use()
    assert desk.params["data"]["source"] == desk.params["data"]["url"] == url
    with pytest.raises(StudyError, match="password"):
        desk.use(url=url.replace("//", "//me:hush@"))


def test_a_clone_does_not_refresh_from_an_address_that_lost_its_query(desk, table, server):
    server.reply = (200, table.to_csv(index=False).encode(), None)
    desk.init(f"{server.url}?id=X")
    (desk.root / ".nextclose/origins.json").unlink()
    assert "does not know where" in desk.use()
    assert len(server.asked) == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, b"", None), "empty reply"),
        ((429, b"slow down", None), "limiting requests"),
        ((404, b"", None), "status 404"),
        ((200, b"\n<!doctype html><p>Sign in", None), "HTML page"),
        ((200, b"date,close\n2024-01-02,5\n", 9999), "broke off"),
        ((200, b'{"Note": "5 calls a minute"}', None), "5 calls a minute"),
        ((200, b"x", 10**10), "past the limit"),
    ],
)
def test_a_bad_reply_leaves_the_old_file(desk, table, server, reply, cause):
    server.reply = (200, table.to_csv(index=False).encode(), None)
    desk.init(server.url)
    before, server.reply = desk.files(), reply
    with pytest.raises(StudyError, match=cause):
        desk.use()
    assert desk.files() == before


def test_only_https_is_fetched(desk, server):
    with pytest.raises(StudyError, match="not an https address"):
        desk.init(server.url.replace("http", "ftp"))


def chart(days, adjusted=90.0):
    """The shape of Yahoo's reply, with a raw close of 100 and an `adjusted` one."""
    opens = [int((day + pd.Timedelta("9h30min")).timestamp()) for day in days]
    session = {"timezone": "EST", "gmtoffset": -18000, "start": opens[-1], "end": opens[-1] + 10**6}
    meta = {
        "currency": "USD", "fullExchangeName": "NYSE", "instrumentType": "EQUITY", "priceHint": 2,
        "exchangeTimezoneName": "America/New_York", "validRanges": ["max"],
        "currentTradingPeriod": dict.fromkeys(["pre", "regular", "post"], session),
    }  # fmt: skip
    quote = {name: [100.0] * len(days) for name in ("open", "high", "low", "close", "volume")}
    indicators = {"quote": [quote], "adjclose": [{"adjclose": list(adjusted * np.ones(len(days)))}]}
    return {
        "chart": {
            "result": [{"meta": meta, "timestamp": opens, "indicators": indicators}],
            "error": None,
        }
    }


@pytest.fixture
def yahoo(monkeypatch):
    yfinance = pytest.importorskip("yfinance")
    today = pd.Timestamp.now("America/New_York").normalize()
    state = SimpleNamespace(reply=chart(pd.date_range(end=today, periods=30)), today=today)

    def get(*_, **__):
        if isinstance(state.reply, Exception):
            raise state.reply
        text = json.dumps(state.reply)
        return SimpleNamespace(text=text, json=lambda: json.loads(text), status_code=200)

    for method in ("get", "cache_get"):
        monkeypatch.setattr(yfinance.data.YfData, method, get)
    monkeypatch.setattr(yfinance.Ticker, "_get_ticker_tz", lambda *_, **__: "America/New_York")
    state.rate_limit = yfinance.exceptions.YFRateLimitError()
    return state


def test_yahoo_gives_adjusted_prices_of_finished_days(desk, yahoo):
    desk.init("yahoo:spy", covariates=["yahoo:^VIX"])
    saved = pd.read_csv(desk.root / "data/input/SPY.csv")
    assert set(saved["Close"]) == {90}
    assert len(saved) == 29
    assert saved["Date"].max() < f"{yahoo.today:%Y-%m-%d}"
    data = desk.params["data"]
    assert [data[key] for key in ("source", "ticker", "basis", "currency")] == [
        "yahoo:SPY",
        "SPY",
        "adjusted",
        "USD",
    ]
    assert (desk.root / "data/input/covariates/VIX.csv").exists()


def test_several_tickers_are_several_series(desk, yahoo):
    assert "58 daily rows in 2 series" in desk.init("yahoo:SPY,QQQ")


@pytest.mark.parametrize("source", ["yahoo:SPY", "yahoo:NA,7203"])
def test_noise_and_a_sliding_start_change_no_stored_row(desk, yahoo, source):
    days = pd.date_range(end=yahoo.today, periods=60)
    yahoo.reply = chart(days[:50], 90.123456789)
    desk.init(source)
    [file] = desk.root.glob("data/input/*.csv")
    stored = file.read_text()
    yahoo.reply = chart(days[2:50], 90.12351)
    assert "No price has changed" in desk.use()
    assert file.read_text() == stored
    yahoo.reply = chart(days[3:55], 90.12341)
    assert "Earlier prices are unchanged" in desk.use()
    assert set(stored.splitlines()) < set(file.read_text().splitlines())


def test_a_dividend_rescales_the_rows_that_yahoo_no_longer_sends(desk, yahoo):
    days = pd.date_range(end=yahoo.today, periods=30)
    adjusted = np.linspace(60, 90, 30)
    yahoo.reply = chart(days, adjusted)
    desk.init("yahoo:SPY")
    yahoo.reply = chart(days[3:], 0.9999 * adjusted[3:])
    assert "rescaled" in desk.use()
    closes = pd.read_csv(desk.root / "data/input/SPY.csv")["Close"]
    assert closes.tolist() == pytest.approx(0.9999 * adjusted[:29], rel=1e-9)


def test_a_failure_at_yahoo_leaves_the_old_file(desk, yahoo):
    desk.init("yahoo:SPY")
    before = desk.files()
    unknown = {"chart": {"result": None, "error": {"code": "Not Found", "description": "No data"}}}
    for reply, cause in [
        (yahoo.rate_limit, "rate limit"),
        (unknown, "no prices for SPY"),
        (ConnectionError("reset"), "reset"),
    ]:
        yahoo.reply = reply
        with pytest.raises(StudyError, match=cause):
            desk.use()
        assert desk.files() == before


@pytest.mark.parametrize(("now", "rows"), [("11:00", 1), ("15:10", 1), ("18:00", 2)])
def test_today_counts_once_its_session_is_over(now, rows):
    def tokyo(text):
        return pd.Timestamp(text, tz="Asia/Tokyo")

    table = pd.DataFrame({"Close": [1, 2]}, [tokyo("2024-03-04"), tokyo("2024-03-05")])
    about = {"currentTradingPeriod": {"regular": {"end": tokyo("2024-03-05 15:00")}}}
    assert len(finished_days(table, about, tokyo(f"2024-03-05 {now}").tz_convert("UTC"))) == rows
