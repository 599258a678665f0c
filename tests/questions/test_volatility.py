"""The measure, the benchmarks and the models of the volatility question."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from arch import arch_model
from sklearn.linear_model import GammaRegressor

from benchmarks.in_memory import run_study
from benchmarks.volatility import PROCESSES, har_in_levels, is_false_win, simulate
from nextclose.core.errors import StudyError
from nextclose.core.schedules import Benchmark
from nextclose.datasets.splits import split_rows
from nextclose.fitting.benchmarking import benchmark_forecasts
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings
from nextclose.models import ridge
from nextclose.preparing.windowing import make_rows
from nextclose.project.presets import read_preset
from nextclose.questions.contract import Lineup
from nextclose.questions.measures import fit_measure
from nextclose.questions.volatility import Question
from nextclose.scoring.evaluation import evaluate
from nextclose.scoring.verdicts import judge_study

GAP, DAY = 0.005, 0.01
RECIPE = dict(read_preset("volatility")["inputs"]["variances"])


def bars(rows=1000, seed=0):
    """Bars of a random walk whose variance is GAP**2 overnight and DAY**2 in trading hours."""
    random = np.random.default_rng(seed)
    moves = np.c_[random.normal(0, GAP, rows), random.normal(0, DAY / 20, (rows, 400))]
    path = 100 * np.exp(moves.cumsum().reshape(moves.shape))
    prices = {"close": path[:, -1], "open": path[:, 0], "high": path.max(1), "low": path.min(1)}
    return pd.DataFrame(
        {"series": "A", "date": pd.bdate_range("2010-01-01", periods=rows), **prices}
    )


def splits_of(table, kind="price"):
    ends = (table["date"].iloc[int(share * len(table))] for share in (0.7, 0.85))
    return Question(kind).with_columns(split_rows(table, *ends))


def history_of(table, kind="price"):
    return splits_of(table, kind).histories()[0]


@pytest.mark.parametrize(
    "without, name",
    [([], "gap_and_range"), (["open"], "range"), (["high", "low"], "squared_return")],
)
def test_the_measure_is_the_best_that_the_columns_allow(without, name):
    history = history_of(bars().drop(columns=without))
    assert fit_measure(history, "price").name == name
    # A range is somewhat low, since it misses the extremes between trades and overnight.
    assert history.columns["variance"].mean() == pytest.approx(GAP**2 + DAY**2, rel=0.25)


def test_a_whole_bar_is_measured_by_its_gap_and_garman_klass():
    table = bars(200)
    o, h, low, c = (np.log(table[name]) for name in ("open", "high", "low", "close"))
    wanted = (o - c.shift()) ** 2 + (h - low) ** 2 / 2 - (2 * np.log(2) - 1) * (c - o) ** 2
    np.testing.assert_allclose(history_of(table).columns["variance"][1:], wanted[1:])


def test_realised_variance_is_preferred():
    table = bars(200).assign(realised_variance=np.linspace(1e-4, 2e-4, 200))
    np.testing.assert_array_equal(history_of(table).columns["variance"], table["realised_variance"])


@pytest.mark.parametrize("fault", ["previous close", "own close", "no range"])
def test_faulty_bars_leave_the_level_of_the_measure_as_it_was(fault):
    table = bars(3000)
    whole, late = history_of(table).columns["variance"], table.index >= 2000
    if fault == "no range":
        table.loc[late, ["open", "high", "low"]] = table.loc[late, ["close"] * 3].to_numpy()
    else:
        table.loc[late, "open"] = table["close"].shift(int(fault == "previous close"))
    found = history_of(table).columns["variance"]
    assert found[late].mean() == pytest.approx(whole[late].mean(), rel=0.08)


def test_bars_that_cover_the_next_day_are_not_used():
    table = bars()
    table[["open", "high", "low"]] = table[["open", "high", "low"]].shift(-1)
    assert fit_measure(history_of(table), "price").name == "squared_return"


def test_zeros_get_a_floor_that_later_rows_cannot_move():
    table = bars()[["series", "date", "close"]].round({"close": 0})
    before = history_of(table).columns["variance"]
    assert (table["close"].diff() == 0).sum() > 100
    assert before.min() > 0
    table.loc[701:, "close"] = 100 + 50 * (table.index[701:] % 2)
    np.testing.assert_array_equal(history_of(table).columns["variance"][:701], before[:701])


def test_data_without_a_variance_is_refused():
    with pytest.raises(StudyError, match="kind to price"):
        Question("quantity")
    with pytest.raises(StudyError, match="A does not move on training rows"):
        splits_of(bars(100)[["series", "date"]].assign(close=5.0))
    with pytest.raises(StudyError, match="is -1 on 2010-01-01"):
        splits_of(bars(100).assign(close=-1.0), "variance")
    with pytest.raises(StudyError, match="15 rows to learn from"):
        benchmark_forecasts(Question(), Benchmark(kind="har"), [history_of(bars(20))])
    with pytest.raises(StudyError, match="Set question: volatility"):
        fit_input("i", InputSettings(target="log_variance"), bars(100))


def test_a_forecast_that_is_not_positive_is_refused():
    cases = Question().cases([history_of(bars(100))])
    with pytest.raises(StudyError, match="mine: the forecast of 'A' from 2010-01-01 is 0"):
        Question().losses(Lineup(cases, pd.DataFrame({"mine": 0.0}, cases.index)))


def test_har_is_least_squares_on_logs_with_its_bias_corrected():
    history = history_of(simulate("har", 800, 0), "variance")
    variance, origins = pd.Series(history.close), slice(21, history.training.stop - 3)
    means = pd.concat([variance.rolling(n).mean() for n in (1, 5, 22)], axis=1)
    design = sm.add_constant(np.log(means.to_numpy()))
    fit = sm.OLS(np.log(variance.rolling(3).mean().shift(-3))[origins], design[origins]).fit()
    found = benchmark_forecasts(Question("variance", 3), Benchmark(kind="har"), [history])
    wanted = np.exp(design @ fit.params) * np.exp(fit.resid).mean()
    np.testing.assert_allclose(found[21:, 2], wanted[21:])
    in_levels = sm.OLS(variance.shift(-1), sm.add_constant(means), missing="drop").fit()
    np.testing.assert_allclose(har_in_levels(history.close), in_levels.params)


def test_garch_is_the_forecast_of_arch_rescaled_to_the_measure():
    question, history = Question("price", 5), history_of(simulate("garch", 1500, 1))
    returns, trained = 100 * np.diff(np.log(history.close)), history.training.stop
    model = arch_model(returns, mean="Zero", p=1, o=1, q=1, dist="t")
    path = model.fit(last_obs=trained - 1, disp="off").forecast(horizon=5, start=trained).variance
    found = benchmark_forecasts(question, Benchmark(kind="garch"), [history])
    factors = found[trained + 1 :] / (path.to_numpy().cumsum(axis=1) / np.arange(1, 6))
    np.testing.assert_allclose(factors / factors[0], 1, rtol=1e-3)
    ratios = (question.outcomes(history) / found)[21 : trained - 5]
    np.testing.assert_allclose(ratios.mean(axis=0), 1)


@pytest.mark.parametrize("kind", Question().benchmarks())
@pytest.mark.parametrize("process", ["har", "garch"])
def test_no_benchmark_uses_a_later_row(process, kind):
    table, question = simulate(process, 400, 0), Question(PROCESSES[process], 2)
    altered = table.assign(close=table["close"] * np.where(table.index > 300, 0.7, 1))
    before, after = (
        benchmark_forecasts(question, Benchmark(kind=kind), [history_of(own, question.kind)])
        for own in (table, altered)
    )
    np.testing.assert_array_equal(before[:301], after[:301])
    assert before.min() > 0
    assert (before[301] != after[301]).all()


def test_ridge_is_a_penalised_gamma_regression():
    splits = splits_of(simulate("garch", 600, 0))
    settings = InputSettings(target="log_variance", features=["signed_moves"])
    rows = make_rows(Question("price", 2), fit_input("i", settings, splits.train), splits)
    train = rows.windows(2, rows.origins(2, 0))
    own = ridge.Settings(kind="ridge", input="i", lookbacks=[2], alpha=30)
    found = np.exp(ridge.predict(own, ridge.fit(own, train, None, 0).weights, train))
    x, y = train.values().reshape(len(train), -1).astype(float), np.exp(train.targets[:, 1])
    peer = GammaRegressor(alpha=30 / len(train), solver="newton-cholesky", tol=1e-9).fit(x, y)
    np.testing.assert_allclose(found[:, 1], peer.predict(x), rtol=0.01)


def test_an_untrained_model_is_har_and_is_refitted_as_har_is():
    idle = {"kind": "ridge", "lookbacks": [1], "alpha": 1e15}
    models = {"fixed": idle, "renewed": idle | {"refit_every": 40}}
    found = run_study(Question("price", 2), bars(500), models).tested.values
    np.testing.assert_allclose(found["fixed"], found["har"], rtol=0.02)
    np.testing.assert_allclose(found["renewed"], found["har_refit_40"], rtol=0.02)
    assert {"ewma_refit_40", "garch_refit_40"} <= set(found)


def test_the_preset_finds_news_that_comes_every_quarter():
    table = bars(2500).assign(volume=1e6)
    news = table.index % 65 == 30
    jumps = np.exp(np.cumsum(news * np.random.default_rng(1).normal(0, 0.02, len(table))))
    table[["open", "high", "low", "close"]] *= jumps[:, None]
    table.loc[news, "volume"] *= 3
    models = {"ridge": {"kind": "ridge", "lookbacks": [1]}}
    blind = RECIPE | {"features": [f for f in RECIPE["features"] if f != "variance_seasons"]}
    found, missed = (
        judge_study(run_study(Question(), table, models, recipe)).whole.loc["ridge", "ratio"]
        for recipe in (RECIPE, blind)
    )
    assert found < 0.95 * missed
    assert found < 0.95


def test_days_missing_from_a_file_of_variances_do_not_lower_its_yearly_volatility():
    table = bars()[["series", "date"]]
    table["close"] = np.random.default_rng(0).lognormal(-9, 0.5, len(table))
    models = {"ridge": {"kind": "ridge", "lookbacks": [1]}}
    patchy = table.sample(frac=0.8, random_state=0).sort_index(ignore_index=True)
    ahead = evaluate(
        run_study(Question("variance"), patchy, models, {"target": "log_variance"})
    ).next
    np.testing.assert_allclose(ahead["volatility"], np.sqrt(252 * ahead["forecast"]))


def test_a_covariate_that_holds_the_next_variance_is_suspect():
    table = bars()
    leak = table[["date"]].assign(leak=np.log(history_of(table).columns["variance"]))
    leak["leak"] = leak["leak"].shift(-1)
    recipe = {"target": "log_variance", "covariates": ["leak"]}
    models = {"ridge": {"kind": "ridge", "lookbacks": [1]}}
    judged = judge_study(run_study(Question(), table, models, recipe, leak, {"leak": 0}))
    assert judged.whole.loc["ridge", "verdict"] == "suspect"


@pytest.mark.slow
@pytest.mark.parametrize("process", PROCESSES)
def test_a_true_benchmark_is_seldom_beaten(process):
    assert sum(is_false_win(process, seed) for seed in range(60)) <= 3
