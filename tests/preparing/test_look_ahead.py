import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from nextclose.core.errors import StudyError
from nextclose.datasets.covariates import CovariateSettings, join_covariates
from nextclose.datasets.look_ahead import set_after_the_close
from nextclose.inputs.features import FEATURES
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings

SEEDS = range(10)
ROWS = 2100
OHLV = ["open", "high", "low", "volume"]


def table(close, **columns):
    dates = pd.bdate_range("2010-01-04", periods=len(close), unit="us")
    return pd.DataFrame({"series": "A", "date": dates, "close": close, **columns})


def walk(moves):
    return 100 * np.exp(np.cumsum(moves, axis=0))


def join(prices, columns, kind="price", delays=None):
    files = [("file", pd.concat([prices[["date"]], pd.DataFrame(columns)], axis=1))]
    settings = CovariateSettings(delays=delays or {})
    return join_covariates(prices, files, settings, prices["date"].max(), kind)


def fit(close, columns, kind="price", delays=None, **settings):
    rows, _ = join(table(close), columns, kind, delays)
    return fit_input("i", InputSettings(**{"covariates": ["*"]} | settings), rows, kind)


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def centred(close, width):
    return pd.Series(close).rolling(width, center=True).mean()


@pytest.mark.parametrize(
    ("width", "delay", "form"),
    [(5, delay, "stationary") for delay in (None, 0, 1, 2, 3)]
    + [(5, 0, "level"), (5, 3, "level"), (21, 0, "stationary"), (21, 11, "stationary")]
    + [(61, None, "stationary")],
)
def test_a_centred_average_is_refused_at_any_delay_that_leaves_a_leak(width, delay, form):
    delays = {} if delay is None else {"smooth": delay}
    for seed in SEEDS:
        close = walk(0.01 * noise(seed, ROWS))
        with pytest.raises(StudyError, match=r"uses 'smooth', .* set inputs.i.covariates to \[\]"):
            fit(close, {"smooth": centred(close, width)}, delays=delays, form=form)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_leak_passes_with_its_true_delay(seed):
    moves, other = noise(seed, 2, ROWS)
    close = walk(0.01 * moves)
    columns = {"smooth": centred(close, 5), "sentiment": 0.8 * np.roll(moves, -1) + 0.6 * other}
    assert fit(close, columns, delays={"smooth": 4, "sentiment": 1}).reads == list(columns)


@pytest.mark.parametrize("rows", [300, ROWS])
@pytest.mark.parametrize("target", ["log_return", "level"])
def test_a_noisy_copy_of_the_next_move_is_refused(rows, target):
    for seed in SEEDS:
        moves, other = noise(seed, 2, rows)
        columns = {"sentiment": 0.8 * np.roll(moves, -1) + 0.6 * other}
        with pytest.raises(StudyError, match="uses 'sentiment', which is look-ahead"):
            fit(walk(0.01 * moves), columns, delays={"sentiment": 0}, target=target)


def test_all_leaks_among_many_columns_are_named_and_the_remedy_works():
    moves, *others = noise(0, 231, ROWS)
    close = walk(0.01 * moves)
    columns = {f"c{number}": walk(0.007 * (moves + own)) for number, own in enumerate(others)}
    columns["c5"] = centred(close, 5)
    columns["c9"] = np.where(np.arange(ROWS) > 1600, np.roll(moves, -1) + 0.75 * others[9], np.nan)
    with pytest.raises(StudyError, match=r'add "!c5", "!c9" to the end of inputs\.i\.covariates'):
        fit(close, columns, delays={"*": 0})
    assert len(fit(close, columns, covariates=["*", "!c5", "!c9"]).reads) == 228


@pytest.mark.parametrize("seed", SEEDS)
def test_a_leak_in_the_difference_of_two_columns_is_refused(seed):
    moves, shared, other = noise(seed, 3, ROWS)
    columns = {"a": np.roll(moves, -1) + 3 * shared, "b": 3 * shared, "innocent": other}
    with pytest.raises(StudyError, match="uses 'a', 'b', which"):
        fit(walk(0.01 * moves), columns)


def test_a_leak_spread_thinly_over_many_columns_is_refused():
    moves, *others = noise(0, 201, ROWS)
    columns = {f"c{n}": 0.12 * np.roll(moves, -1) + own for n, own in enumerate(others)}
    with pytest.raises(StudyError, match="more, which is look-ahead"):
        fit(walk(0.01 * moves), columns)


def test_a_leak_in_one_of_many_series_is_found(prices):
    rows = prices(series=list("ABCDE"))
    rows["tip"] = rows["close"].shift(-1).where(rows["series"] == "D", rows["volume"])
    with pytest.raises(StudyError, match=r"uses 'tip', .* next move of D"):
        fit_input("i", InputSettings(columns=["open", "tip"]), rows)


@pytest.mark.parametrize("rows", [10, 40, 100, 300, ROWS])
def test_a_lawful_signal_passes(rows):
    for seed in SEEDS:
        lead, other = noise(seed, 2, rows)
        close = walk(0.004 * np.roll(lead, 1) + 0.009 * other)
        assert fit(close, {"lead": lead}, delays={"lead": 0}).reads == ["lead"]


@pytest.mark.parametrize("rows", [40, 120])
def test_many_columns_and_a_short_history_raise_no_false_alarm(rows):
    for seed in SEEDS:
        close, *others = walk(0.01 * noise(seed, rows, 231)).T
        prices = table(close, **{f"c{number}": own for number, own in enumerate(others)})
        assert len(fit_input("i", InputSettings(columns=["c*"]), prices).reads) == 230


