import itertools
import math
import statistics

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.diagnostic import pesaran_timmermann
from statsmodels.tsa.stattools import acf

from nextclose.scoring.close.diagnostics import autocorrelation, direction_p
from nextclose.scoring.close.trading import HOLD, backtest
from tests.scoring.studies import score, table, walk

PRICES = table(walk(1500, autocorrelation=0.1).round(1))


def test_direction_matches_its_formula():
    result = score(PRICES, {"m": 0.25})
    made = result.test_predictions
    actual, predicted = made.observed_close - made.previous_close, made.m - made.previous_close
    moved = actual != 0
    up, called_up, n = actual[moved] > 0, predicted[moved] > 0, moved.sum()
    x, y = up.mean(), called_up.mean()
    chance = x * y + (1 - x) * (1 - y)
    variance = (
        chance * (1 - chance) - (2 * x - 1) ** 2 * y * (1 - y) - (2 * y - 1) ** 2 * x * (1 - x)
    )
    row = result.details["direction"].set_index("model").loc["m"]
    assert row.moves == n < len(made)
    assert row.hit_rate == (actual * predicted > 0).sum() / n
    assert row.always_up == x
    assert row.p_value == pytest.approx(
        stats.norm.sf(((up == called_up).mean() - chance) / math.sqrt(variance / n))
    )
    assert row.echo == pytest.approx(1 - math.hypot(*predicted) / math.hypot(*actual))
    assert row.change_correlation == pytest.approx(actual.corr(predicted))


def test_direction_agrees_with_statsmodels():
    actual, noise = np.random.default_rng(0).normal(0.2, 1, (2, 300))
    theirs = pesaran_timmermann(actual, noise + actual / 8, alternative="larger").pvalue
    assert direction_p(actual, noise + actual / 8) == pytest.approx(theirs, rel=1e-9)


def test_always_calling_up_shows_no_skill_at_direction():
    row = score(PRICES).details["direction"].set_index("model").loc["drift"]
    assert (row.hit_rate, row.p_value) == (row.always_up, 1)


def test_periods_and_cumulative_gain():
    result = score(PRICES)
    made = result.test_predictions
    own, persistence = ((made.observed_close - made[name]) ** 2 for name in ("m", "persistence"))
    periods = result.details["periods"].query("model == 'm'").set_index("period")
    for year, squares in own.groupby(made.target_date.dt.year):
        assert periods["rmse"][str(year)] == pytest.approx(squares.mean() ** 0.5)
    assert periods["dates"][["calm", "volatile"]].tolist() == [150, 150]
    np.testing.assert_allclose(
        result.details["cumulative_gain"]["m"], (persistence - own).cumsum() / persistence.sum()
    )


def test_volatile_periods_have_the_larger_errors():
    sizes = np.tile(np.repeat([0.002, 0.02], 100), 5)
    prices = table(100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, sizes))))
    errors = score(prices).details["periods"].query("model == 'm'").set_index("period")["mae"]
    assert errors["volatile"] > 2 * errors["calm"]


def test_averaged_prices_have_the_published_autocorrelation_and_a_warning():
    averages = walk(21 * 3000, drift=0).reshape(-1, 21).mean(axis=1)
    returns = np.diff(np.log(averages))
    correlation, _ = autocorrelation(returns)
    assert correlation == pytest.approx(acf(returns, nlags=1)[1])
    assert correlation == pytest.approx(0.25, abs=0.04)  # Working (1960)
    (warning,) = score(table(averages[:900])).verdicts["warnings"]
    assert "averaged or stale" in warning
    assert not score(table(averages[:900]), kind="quantity").verdicts["warnings"]


def test_stale_prices_get_a_warning():
    warnings = score(table(walk(200).repeat(2))).verdicts["warnings"]
    assert warnings == ["The price of the series is unchanged on 50% of dates, so it may be stale."]


