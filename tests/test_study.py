import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nextclose.core.errors import StudyError
from nextclose.core.tables import read_csv
from nextclose.study import forecast, load_forecasts, load_prices, load_scores, score


@pytest.fixture(scope="module")
def root(finished):
    return finished.root


@pytest.fixture
def checked(monkeypatch):
    """Skips DVC's second of start-up, in tests that are not about staleness."""
    monkeypatch.setattr("nextclose.study.stale_stages", lambda *_, **__: [])


def ridge_as_outsider(root):
    return load_forecasts(root)[["target_date", "ridge"]].rename(columns={"ridge": "forecast"})


def test_results_load_as_tables_that_agree(root, prices):
    np.testing.assert_allclose(load_prices(root)["close"], prices()["close"], rtol=1e-15)
    tested = load_forecasts(str(root))
    assert list(tested["target_date"]) == list(prices()["date"][340:])
    rmse = load_scores(root).set_index(["split", "model"]).loc[("test", "ridge"), "rmse"]
    assert rmse == pytest.approx(np.sqrt(np.mean((tested.ridge - tested.observed_close) ** 2)))


def test_a_wrong_folder_and_a_study_that_has_not_run_are_named(tmp_path):
    with pytest.raises(StudyError, match=r"has no params\.yaml"):
        load_prices(tmp_path)
    (tmp_path / "params.yaml").touch()
    with pytest.raises(StudyError, match=r"scores\.csv is missing. Run `dvc repro`"):
        load_scores(tmp_path)


def test_the_forecast_is_the_pipelines_and_writes_nothing(finished):
    before = finished.results(), (finished / "ledger.json").read_bytes()
    expected = read_csv(finished / "metrics/next.csv")
    pd.testing.assert_frame_equal(
        forecast(finished.root), expected, check_exact=True, check_dtype=False
    )
    assert (finished.results(), (finished / "ledger.json").read_bytes()) == before


def test_newer_prices_move_the_origin_as_a_table_or_a_file(root, prices, tmp_path, checked):
    # The newer prices repeat the moves up to a test origin, so Ridge must forecast the same move.
    known, then = prices(), load_forecasts(root).iloc[20]
    replayed = known.loc[known["date"] <= then["origin_date"], "close"].to_numpy()[-11:]
    dates = pd.bdate_range(known["date"].iloc[-1], periods=11)
    newer = pd.DataFrame({"date": dates, "close": replayed / replayed[0] * known["close"].iloc[-1]})
    ahead = forecast(root, newer).set_index("model")
    assert set(ahead["origin_date"]) == {dates[-1]}
    moves = ahead["forecast"] / newer["close"].iloc[-1]
    assert moves["ridge"] == pytest.approx(then["ridge"] / then["previous_close"], rel=1e-9)
    assert moves["ridge"] != pytest.approx(moves["drift"], rel=1e-9)

    export = newer.rename(columns=str.title)[::-1]
    export.to_csv(tmp_path / "export.csv", index=False, date_format="%m/%d/%Y")
    for same in (tmp_path / "export.csv", newer.set_index("date")):
        pd.testing.assert_frame_equal(forecast(root, same).set_index("model"), ahead)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.tail(5), "leaves a gap.*ends on 2016-07-13"),
        (lambda table: table.assign(close=table["close"] * 0.997), "dividend or split rescaled"),
        (lambda table: table.assign(close=table["close"].mask(table.index == 405, -1)), "negative"),
        (lambda table: "no such file.csv", "does not exist"),
    ],
)
def test_prices_that_do_not_continue_the_study_are_refused(root, prices, checked, change, message):
    with pytest.raises(StudyError, match=message):
        forecast(root, change(prices(rows=410)[["date", "close"]]))


def test_weights_are_not_used_with_other_params_or_code(study):
    study.set({"models.ridge.alpha": 3.0})
    with pytest.raises(StudyError, match=r"out of date .*models changed in params"):
        forecast(study.root)
    study.append("nextclose/inputs/features.py", "# changed\n")
    with pytest.raises(StudyError, match=r"features\.py differs"):
        forecast(study.root)


def test_an_outsider_gets_the_verdict_of_the_same_forecasts_made_inside(root):
    stored = json.loads((root / "metrics/verdicts.json").read_text(encoding="utf-8"))
    result = score(ridge_as_outsider(root)[::-1], root, name="mine")
    mine, ridge = result.verdicts["models"]["mine"], stored["models"]["ridge"]
    assert (mine["rmse"], mine["p_against"]) == (ridge["rmse"], ridge["p_against"])
    # It is a second try on the same dates.
    assert mine["p_value"] == pytest.approx(min(1, 2 * ridge["p_value"]))
    assert score(ridge_as_outsider(root), root, tried=9).verdicts["configurations"] == 10