def bars(path, early=False):
    """Bars of a `path` with a row of prices per day; `early` ones are stamped a day too soon."""
    close = path[:, 0 if early else -1]
    return table(close, open=path[:, 0], high=path.max(axis=1), low=path.min(axis=1), volume=1.0)


def intraday(seed, days=ROWS):
    return walk(0.002 * noise(seed, days * 24)).reshape(days, 24)


@pytest.mark.parametrize("seed", SEEDS)
def test_prices_that_their_own_past_predicts_pass_with_all_columns_and_features(seed):
    path = intraday(seed)
    spread = np.exp(0.008 * np.sign(noise(seed + 100, *path.shape)))
    reversal = walk(lfilter([1], [1, 0.4], 0.01 * noise(seed, ROWS)))
    averages = bars(path[:600]).assign(close=path[:600].mean(axis=1), last=path[:600, -1])
    for rows in (bars(path * spread), bars(reversal[:, None] * spread), averages):
        rows["variance"] = np.log(rows["high"] / rows["low"]) ** 2
        rows["log_return"] = np.log(rows["close"]).diff()
        fit_input("i", InputSettings(columns=["*"], features=list(FEATURES)), rows)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_quantity_may_be_predictable_but_not_given_away(seed):
    weather, other = noise(seed, 2, ROWS)
    use = 500 + 50 * (np.arange(ROWS) % 5 == 0) + 30 * np.roll(weather, 1) + 10 * other
    assert fit(use, {"weather": weather}, "quantity", target="difference").reads == ["weather"]
    for leak in (np.roll(use, -1), centred(use, 5)):
        with pytest.raises(StudyError, match="uses 'tip'"):
            fit(use, {"tip": leak}, "quantity", target="difference")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"columns": OHLV}, "'high', 'low'"),
        ({"columns": OHLV, "form": "level", "target": "level"}, "'high', 'low'"),
        ({"features": ["rsi", "range_volatility"]}, r"the feature range_volatility \(made from"),
    ],
)
def test_bars_that_cover_the_next_move_are_refused(settings, named):
    for seed in SEEDS:
        path = intraday(seed, 1000)
        proper, early = bars(path), bars(path, early=True)
        fit_input("i", InputSettings(**settings), proper)
        for rows in (early, early[:120], pd.concat([proper[:700], early[700:]])):
            with pytest.raises(StudyError, match=f"uses {named}.* cover the period after"):
                fit_input("i", InputSettings(**settings), rows)


def test_early_bars_pass_without_their_latest_high_and_low(monkeypatch):
    monkeypatch.setitem(FEATURES, "mine", lambda rows: (rows["high"] / rows["low"]).shift())
    settings = InputSettings(columns=[*OHLV, "!high", "!low"], features=["mine", "overnight_gap"])
    assert "mine" not in fit_input("i", settings, bars(intraday(0), early=True)).dropped


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: centred(rows["close"], 5),
        lambda rows: centred(rows["close"], 201) / rows["close"],
        lambda rows: rows["close"] / rows["close"].mean(),
        lambda rows: rows["close"].where(rows["date"].dt.day_of_week == 4).bfill(),
    ],
)
def test_a_feature_that_uses_later_rows_is_refused(prices, monkeypatch, function):
    monkeypatch.setitem(FEATURES, "mine", function)
    with pytest.raises(StudyError, match=r"remove mine from inputs\.i\.features"):
        fit_input("i", InputSettings(features=["rsi", "mine"]), prices())


def test_a_leak_that_passes_through_a_feature_is_named(monkeypatch):
    monkeypatch.setitem(FEATURES, "mine", lambda rows: rows["covariate:smooth"] / rows["close"])
    close = walk(0.01 * noise(0, ROWS))
    with pytest.raises(StudyError, match=r"the feature mine \(made from 'smooth'\)"):
        fit(close, {"smooth": centred(close, 5)}, covariates=[], features=["mine"])


def test_many_columns_that_share_todays_move_are_not_taken_for_a_later_market():
    def held_back(seed):
        moves, *others = noise(seed, 231, 500)
        columns = walk(0.007 * (moves + np.array(others)).T)
        return set_after_the_close(walk(0.01 * moves), columns, 230).any()

    assert sum(map(held_back, range(100))) <= 1


def test_a_faint_link_counts_for_one_column_and_not_among_many():
    today, own = np.linalg.qr(noise(0, 1000, 2))[0].T
    faint = today + 0.14 * np.roll(today, -1) + own
    others = {f"c{number}": walk(0.01 * own) for number, own in enumerate(noise(1, 100, 1000))}
    for columns, later in (({}, True), (others, False)):
        _, joined = join(table(walk(0.3 * today)), {"faint": walk(0.3 * faint), **columns})
        assert joined[0].closes_later == later


@pytest.mark.parametrize("seed", SEEDS)
def test_a_later_market_is_held_back_only_if_it_shares_hours_with_ours(seed):
    night, day, own = 0.007 * noise(seed, 3, ROWS)
    home, next_night = walk(night + day), np.roll(night, -1)
    for abroad, delay in ((day + next_night + 0.7 * own, 1), (next_night + own, 0)):
        _, (column,) = join(table(home), {"abroad": walk(abroad)})
        assert (column.delay_days, column.delay_from) == (delay, "default")
        assert fit(home, {"abroad": walk(abroad)}).reads == ["abroad"]
