import numpy as np
import pandas as pd
import pytest

FEATURES = "nextclose/inputs/features.py"


def test_an_honest_study_passes_and_is_left_untouched(study):
    def snapshot():
        return {path: path.read_bytes() for path in study.root.rglob("*") if path.is_file()}

    study.append("dvc.yaml", "  mine:\n    cmd: python -m json.tool metrics/verdicts.json\n")
    study.append("dvc.yaml", "    deps: [metrics/verdicts.json]\n")
    before = snapshot()
    output = study.nextclose("audit", PYTHONDONTWRITEBYTECODE="1")
    assert output.count("ok  Cut") == 4
    assert "really published" in output
    assert snapshot() == before


def with_feature(study, expression):
    study.append(FEATURES, f"\n\n@feature\ndef mine(rows):\n    return {expression}\n")
    study.set({"inputs.returns.features": ["mine"]})


def scaler_fitted_on_validation_rows_too(study):
    both = 'Splits.load("data/split").without_test().history()'
    study.edit("stages/fit_scaler.py", 'read_table("data/split/train.parquet")', both)
    study.edit(
        "stages/fit_scaler.py",
        "from stages",
        "from nextclose.datasets.splits import Splits\nfrom stages",
    )


# These start to look ahead after the training rows, where only the audit can see it.
ONLY_LATER = ".where(rows['date'] > '2016-03-01', rows['close'])"


def centred_moving_average(study):
    with_feature(study, "rows['close'].rolling(5, center=True).mean()" + ONLY_LATER)


def warm_up_filled_backward(study):
    with_feature(study, "rows['close'].rolling(20).mean().bfill()")


def fridays_filled_backward(study):
    with_feature(
        study, "rows['close'].where(rows['date'].dt.day_of_week == 4).bfill()" + ONLY_LATER
    )


def window_shifted_by_one(study):
    shifted = "rows=np.roll(self.values, -1, axis=0),"
    study.edit("nextclose/preparing/rows.py", "rows=self.values,", shifted)


def choice_made_on_test_scores(study):
    study.set({"models.ridge.lookbacks": [2, 5]})
    peek = """
        from nextclose.fitting.training import Trained, forecast_once
        from nextclose.fitting.candidates import candidate_of
        from nextclose.models.contract import parse_model
        from nextclose.preparing.windowing import make_rows
        fitted = Plan.load(f"data/plans/{name}.json").input
        rows = make_rows(question, fitted, Splits.load("data/split"))
        trained, origins = Trained.load(f"models/trained/{name}"), rows.origins(5, 2)
        errors = []
        for c in table.index:
            settings = candidate_of(trained.record, c).settings(parse_model(name, blocks[name]))
            made = forecast_once(settings, trained.weights[f"{c}/0"], rows, origins)
            errors.append(((made - rows.targets[origins]) ** 2).mean())
        table["chosen"] = [error == min(errors) for error in errors]
        best = """
    study.edit("stages/validate_lookback.py", "\n        best = ", peek)


def refit_that_sees_its_own_block(study):
    study.set({"models.ridge.refit_every": 50})
    study.edit("nextclose/fitting/refits.py", "data.train,", "data.history(),")


@pytest.mark.parametrize(
    ("plant", "stage"),
    [
        (centred_moving_average, "window@ridge"),
        *(
            pytest.param(*leak, marks=pytest.mark.slow)
            for leak in [
                (scaler_fitted_on_validation_rows_too, "fit_scaler@returns"),
                (warm_up_filled_backward, "window@ridge"),
                (fridays_filled_backward, "window@ridge"),
                (window_shifted_by_one, "window@ridge"),
                (choice_made_on_test_scores, "validate_lookback"),
                (refit_that_sees_its_own_block, "predict@ridge"),
            ]
        ),
    ],
)
def test_a_planted_leak_is_caught_at_its_stage(study, plant, stage):
    plant(study)
    assert f"Look-ahead in stage {stage}." in study.nextclose("audit", fails=True)


def test_a_leak_that_stops_the_run_fails_the_audit_too(study):
    with_feature(study, "rows['close'].rolling(5, center=True).mean()")
    assert "the feature mine, which is look-ahead" in study.nextclose("audit", fails=True)


@pytest.mark.slow
def test_a_later_market_that_is_held_back_passes(new_study, prices, tmp_path):
    night, day, own = np.random.default_rng(0).normal(0, 0.007, (3, 400))
    table = prices()[["date"]]
    abroad = table.assign(abroad=np.exp(np.cumsum(day + np.roll(night, -1) + 0.7 * own)))
    abroad.to_csv(tmp_path / "abroad.csv", index=False)
    home = table.assign(close=np.exp(np.cumsum(night + day)))
    study = new_study(home, "--covariate", tmp_path / "abroad.csv")
    assert "after this market's close" in study.dvc("repro", "split")
    study.set({"inputs.returns.covariates": ["*"]})
    assert "No look-ahead found" in study.nextclose("audit")


@pytest.fixture
def covariate(prices, tmp_path):
    """A daily table with a daily column, a monthly one and one that starts late."""
    dates, random = prices()["date"], np.random.default_rng(1)
    monthly = random.normal(size=13 * 12)[dates.dt.month + 12 * (dates.dt.year - 2015)]
    table = pd.DataFrame({"date": dates, "daily": random.normal(size=400), "monthly": monthly})
    table.assign(late=table["daily"][100:] ** 2).to_csv(tmp_path / "macro.csv", index=False)
    return tmp_path / "macro.csv"


@pytest.mark.slow
def test_a_covariate_filled_backward_is_caught(new_study, covariate):
    study = new_study(None, "--covariate", covariate)
    study.set({"inputs.returns.covariates": ["*"]})
    study.edit("nextclose/datasets/covariates.py", '= joined["value"]', '= joined["value"].bfill()')
    assert "Look-ahead in stage split." in study.nextclose("audit", fails=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "preset", ["daily", "coursework", "monthly", "ohlcv", "covariates", "demand"]
)
def test_every_preset_passes(new_study, covariate, preset):
    options = ["--covariate", covariate] if preset == "covariates" else []
    study = new_study(None, "--preset", preset, *options, models=None)
    assert "No look-ahead found" in study.nextclose("audit")


@pytest.mark.slow
def test_many_series_with_horizons_pooling_refits_and_search_pass(new_study, prices, blocks):
    ridge = blocks["ridge"] | {"pooled": True, "refit_every": 20, "search": {"alpha": [1, 100]}}
    study = new_study(prices(series=["A", "B"])[30:-20], models={"ridge": ridge})
    assert "No look-ahead found" in study.set({"horizon": 3}).nextclose("audit")