def test_skill_and_its_absence_are_told_apart(root):
    tested = load_forecasts(root).set_index("target_date")
    move = tested["observed_close"] - tested["previous_close"]
    for share, verdict in ((0.15, "better"), (0.8, "suspect"), (-1, "worse")):
        made = (tested["previous_close"] + share * move).rename("forecast").to_frame()
        assert score(made, root).leaderboard()["external"]["verdict"] == verdict


def test_only_test_dates_count_and_everyone_is_scored_on_the_same(root, prices):
    table = prices().iloc[100:370]
    dates = table["date"].dt.tz_localize("Asia/Tokyo")
    result = score(pd.DataFrame({"target_date": dates, "forecast": table["close"] + 1}), root)
    assert result.verdicts["models"]["external"]["rmse"] == pytest.approx(1)
    assert set(result.scores.query("split == 'test'")["dates"]) == {30}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename(columns={"forecast": "yhat"}), "no forecast column, only: .*yhat"),
        (lambda t: t.assign(target_date="07/01/2016"), "target_date has '07/01/2016'"),
        (lambda t: t.assign(target_date="1999-01-04"), "No target_date is a test date"),
        (lambda t: t.assign(forecast=t.forecast.mask(t.index == 3)), "forecast is nan for 2016"),
        (lambda t: t.assign(horizon=1.5), "horizon is 1.5"),
        (lambda t: t.assign(horizon=2), "horizon outside 1 to 1"),
        (lambda t: t.assign(series="ZZZ"), "ZZZ"),
        (lambda t: t.assign(target_date="2016-07-02"), "2016-07-02 .* has no target"),
        (lambda t: pd.concat([t, t.tail(1)]), "given twice"),
    ],
)
def test_faulty_forecasts_are_refused(root, change, message):
    with pytest.raises(StudyError, match=message):
        score(change(ridge_as_outsider(root)), root)


def test_an_outsider_cannot_take_a_models_name(root):
    for name in ("ridge", "drift"):
        with pytest.raises(StudyError, match=name):
            score(ridge_as_outsider(root), root, name=name)


@pytest.mark.slow
def test_newer_data_gives_what_use_and_repro_give(new_study, prices, blocks, tmp_path):
    whole = prices(rows=430, series=("AAA", "BBB"))
    fear = prices(rows=430, seed=5)[["date", "close"]].rename(columns={"close": "fear"})
    cut = whole["date"].iloc[399]
    fear[fear["date"] <= cut].to_csv(tmp_path / "fear.csv", index=False)
    models = {
        "ridge": blocks["ridge"] | {"refit_every": 25},
        "lstm": blocks["lstm"] | {"pooled": True},
    }
    early = whole[whole["date"] <= cut]
    study = new_study(early, "--covariate", tmp_path / "fear.csv", models=models)
    study.set({"horizon": 2, "inputs.returns.covariates": ["*"]})
    study.set({"inputs.returns.columns": ["volume"]}).repro()

    with pytest.raises(StudyError, match=r"needs 'fear'.* in covariates"):
        forecast(study.root, whole)
    with pytest.raises(StudyError, match=r"needs 'volume'.* in prices"):
        forecast(study.root, whole.drop(columns="volume"), {"fear": fear})
    with pytest.raises(StudyError, match=r"no covariate file called 'vix'. It has: fear"):
        forecast(study.root, whole, {"vix": fear})
    ahead = forecast(study.root, whole, {"fear": fear})

    fear.to_csv(tmp_path / "fear.csv", index=False)
    whole.to_csv(study.root.parent / "prices.csv", index=False)
    study.nextclose("use")
    study.repro()
    expected = read_csv(study / "metrics/next.csv")
    assert set(expected["origin_date"]) == {whole["date"].max()}
    pd.testing.assert_frame_equal(
        ahead.drop(columns="verdict"),
        expected.drop(columns="verdict"),
        check_dtype=False,
        rtol=1e-9,
    )


def test_the_examples_in_the_manual_run(root, checked, monkeypatch, capsys):
    page = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(root)
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", page)), {})
    assert "'verdict': 'worse'" in capsys.readouterr().out
