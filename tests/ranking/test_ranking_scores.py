"""Rank ICs, quantiles, portfolios and verdicts, against slow and obvious re-computations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from benchmarks.in_memory import run_study
from benchmarks.ranking import EARLIER_DATES, line_up_factor, market
from nextclose.questions.close import Question as Close
from nextclose.reporting.text.described import describe
from nextclose.scoring.close.trading import trade
from nextclose.scoring.evaluation import evaluate
from nextclose.scoring.ranking.portfolios import gains_and_trades, overlapping
from nextclose.scoring.ranking.quantiles import quantiles_of
from nextclose.scoring.sharpe import deflate, deflated_sharpe


def rows_of(seed=0, stocks=30, dates=60, **planted):
    return market(np.random.default_rng(seed), stocks, EARLIER_DATES + 1 + dates, **planted)


def judged(rows, **options):
    return describe(evaluate(line_up_factor(rows, **options)))


@pytest.fixture(scope="module")
def ragged():
    """A market with gaps, and with a stock that halves on its last date."""
    rows = rows_of(signal=0.1)
    dates = np.unique(rows["date"])
    rows = rows[
        (np.arange(len(rows)) % 97 != 0)
        & ((rows["series"] != "S003") | (rows["date"] <= dates[-30]))
    ]
    rows.loc[rows.index[rows["series"] == "S003"][-1], "close"] /= 2
    return rows, judged(rows, horizon=3, cost_bps=10)


def table_of(rows, step):
    """Each test origin's scores and returns, worked out from the prices alone."""
    prices = rows.pivot(index="date", columns="series", values="close").ffill()
    returns = (prices.shift(-step) / prices - 1).iloc[EARLIER_DATES:].stack().rename("later")
    return rows.join(returns, on=["date", "series"]).dropna()


@pytest.mark.parametrize("step", [1, 3])
def test_the_ic_is_spearmans_over_all_that_had_a_price_at_the_origin(ragged, step):
    rows, result = ragged
    dates = table_of(rows, step).groupby("date")
    ours = result.details["ic"].query("horizon == @step")
    expected = [spearmanr(own["factor"], own["later"]).statistic for _, own in dates]
    np.testing.assert_allclose(ours["factor"], expected, atol=1e-12)
    assert list(ours["ranked"]) == list(dates.size())
    assert (ours["random"] == 0).all()
    score = result.scores.query("split == 'test' and model == 'factor' and horizon == @step")
    assert score["rank_ic"].item() == pytest.approx(np.mean(expected))
    assert score["ic_ir"].item() == pytest.approx(np.mean(expected) / np.std(expected, ddof=1))


def test_the_benchmarks_are_the_usual_factors(ragged):
    rows, result = ragged
    closes = rows.set_index(["series", "date"])["close"]
    week, month, year = (closes.groupby("series").shift(n) for n in (5, 21, 252))
    tested = result.test_predictions.set_index(["series", "origin_date"])
    for name, expected in (("momentum", month / year - 1), ("reversal", 1 - closes / week)):
        known = expected.reindex(tested.index).notna().to_numpy()
        assert known.mean() > 0.5
        np.testing.assert_allclose(tested[name][known], expected.reindex(tested.index)[known])


def test_the_close_question_deflates_its_sharpe_ratios_too(prices):
    scoring = run_study(Close(), prices(800))
    few, many = (trade(replace(scoring, configurations=n))["trading"] for n in (1, 50))
    ridge = few["model"] == "ridge"
    assert (many["deflated_sharpe"] < few["deflated_sharpe"])[ridge].all()
    assert few.loc[~ridge, "deflated_sharpe"].isna().all()


def test_a_stock_that_stops_keeps_its_last_return_and_is_counted(ragged):
    _, result = ragged
    own = result.test_predictions.query("series == 'S003' and horizon == 3")
    assert (own["observed_return"].iloc[-4:-1] < -0.4).all()
    assert own["observed_return"].iloc[-1] == 0
    assert "S003" in result.study.notes["stopped"]
    assert "S003" not in set(result.next["series"])
    expected = [row.origin_date + pd.offsets.BDay(row.horizon) for row in result.next.itertuples()]
    assert list(result.next["target_date"]) == expected
    assert not any("survivors" in caveat for caveat in result.study.caveats)


@pytest.mark.parametrize("step", [1, 3])
def test_quantile_returns_and_turnover(ragged, step):
    rows, result = ragged
    table = table_of(rows, step)
    table["quantile"] = table.groupby("date")["factor"].transform(pd.qcut, 5, labels=False) + 1
    table["excess"] = table["later"] - table.groupby("date")["later"].transform("mean")
    for ours in (
        result.details["quantiles"].query("model == 'factor' and horizon == @step").itertuples()
    ):
        dates = table[table["quantile"] == ours.quantile].groupby("date")
        assert ours.mean_return == pytest.approx(dates["later"].mean().mean())
        assert ours.excess_return == pytest.approx(dates["excess"].mean().mean())
        names = [set(own["series"]) for _, own in dates]
        new = [len(now - then) / len(now) for then, now in zip(names, names[step:], strict=False)]
        assert ours.turnover == pytest.approx(np.mean(new))


def test_equal_scores_stay_in_one_quantile():
    scores = np.array([[1.0, 1, 1, 1, 1, np.nan], [0, 5, 5, 5, 9, 7]])
    assert quantiles_of(scores, 3).tolist() == [[2, 2, 2, 2, 2, 0], [1, 2, 2, 2, 3, 3]]


