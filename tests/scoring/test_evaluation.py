import json
import warnings

import numpy as np
import pandas as pd
import pytest
from arch.data import sp500

from benchmarks.verdicts import Scenario, simulate_returns
from nextclose.core.errors import StudyError
from nextclose.core.tables import write_csv
from nextclose.datasets.splits import Splits
from nextclose.fitting.table import by_origin
from nextclose.reporting.text.terminal import show
from nextclose.scoring.settings import EvaluateSettings
from tests.scoring.studies import evaluate, momentum, score, split, table, walk

PRICES = table(walk(200))
UNIVERSE = pd.concat(
    [
        table(walk(200), "whole"),
        table(walk(150, 1) * 1e4, "late", start=str(PRICES["date"][50].date())),
        table(walk(180, 2), "ends in test"),
        table(walk(140, 3), "ends in validation"),
        table(walk(60, 4), "ends in training"),
        table(walk(161, 5), "one test date"),
        table(np.full(200, 3.0), "constant"),
    ],
    ignore_index=True,
)


def test_persistence_on_the_sample():
    close = sp500.load()["Adj Close"]
    result = score(table(close).assign(date=close.index.as_unit("us")), sizes=(3521, 755))
    assert result.verdicts["test"] == {
        "first": "2015-12-31", "last": "2018-12-31", "dates": 755, "series": 1, "horizon": 1,
    }  # fmt: skip
    board = result.leaderboard()
    assert (board["persistence"]["rmse"], board["persistence"]["mae"]) == (20.0814, 13.107)
    assert board["m"].keys() == {"mae", "rmse", "rmse_ratio", "p_value", "verdict", "coverage"}
    assert result.verdicts["warnings"] == []


def test_columns():
    result = score(PRICES)
    assert ",".join(result.test_predictions) == (
        "series,origin_date,target_date,horizon,previous_close,observed_close,persistence,drift,m,"
        "persistence_lower,persistence_upper,drift_lower,drift_upper,m_lower,m_upper"
    )
    assert ",".join(result.next) == (
        "series,model,origin_date,target_date,horizon,last_close,forecast,lower,upper,verdict"
    )


@pytest.mark.parametrize("kind", ["price", "quantity"])
def test_scores_match_a_loop_over_origins(kind):
    close, names = PRICES["close"].to_numpy(), ["train"] * 120 + ["validation"] * 40 + ["test"] * 40
    models = {"short": momentum(PRICES, 0.2, 5), "long": momentum(PRICES, -0.1, 5, lookback=30)}
    result = evaluate(split(PRICES), models, EvaluateSettings(season=3), horizon=5, kind=kind)
    errors = {}
    for origin in range(29, 199):
        for step in range(1, min(5, 199 - origin) + 1):
            if names[origin + step] != names[origin + 1]:
                continue
            last, change = close[origin], close[origin] - close[origin - 1]
            forecasts = {
                "persistence": last,
                "drift": last * (close[119] / close[0]) ** (step / 119)
                if kind == "price"
                else last + (close[119] - close[0]) * step / 119,
                "seasonal_naive": close[origin + step - (3 if step <= 3 else 6)],
                "short": last + 0.2 * change,
                "long": last - 0.1 * change,
            }
            if kind == "quantity":
                forecasts["mean"] = close[:120].mean()
            for model, forecast in forecasts.items():
                key = names[origin + 1], model, step
                errors.setdefault(key, []).append(close[origin + step] - forecast)
    scores = result.scores.query("model != 'smoothed'")
    assert len(scores) == len(errors)
    for row in scores.itertuples():
        own = np.array(errors[row.split, row.model, row.horizon])
        mse = np.mean(own**2)
        ratio = np.sqrt(mse / np.mean(np.square(errors[row.split, "persistence", row.horizon])))
        assert (row.dates, row.mae, row.mse, row.rmse, row.rmse_ratio) == pytest.approx(
            (len(own), np.abs(own).mean(), mse, mse**0.5, ratio)
        )
    pooled = np.concatenate([errors["test", "long", step] for step in range(1, 6)])
    assert result.verdicts["models"]["long"]["rmse"] == pytest.approx(np.mean(pooled**2) ** 0.5)
    assert result.predictions["split"].value_counts().to_dict() == {
        "train": 90, "validation": 40, "test": 40,
    }  # fmt: skip
    worst = result.details["worst"].set_index("model").loc["long"]
    assert worst["error"] == pytest.approx(pooled[np.abs(pooled).argmax()])
    assert worst["observed_close"] == PRICES.set_index("date")["close"][worst["target_date"]]


