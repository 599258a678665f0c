"""The ranking preset, run as a user would."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.ranking import market
from nextclose.study import load_prices, score

LEAKS = {
    "split": (
        "datasets/membership.py",
        "dates[own] < start",
        "dates[own] + np.timedelta64(30, 'D') < start",
    ),
    "window": (
        "inputs/cross_section.py",
        "BY_DATE[kind](table)",
        "BY_DATE[kind](np.vstack([table[1:], table[-1:]]))",
    ),
}


@pytest.fixture(scope="module")
def unrun(new_study, tmp_path_factory):
    rows = market(np.random.default_rng(0), 16, 400, bounce=0.1).drop(columns="factor")
    spells = pd.DataFrame({"ticker": rows["series"].unique(), "start": "2001-01-02", "end": ""})
    spells.loc[0, "end"], spells.loc[1, "start"] = "2016-03-01", "2015-12-01"
    file = tmp_path_factory.mktemp("index") / "index.csv"
    spells.to_csv(file, index=False)
    return new_study(rows, "--preset", "ranking", "--membership", file, models=None)


@pytest.fixture(scope="module")
def ranked(unrun, tmp_path_factory):
    study = unrun.copy(tmp_path_factory.mktemp("ranked") / "study")
    study.repro()
    return study


def test_the_preset_ranks_the_members_and_reports_it(ranked):
    scores = json.loads((ranked / "metrics/test/ridge.json").read_text())
    assert set(scores) == {"rank_ic", "ic_ir", "ic_p_value", "p_value", "verdict"}
    assert scores["rank_ic"] > 0.05
    tested = pd.read_csv(ranked / "metrics/test_predictions.csv")
    assert tested.loc[tested["series"] == "S000", "origin_date"].max() == "2016-03-01"
    for name in ("scores", "trials", "details/pairs", "details/horizons", "details/periods"):
        assert "ratio" not in (ranked / f"metrics/{name}.csv").read_text().splitlines()[0]

    page = (ranked / "report.html").read_text(encoding="utf-8")
    verdicts = json.loads((ranked / "metrics/verdicts.json").read_text())
    latest = pd.read_csv(ranked / "metrics/next.csv").set_index("model")
    assert ", ".join(latest.loc[verdicts["universe"]["picked"], "series"][:5]) in page
    provenance = json.loads((ranked / "metrics/provenance.json").read_text())
    assert provenance["membership"]["sha256"] in page
    for plot in ("cumulative_ic", "quantile_returns", "equity"):
        assert (ranked / f"plots/test/{plot}.png").exists()


def test_score_judges_a_users_factor(ranked):
    prices = load_prices(ranked.root).rename(columns={"date": "origin_date"})
    prices["forecast"] = -prices.groupby("series")["close"].pct_change(5).fillna(0.0)
    board = score(prices, ranked.root, name="mine").leaderboard()
    assert board["mine"]["rank_ic"] == pytest.approx(board["reversal"]["rank_ic"], abs=0.002)
    assert board["mine"]["verdict"] == "no_evidence"


def test_a_changed_membership_file_must_be_accepted(ranked, tmp_path):
    study = ranked.copy(tmp_path / "study")
    study.append("data/input/membership/index.csv", "GONE,2001-01-02,\n")
    assert "data.membership.sha256 pins" in study.dvc("repro", "fetch", fails=True)
    assert "no prices for 1 of them: GONE" in study.nextclose("use")
    study.repro("fetch")


@pytest.mark.slow
@pytest.mark.parametrize("stage", LEAKS)
def test_the_audit_catches_later_membership_and_a_later_cross_section(unrun, tmp_path, stage):
    study, (file, old, new) = unrun.copy(tmp_path / "study"), LEAKS[stage]
    study.edit(f"nextclose/{file}", old, new)
    assert f"Look-ahead in stage {stage}" in study.nextclose("audit", fails=True)


@pytest.mark.slow
def test_the_audit_passes(unrun):
    assert "Cut inside the test" in unrun.nextclose("audit")