@pytest.mark.parametrize(("traded_at", "wait"), [("origin close", 0), ("next close", 1)])
def test_the_long_short_portfolio_equals_an_account_kept_in_shares(ragged, traded_at, wait):
    rows, result = ragged
    table = table_of(rows, 3)
    table["quantile"] = table.groupby("date")["factor"].transform(pd.qcut, 5, labels=False)
    prices = rows.pivot(index="date", columns="series", values="close").bfill().ffill()
    choices, cash, shares, values = [], 1.0, pd.Series(0.0, prices.columns), []
    for number, (_, own) in enumerate(table.groupby("date")):
        top, bottom = (own.set_index("series")["quantile"] == q for q in (4, 0))
        choices.append(
            (top / top.sum() - bottom / bottom.sum()).reindex(shares.index, fill_value=0)
        )
        now, later = (prices.iloc[EARLIER_DATES + number + wait + n] for n in (0, 1))
        capital = cash + shares @ now
        orders = sum(choices[-3:]) / 3 * capital / now - shares
        cash -= orders @ now + 0.001 * orders.abs() @ now
        shares += orders
        values.append(cash + shares @ later)
    values[-1] -= 0.001 * shares.abs() @ later
    chosen = "model == 'factor' and portfolio == 'long-short' and traded_at == @traded_at"
    np.testing.assert_allclose(result.details["equity"].query(chosen)["value"], values, rtol=5e-5)


def test_costs_are_paid_on_what_is_traded():
    held = overlapping(np.array([[1.0, 0], [1, 0], [0, 1]]), 2)
    assert held.tolist() == [[0.5, 0], [1, 0], [0.5, 0.5]]
    gains, trades = gains_and_trades(held, np.array([[0.2, 0], [0, 0], [0, 0]]))
    np.testing.assert_allclose(gains, [0.1, 0, 0])
    np.testing.assert_allclose(trades, [0.5, 1 - 0.6 / 1.1, 1 + 1])


def test_at_the_break_even_cost_the_lead_is_gone():
    rows = rows_of(signal=0.15)
    chosen = "model == 'factor' and portfolio == 'long-short' and traded_at == 'next close'"
    even = judged(rows).details["trading"].query(chosen)["break_even_bps"].item()
    assert even > 0
    sharpe = judged(rows, cost_bps=even).details["trading"].query(chosen)["sharpe"].item()
    assert sharpe == pytest.approx(0, abs=1e-9)


def test_the_deflated_sharpe_ratio_is_that_of_the_papers_example():
    assert deflated_sharpe(2.5, 100, 1250, 0.5, -3, 10, 250) == pytest.approx(0.9004, abs=5e-5)


def test_the_best_of_many_trials_without_skill_is_deflated_to_even_odds():
    returns = np.random.default_rng(0).normal(0, 0.01, (40, 100, 500))
    best = [deflate(trials, 100).max() for trials in returns]
    assert np.median(best) == pytest.approx(0.5, abs=0.1)
    assert np.isnan(deflate(np.zeros((1, 50)), 3)).all()


def test_more_trials_in_the_ledger_cost_confidence():
    rows = rows_of(signal=0.1)
    few, many = judged(rows), judged(rows, tried=20)
    p_values = [own.leaderboard()["factor"]["ic_p_value"] for own in (few, many)]
    assert p_values[1] == pytest.approx(20 * p_values[0], rel=1e-4)
    deflated = [own.details["trading"]["deflated_sharpe"].dropna() for own in (few, many)]
    assert len(deflated[0]) == 4
    assert (deflated[1] < deflated[0]).all()


@pytest.mark.parametrize(
    ("signal", "verdict", "words"),
    [
        (0.0, "no_evidence", "showed no skill"),
        (0.12, "better", "beat every benchmark"),
        (-0.12, "worse", "worse than a random order"),
        (0.6, "suspect", "no real forecast"),
    ],
)
def test_verdicts(signal, verdict, words):
    own = judged(rows_of(1, dates=200, signal=signal)).study.models["factor"]
    assert own.verdict == verdict
    assert words in own.sentence
    assert own.figure("ic_low") < own.figure("rank_ic") < own.figure("ic_high")


def test_a_copy_of_a_free_factor_has_skill_but_is_not_better():
    rows = rows_of(dates=200, bounce=0.1)
    rows["factor"] = -rows.groupby("series")["close"].pct_change(5).fillna(0.0)
    study = judged(rows).study
    assert study.models["factor"].figure("ic_p_value") < 0.001
    assert study.models["factor"].verdict == "no_evidence"
    assert "no more than a free factor" in study.headline
    assert "for reversal" in study.models["factor"].sentence


def test_the_wait_takes_away_a_signal_that_lasts_one_date():
    rows = rows_of(dates=200)
    rows["factor"] = rows.groupby("series")["close"].pct_change().shift(-1).fillna(0.0)
    own = judged(rows).study.models["factor"]
    assert own.figure("rank_ic") > 0.95
    assert abs(own.figure("rank_ic_after_wait")) < 0.05


def test_survivors_and_a_factor_with_holes_are_pointed_out():
    rows = rows_of()
    rows = rows[rows.groupby("series")["date"].transform("max") == rows["date"].max()]
    rows.loc[rows["series"] == rows["series"].iloc[0], "factor"] = np.nan
    survivors, holes = judged(rows).study.caveats
    assert "survivors" in survivors
    assert "leave out" in holes


def test_the_latest_ranking_puts_the_highest_score_first(ragged):
    rows, result = ragged
    last = rows[rows["date"] == rows["date"].max()].sort_values("factor", ascending=False)
    ours = result.next.query("model == 'factor' and horizon == 3")
    assert list(ours["series"]) == list(last["series"])
    assert list(ours["rank"]) == list(range(1, len(last) + 1))
    assert (ours["quantile"].iloc[0], ours["quantile"].iloc[-1]) == (5, 1)