def test_coverage_and_interval_score_are_those_of_the_written_bounds():
    result = score(PRICES, horizon=2)
    made = result.test_predictions
    inside = made["observed_close"].between(made["m_lower"], made["m_upper"])
    beyond = (
        made["observed_close"] - made["observed_close"].clip(made.m_lower, made.m_upper)
    ).abs()
    winkler = made["m_upper"] - made["m_lower"] + 20 * beyond
    rows = result.scores.query("split == 'test' and model == 'm'")
    np.testing.assert_allclose(rows["coverage"], inside.groupby(made["horizon"]).mean())
    np.testing.assert_allclose(rows["interval_score"], winkler.groupby(made["horizon"]).mean())
    assert result.verdicts["models"]["m"]["coverage"] == pytest.approx(inside.mean())


def test_a_universe_is_summarised_by_its_median_ratio():
    result = score(UNIVERSE)
    rows = result.scores.query("split == 'test' and model == 'm'")
    assert sorted(rows["dates"]) == [1, 20, 40, 40, 40]
    assert result.verdicts["models"]["m"]["rmse_ratio"] == pytest.approx(rows.rmse_ratio.median())
    assert result.leaderboard()["m"].keys() == {"rmse_ratio", "p_value", "verdict", "coverage"}
    origins = result.next.groupby("series")["origin_date"].max()
    assert origins.equals(UNIVERSE.groupby("series")["date"].max())


def test_seeds():
    made = momentum(PRICES, 0.1).assign(
        seed_1=momentum(PRICES, 0.0)["forecast"], seed_2=momentum(PRICES, 0.2)["forecast"]
    )
    result = evaluate(
        split(PRICES), {"m": made, "alone": momentum(PRICES, 0.2)}, EvaluateSettings()
    )
    expected = [1, result.verdicts["models"]["alone"]["rmse_ratio"]]
    assert result.details["seeds"]["rmse_ratio"].tolist() == pytest.approx(expected)
    assert "the 2 seeds of m" in result.verdicts["models"]["m"]["notes"]["seeds"]


@pytest.mark.parametrize("factor", [1e-8, 1e7])
def test_the_unit_of_price_changes_no_conclusion(factor):
    returns = simulate_returns(Scenario("", autocorrelation=0.2), np.random.default_rng(0))
    prices = table(100 * np.exp(returns.cumsum()))
    usual = score(prices).leaderboard()["m"]
    scaled = score(prices.assign(close=prices["close"] * factor)).leaderboard()["m"]
    expected = usual | {key: usual[key] * factor for key in ("mae", "rmse")}
    assert scaled.pop("verdict") == expected.pop("verdict")
    assert scaled == pytest.approx(expected, rel=1e-5, abs=0)


