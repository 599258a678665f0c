"""Refits, three steps, a covariate, longer bars and an ensemble in one study, for each question.

The covariate tells how the next bar will move, but on training dates it says the opposite. So a
model wins only if it is refitted, and if merging and joining keep the covariate on the right date.
"""

import json

import numpy as np
import pandas as pd
import pytest

from nextclose.study import load_forecasts, load_prices

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

BARS, TRAINING = 260, 80
SHARED = {
    "input": "hinted",
    "lookbacks": [1],
    "pooled": True,
    "refit_every": 60,
    "refit_window": 80,
}
MODELS = {
    "ridge": SHARED | {"kind": "ridge", "alpha": 1.0},
    "trees": SHARED
    | {
        "kind": "trees",
        "rounds": 15,
        "patience": None,
        "learning_rate": 0.1,
        "leaves": 3,
        "feature_share": 1.0,
    },
    "ensemble": {"kind": "ensemble", "members": ["ridge", "trees"]},
}


def market(series, moments, step):
    """Prices at `moments`, which fill BARS longer bars evenly, and a hint on each bar's last day.

    `step(hint, noise)` gives a row's log return from the hint of the bar before.
    """
    random, rows = np.random.default_rng(0), len(moments) // BARS
    prices, hints = [], []
    for name in (f"S{number:02}" for number in range(series)):
        hint = random.normal(size=BARS)
        acting = np.roll(hint, 1) * np.where(np.arange(BARS) < TRAINING, -1, 1)
        returns = step(acting.repeat(rows), random.normal(size=len(moments)))
        close = 100 * np.exp(returns.cumsum())
        prices.append(pd.DataFrame({"ticker": name, "date": moments, "close": close}))
        days = moments[rows - 1 :: rows].normalize()
        hints.append(pd.DataFrame({"ticker": name, "date": days, "hint": hint}))
    return pd.concat(prices), pd.concat(hints)


def weeks(strength):
    days = pd.bdate_range("2015-01-05", periods=5 * BARS)
    return market(21, days, lambda hint, noise: 0.01 * (noise + strength * hint))


@pytest.fixture
def run(new_study, tmp_path):
    """Run a study with every feature, check what all questions share, and return the study."""

    def run_study(question, prices, hints, resample, **variables):
        hints.to_csv(tmp_path / "hints.csv", index=False)
        options = ("--resample", resample, "--covariate", tmp_path / "hints.csv")
        study = new_study(prices, *options, models=MODELS).set(
            {
                "question": question,
                "horizon": 3,
                "split": {"train_end": TRAINING / BARS, "validation_end": 2 * TRAINING / BARS},
                "inputs": {"hinted": {"covariates": ["hint"]}},
                "covariates.delays": {"hint": 0},
                "plot.dpi": 50,
            }
        )
        study.repro(NEXTCLOSE_WORKERS="1", **variables)

        rows = len(prices) // len(hints)
        assert np.allclose(load_prices(study.root)["close"], prices["close"][rows - 1 :: rows])

        tested = load_forecasts(study.root)
        assert set(tested["horizon"]) == {1, 2, 3}
        assert np.allclose(tested["ensemble"], (tested["ridge"] + tested["trees"]) / 2, atol=0)

        verdicts = json.loads((study / "metrics/verdicts.json").read_text(encoding="utf-8"))
        assert {verdicts["models"][name]["verdict"] for name in MODELS} == {"better"}
        return study

    return run_study


def test_the_close_of_many_series(run):
    study = run("close", *weeks(strength=0.15), "weekly")
    tested = load_forecasts(study.root)
    assert ((tested["target_date"] - tested["origin_date"]).dt.days == 7 * tested["horizon"]).all()
    inside = tested["observed_close"].between(tested["ensemble_lower"], tested["ensemble_upper"])
    assert inside.groupby(tested["horizon"]).mean().between(0.85, 0.95).all()

    # With so many series, training dates are not forecast, and the report must not speak of them.
    assert set(pd.read_csv(study / "metrics/scores.csv")["split"]) == {"validation", "test"}
    assert "Forecasts on training dates" not in (study / "report.html").read_text(encoding="utf-8")


def test_volatility_on_a_cluster(run, tmp_path):
    hours = pd.date_range("2021-01-04", periods=24 * BARS, freq="h")
    prices, hints = market(2, hours, lambda hint, noise: 0.003 * np.exp(0.1 * hint) * noise)
    local = "127.0.0.1:0"
    with distributed.LocalCluster(
        n_workers=1,
        scheduler_port=0,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=local,
        worker_dashboard_address=local,
        scheduler_kwargs={"dashboard": False},
        local_directory=tmp_path,
    ) as cluster:
        address = cluster.scheduler_address
        study = run("volatility", prices, hints, "daily", NEXTCLOSE_SCHEDULER=address)
        assert cluster.scheduler.n_tasks >= len(MODELS)

    assert set(pd.read_csv(study / "metrics/details/measures.csv")["measure"]) == {"realised"}
    ahead = pd.read_csv(study / "metrics/next.csv").query("model == 'ensemble'")
    assert (ahead["es"] > ahead["var"]).all()
    losses = ahead.pivot(index="series", columns="horizon", values="var")
    assert (losses[3] > losses[1]).all()


def test_a_ranking(run):
    study = run("ranking", *weeks(strength=0.075), "weekly")
    quantiles = pd.read_csv(study / "metrics/details/quantiles.csv")
    own = quantiles.query("model == 'ensemble' and horizon == 1").set_index("quantile")
    assert own["excess_return"][1] < 0 < own["excess_return"][5]
