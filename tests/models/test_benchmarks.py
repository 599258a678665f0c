import numpy as np
import pytest
from statsmodels.tsa.holtwinters import SimpleExpSmoothing

from nextclose.core.schedules import Benchmark, Schedule
from nextclose.datasets.history import History
from nextclose.datasets.seasons import find_season
from nextclose.fitting.benchmarking import benchmark_code, benchmark_forecasts
from nextclose.models.benchmarks import smoothed
from nextclose.questions.close import Question

QUANTITY = Question("quantity", horizon=2, season=7)


def history(values, training=600):
    dates = np.arange(len(values)).astype("datetime64[D]")
    return History("a", dates, np.where(np.arange(len(values)) < training, 0, 2), {"close": values})


def local_level(seed=0):
    random = np.random.default_rng(seed)
    return random.normal(0, 0.5, 800).cumsum() + random.normal(0, 1, 800)


def test_smoothing_finds_statsmodels_weight_and_forecasts():
    values = local_level()
    theirs = SimpleExpSmoothing(values[:600], initialization_method="estimated").fit()
    weights = smoothed.fit(QUANTITY, [history(values)])
    assert weights["weight"] == pytest.approx(theirs.params["smoothing_level"], abs=0.01)
    ours = smoothed.forecast(QUANTITY, weights, history(values))[599]
    np.testing.assert_allclose(ours, theirs.forecast(2), atol=0.02)


def test_a_rolling_benchmark_learns_from_its_window_alone():
    values = local_level()
    rolling = Benchmark(kind="mean", schedule=Schedule(refit_every=50, refit_window=100))
    own = history(values)
    made = benchmark_forecasts(QUANTITY, rolling, [own], own.dates[599::50])[:, 0]
    expected = [values[:600].mean(), values[500:600].mean(), values[550:650].mean()]
    np.testing.assert_allclose(made[[598, 648, 649]], expected)
    assert rolling.name == "mean_refit_50_window_100"


@pytest.mark.parametrize("kind", QUANTITY.benchmarks())
def test_no_benchmark_looks_ahead(kind):
    values = local_level()
    altered = np.append(values[:700], values[700:] + 50)
    benchmark = Benchmark(kind=kind)
    cuts = history(values).dates[599::30] if hasattr(benchmark_code(benchmark), "fit") else ()
    real, other = (
        benchmark_forecasts(QUANTITY, benchmark, [history(v)], cuts) for v in (values, altered)
    )
    np.testing.assert_array_equal(real[:700], other[:700])
    assert (real[-1] != other[-1]).all()


@pytest.mark.parametrize("period", [2, 7, 12, 52])
def test_a_season_is_found_on_top_of_a_wandering_level(period):
    pattern = np.random.default_rng(period).normal(0, 2, period)
    pattern = 2 * (pattern - pattern.mean()) / pattern.std()
    assert find_season([history(local_level() + np.resize(pattern, 800))]) == period


def test_no_season_is_found_where_there_is_none():
    noise = [np.random.default_rng(seed).normal(size=800) for seed in range(30)]
    plain = [*noise, *map(np.cumsum, noise), *map(local_level, range(30)), np.arange(800.0)]
    assert {find_season([history(values)]) for values in plain} == {None}
