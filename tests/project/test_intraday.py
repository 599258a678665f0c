"""Intraday studies through `init`, `use`, `upgrade`, the audit and the Python functions."""

import numpy as np
import pandas as pd
import pytest

from nextclose.datasets import covariates
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.project import params_file
from nextclose.project.checking.alteration import CleanData
from nextclose.project.checking.differences import table_differences
from nextclose.project.upgrading.bars import resample_intraday_bars
from nextclose.study import forecast, score


@pytest.fixture(scope="module")
def hours(prices):
    table = prices(rows=1000, memory=0).drop(columns="series")
    return table.assign(date=pd.date_range("2024-01-01", periods=1000, freq="h", unit="us"))


def vix():
    days = pd.date_range("2023-12-25", periods=60, unit="us")
    return pd.DataFrame({"date": days, "vix": np.random.default_rng(1).uniform(10, 30, 60)})


def test_init_offers_longer_bars_and_use_makes_them(desk, hours):
    output = desk.init(desk.save(hours))
    assert "1,000 hourly rows from 2024-01-01 00:00" in output
    assert "--resample daily" in output
    assert "41 daily rows" in desk.use(resample="daily")
    assert desk.params["clean"]["resample"] == "daily"


def test_a_split_frozen_at_midnight_keeps_its_time(desk, hours):
    desk.init(desk.save(hours[:550]))
    desk.use(desk.save(hours, "longer.csv"))
    assert desk.params["split"]["train_end"] == "2024-01-17 00:00"


@pytest.mark.parametrize("keep", ["first", "last"])
def test_upgrade_keeps_the_days_that_duplicates_used_to_make(desk, hours, keep):
    table = hours.assign(trades=np.arange(1000.0))
    desk.init(desk.save(table))
    params = params_file.load(desk.text.replace("duplicates: stop", f"duplicates: {keep}"))
    assert "resample" in resample_intraday_bars(params, desk.root)

    rules = dict.fromkeys(table.columns.drop("date"), keep)
    if keep == "last":
        rules |= {"open": "first", "high": "max", "low": "min", "volume": "sum"}
    expected = table.resample("D", on="date").agg(rules).reset_index()
    _, clean = params_file.data_settings(params)
    found = read_prices(desk.root / "data/input/prices.csv", clean).prices
    pd.testing.assert_frame_equal(found.drop(columns="series"), expected)


def test_upgrade_leaves_a_daily_study_alone(desk, table):
    desk.init(desk.save(table))
    params = params_file.load(desk.text.replace("duplicates: stop", "duplicates: last"))
    assert resample_intraday_bars(params, desk.root) is None


@pytest.mark.parametrize("early", [False, True])
def test_the_audits_cut_shows_a_covariate_joined_one_bar_early(hours, early):
    data, train_end = CleanData(hours.assign(series="A"), [("vix", vix())]), hours["date"][700]

    def join(clean):
        settings = covariates.CovariateSettings()
        rows, joined = covariates.join_covariates(
            clean.prices, clean.covariates, settings, train_end, "price"
        )
        return rows.assign(**{"covariate:vix": rows["covariate:vix"].shift(-early)}), joined

    rows, joined = join(data)
    (cut,) = data.last_bars_before_news(joined, train_end)
    altered, _ = join(data.altered(cut, joined))
    assert any(table_differences(rows, altered, "date", cut)) == early


@pytest.mark.slow
def test_a_study_with_a_zone_forecasts_scores_and_is_audited(new_study, hours, tmp_path):
    table = hours.assign(date=hours["date"].dt.tz_localize("Asia/Tokyo"))
    vix().to_csv(tmp_path / "vix.csv", index=False)
    study = new_study(table[:-3], "--covariate", tmp_path / "vix.csv")
    study.set({"inputs.returns.covariates": ["vix"], "inputs.returns.calendar": ["hour"]}).repro()

    in_utc = table.assign(date=table["date"].dt.tz_convert("UTC"))
    assert set(forecast(study.root, prices=in_utc[-4:])["origin_date"]) == {hours["date"].max()}
    mine = pd.DataFrame({"target_date": in_utc["date"], "forecast": table["close"].shift()})
    scored = score(mine[:-3], root=study.root).test_predictions
    np.testing.assert_allclose(scored["external"], scored["persistence"])

    assert study.nextclose("audit").count("ok  Cut") == 4
    study.edit("nextclose/datasets/covariates.py", "- min(bar, DAY))", "- 2 * bar)")
    assert "covariate:vix differs" in study.nextclose("audit", fails=True)