def test_inputs_out_of_range_and_explanations():
    facts = {
        "outside_range": {"volume": 0.01, "level": 0.8},
        "importance": {"x": 0.2, "y": 0.8},
        "attention": [0.1, 0.3, 0.6],
    }
    result = score(table(walk()), facts={"m": facts})
    assert result.verdicts["warnings"] == [
        "m had to extrapolate: the input level was outside the training range on 80% of test rows."
    ]
    assert result.details["importance"]["feature"].tolist() == ["y", "x"]
    assert result.details["attention"].set_index("lag")["attention"][0] == 0.6


@pytest.mark.parametrize("traded_at", ["next open", "next close"])
def test_trading_matches_an_account_kept_day_by_day(traded_at):
    close = walk(500, autocorrelation=0.7)
    opens = {"open": close * np.random.default_rng(1).uniform(0.995, 1.005, 500)}
    prices = table(close, **(opens if traded_at == "next open" else {}))
    price = prices["open" if traded_at == "next open" else "close"]

    def account(wants, cost):
        values, holding, trades = [1.0], False, 0
        for origin in range(399, 498):
            value = values[-1]
            if wants(origin) != holding:
                holding, value, trades = not holding, value * (1 - cost), trades + 1
            if holding:
                value *= price[origin + 2] / price[origin + 1]
            if holding and origin == 497:
                value, trades = value * (1 - cost), trades + 1
            values.append(value)
        return values, trades

    rules = {HOLD: lambda origin: True, "m": lambda origin: close[origin] > close[origin - 1]}
    details = score(prices, settings={"cost_bps": 10.0}).details
    rows = details["trading"].query("traded_at != 'origin close'").set_index("model")
    years = (prices["date"][499] - prices["date"][400]).days / 365.25
    for name, wants in rules.items():
        (values, trades), row = account(wants, 0.001), rows.loc[name]
        daily = [after / before - 1 for before, after in itertools.pairwise(values)]
        sharpe = statistics.mean(daily) / statistics.pstdev(daily) * math.sqrt(99 / years)
        drawdown = max(1 - value / max(values[: day + 1]) for day, value in enumerate(values))
        assert row.traded_at == traded_at
        assert (row.total_return, row.sharpe, row.max_drawdown, row.trades, row.turnover) == (
            pytest.approx((values[-1] - 1, sharpe, drawdown, trades, trades / years))
        )
        np.testing.assert_allclose(details["equity"][name], values[1:])
    tie = rows["break_even_bps"]["m"] / 1e4
    assert tie > 0
    assert account(rules["m"], tie)[0][-1] == pytest.approx(account(rules[HOLD], tie)[0][-1])


def test_break_even_is_zero_for_a_loser_and_empty_for_a_lead_no_cost_erases():
    held = np.array([[1, 1, 1], [0, 1, 0], [1, 0, 0]], bool)
    figures, _ = backtest(held, np.array([0.1, -0.1, 0.05]), 5.0, 1.0)
    np.testing.assert_equal(figures["break_even_bps"], [np.nan, 0, np.nan])


def test_the_best_case_is_filled_at_the_origins_close():
    close = walk(500, autocorrelation=0.7)
    details = score(table(close), settings={"cost_bps": 0.0}).details
    rose = close[399:499] > close[398:498]
    expected = np.cumprod(np.where(rose, close[400:] / close[399:499], 1))
    np.testing.assert_allclose(details["best_case_equity"]["m"], expected)
    row = details["trading"].query("model == 'm' and traded_at == 'origin close'")
    assert row["total_return"].item() == pytest.approx(expected[-1] - 1)


@pytest.mark.parametrize(("level", "decimals", "factor"), [(1, 9, 1), (0.01, 2, 1), (1, 2, 0.937)])
def test_an_open_that_copies_the_last_close_cannot_be_traded(level, decimals, factor):
    close = pd.Series(walk(300) * level)
    prices = table(close * factor, open=close.shift().round(decimals) * factor)
    assert set(score(prices).details["trading"]["traded_at"]) == {"next close", "origin close"}


def test_quantities_are_not_traded():
    result = score(PRICES, kind="quantity")
    assert result.details["trading"].empty
    assert "trading" not in result.verdicts["models"]["m"]["notes"]