AWKWARD = {
    "constant": (table(np.full(800, 5.0)), {}),
    "zeros": (table(np.zeros(100)), {"kind": "quantity"}),
    "straight line": (table(np.arange(100.0) - 90), {"kind": "quantity"}),
    "steady growth": (table(1.01 ** np.arange(1000)), {}),
    "wakes up in the test": (table(np.append(np.full(170, 100.0), walk(30))), {}),
    "stops in the test": (table(np.append(walk(150), np.full(50, 100.0))), {}),
    "30 rows": (table(walk(30)), {"horizon": 3}),
    "one test date": (table(walk(30)), {"sizes": (25, 4)}),
    "horizon past the test": (table(walk(30)), {"horizon": 10}),
    "three training rows": (table(walk(30)), {"sizes": (3, 0)}),
    "crosses zero": (table(walk(200, drift=0) - 100), {"kind": "quantity"}),
    "tiny": (table(walk(200) * 1e-8), {"horizon": 2}),
    "huge": (table(walk(200) * 1e7), {"horizon": 2}),
    "universe": (UNIVERSE, {"horizon": 3, "settings": {"season": 5}}),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_series_get_finite_answers(case, tmp_path, capsys):
    prices, options = AWKWARD[case]
    with warnings.catch_warnings(action="error"):
        result = score(prices, {"m": 0.3, "twin": 0.3, "copy": 0.0}, **options)
        show(result, "USD")
    json.dumps([result.verdicts, result.leaderboard()], allow_nan=False)
    tables = {
        "scores": result.scores.query("split == 'test'"),
        "predictions": result.predictions,
        "test_predictions": result.test_predictions,
        "next": result.next,
        **result.details,
    }
    for name, found in tables.items():
        write_csv(tmp_path / f"{name}.csv", found)
        may_be_empty = ["break_even_bps", "deflated_sharpe", "hit_rate", "always_up"]
        numbers = found.drop(columns=may_be_empty, errors="ignore").select_dtypes("number")
        assert np.isfinite(numbers.to_numpy(float)).all(), name
    assert result.next.eval("lower <= forecast <= upper").all()
    assert result.verdicts["models"]["copy"]["verdict"] == "no_evidence"
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 100
    assert "nan" not in printed.lower().split()


def test_the_terminal_gives_the_whole_answer(capsys):
    result = score(PRICES, configurations=7)
    show(result, "[EUR]")
    printed = " ".join(capsys.readouterr().out.split())
    upcoming, worst = result.next.iloc[-1], result.details["worst"].iloc[-1]
    assert result.verdicts["models"]["m"]["sentence"] in printed
    assert "7 model configurations" in printed
    assert "in [EUR]" in printed
    assert f"m {worst.target_date.date()} {worst.observed_close:.3f}" in printed
    assert f"Next close after {upcoming.origin_date.date()}" in printed
    assert (
        f"m {upcoming.target_date.date()} "
        f"{upcoming.last_close:.3f} {upcoming.forecast:.3f} "
        f"{upcoming.lower:.3f} to {upcoming.upper:.3f} no evidence"
    ) in printed


def test_the_terminal_stays_short_for_many_series(capsys):
    show(score(pd.concat([table(walk(60, seed), f"[b]:x:{seed}") for seed in range(40)])))
    printed = capsys.readouterr().out
    assert len(printed.splitlines()) < 45
    assert "[b]:x:0" in printed


def test_forecasts_made_elsewhere_get_the_same_verdict():
    prices = table(walk(1000, autocorrelation=0.4))
    rows, inside = split(prices, 700, 100), score(prices, {"m": 0.4}, sizes=(700, 100))
    given = inside.test_predictions[["target_date", "m"]].rename(columns={"m": "forecast"})
    outside = evaluate(
        rows, {"m": by_origin("m", Splits(**rows).histories(), given[::-1])}, EvaluateSettings()
    )
    for key in ("verdict", "p_value", "rmse", "ratio_low"):
        assert outside.verdicts["models"]["m"][key] == inside.verdicts["models"]["m"][key]
    first = outside.test_predictions.iloc[0]
    assert first.m_upper - first.m == pytest.approx(first.persistence_upper - first.persistence)
    assert set(outside.scores.query("model == 'm'")["split"]) == {"test"}
    assert set(outside.next["model"]) == {"persistence", "drift"}


def test_a_model_with_gaps_narrows_the_dates_of_all():
    models = {
        "m": momentum(UNIVERSE, 0.1),
        "gaps": momentum(PRICES.assign(series="whole"), 0.2)[::2],
    }
    result = evaluate(split(UNIVERSE), models, EvaluateSettings())
    assert result.scores.query("split == 'test'")["dates"].tolist() == [20] * 4


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda t: t.assign(forecast=t.forecast.mask(t.index == 170)),
            "2015-08-28 is not a finite",
        ),
        (lambda t: pd.concat([t, t[-1:]]), "given twice"),
        (lambda t: t.assign(horizon=2), "horizon outside 1 to 1"),
        (lambda t: t.assign(origin_date=t.origin_date + pd.Timedelta(days=1)), "does not have"),
        (lambda t: t.assign(series="b"), "'b', which is not a series"),
        (lambda t: t[:100], "No test date"),
    ],
)
def test_faulty_forecasts_are_refused(spoil, message):
    with pytest.raises(StudyError, match=message):
        evaluate(split(PRICES), {"m": spoil(momentum(PRICES, 0.1))}, EvaluateSettings())


def test_other_refusals():
    with pytest.raises(StudyError, match=r"evaluate\.season is 170, but 'a' has 160 rows"):
        score(PRICES, settings={"season": 170})
    with pytest.raises(StudyError, match="drift clashes"):
        score(PRICES, {"drift": 0.1})
    saturday = pd.DataFrame({"target_date": ["2015-08-29"], "forecast": [1.0]})
    with pytest.raises(StudyError, match="2015-08-29"):
        by_origin("m", Splits(**split(PRICES)).histories(), saturday)
    with pytest.raises(StudyError, match="series column"):
        by_origin("m", Splits(**split(UNIVERSE)).histories(), saturday)


def test_models_that_differ_only_in_their_input_are_singled_out(prices):
    table = prices()
    naive = table[["series"]].assign(origin_date=table["date"], horizon=1, forecast=table["close"])
    rows = {"train": table[:300], "validation": table[:0], "test": table[300:]}
    forecasts = dict.fromkeys(["plain", "other", "fed"], naive)
    facts = {"other": {"settings": {"alpha": 1}}, "fed": {"input": {"features": ["rsi"]}}}
    result = evaluate(rows, forecasts, EvaluateSettings(), facts=facts)
    (sentence,) = result.verdicts["inputs_compared"]
    assert "fed does better or worse than plain" in sentence
