"""Value at risk, expected shortfall and their back-tests."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.in_memory import run_study
from benchmarks.volatility import simulate
from nextclose.questions.volatility import Question
from nextclose.reporting.text.described import describe
from nextclose.reporting.text.terminal import show
from nextclose.scoring.evaluation import evaluate
from nextclose.scoring.volatility.risk import LEVELS, back_test, joint_score, value_at_risk

RIDGE = {"ridge": {"kind": "ridge", "lookbacks": [2]}}


@pytest.mark.parametrize("step", [1, 4])
def test_each_origin_uses_the_latest_returns_that_are_complete(step):
    draws = np.random.default_rng(0).standard_t(4, 700)
    found = value_at_risk(np.full(700, 0.01), draws, 150, step, pool_size=399)
    for origin in (150, 398, 399, 403, 699):
        pool = draws[: origin - step + 1][-399:]
        wanted = np.quantile(pool, 1 - np.array(LEVELS), method="weibull")
        np.testing.assert_allclose(found[origin - 150, 0], -0.01 * wanted)
    assert found[-1, 1, 1] == pytest.approx(-0.01 * np.sort(pool)[:4].mean())


def test_skewed_returns_are_breached_at_the_stated_rates():
    random = np.random.default_rng(0)
    deviations, draws = random.uniform(0.005, 0.02, 20_000), 1 - random.exponential(1, 20_000)
    var, es = value_at_risk(deviations, draws, 1000, 1).transpose(1, 2, 0)
    returns = (deviations * draws)[1000:]
    for level, own_var, own_es in zip(LEVELS, var, es, strict=True):
        assert np.mean(-returns > own_var) == pytest.approx(1 - level, rel=0.1)
        assert np.mean(own_es / deviations[1000:]) == pytest.approx(-np.log(1 - level), rel=0.05)


def test_a_short_history_gets_at_least_the_normal_tail():
    var, es = value_at_risk(np.full(10, 0.01), np.zeros(10), 9, 1)[0]
    np.testing.assert_allclose(var, 0.01 * stats.norm.ppf(LEVELS))
    assert (es > var).all()


def test_the_true_pair_has_the_lowest_joint_score():
    returns = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    var = stats.norm.ppf(0.95)
    es = stats.norm.pdf(var) / 0.05
    changes = [(1, 1), (0.9, 1), (1.1, 1), (1, 0.9), (1, 1.1)]
    assert np.argmin([joint_score(returns, var * a, es * b, 0.95).mean() for a, b in changes]) == 0


def test_the_back_tests_tell_too_many_breaches_from_clustered_ones():
    def tested(days):
        returns = np.where(np.isin(np.arange(1000), days), -2.0, 0.0)
        found = back_test(returns, np.ones(1000), np.full(1000, 2.0), 0.99)
        return found["kupiec_p"] < 0.01, found["christoffersen_p"] < 0.01

    assert tested(np.arange(0, 1000, 100)) == (False, False)
    assert tested(np.arange(0, 1000, 33)) == (True, False)
    assert tested(np.arange(500, 510)) == (False, True)


def test_a_study_gives_its_risk_from_earlier_rows_alone(capsys):
    table = simulate("garch", 800, 0)
    altered = table.assign(close=table["close"] * np.where(table.index > 750, 0.7, 1))
    result, other = (evaluate(run_study(Question("price", 3), t, RIDGE)) for t in (table, altered))
    lines = [
        own.details["value_at_risk"].set_index("origin_date")["ridge"] for own in (result, other)
    ]
    assert (lines[0] == lines[1])[: table["date"][750]].all()
    assert lines[1][table["date"][751]] > lines[0][table["date"][751]]

    ahead = result.next.set_index(["model", "horizon"]).loc["ridge"]
    np.testing.assert_allclose(ahead["volatility"] ** 2 / ahead["forecast"], 261, rtol=0.01)
    np.testing.assert_allclose(ahead["var_price"], ahead["var"] * table["close"].iloc[-1])
    assert ((ahead["var_95"] < ahead["var"]) & (ahead["var"] < ahead["es"])).all()
    assert ahead["var"][3] > ahead["var"][1]
    show(describe(result))
    printed = " ".join(capsys.readouterr().out.split())
    assert f"{ahead['var'][1]:.2%}" in printed
    assert "measured as its squared return" in printed


def test_a_file_of_variances_gets_a_volatility_but_no_value_at_risk(capsys):
    result = evaluate(run_study(Question("variance"), simulate("har", 400, 0), RIDGE))
    assert result.next["volatility"].gt(0).all()
    assert result.next["var"].isna().all()
    show(describe(result))
    assert "there is no value at risk" in " ".join(capsys.readouterr().out.split())
