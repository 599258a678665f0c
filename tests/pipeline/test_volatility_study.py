"""The volatility preset as a user runs it."""

import sys

import pandas as pd
import pytest

from nextclose.study import load_forecasts, score

pytestmark = pytest.mark.slow
RIDGE = {"ridge": {"kind": "ridge", "input": "variances", "lookbacks": [1]}}


@pytest.fixture(scope="module")
def risk(new_study, prices):
    study = new_study(prices(400)[:390], "--preset", "volatility", models=RIDGE)
    study.repro()
    study.commit()
    return study


def test_the_report_opens_with_the_loss_and_names_the_measure(risk):
    answer = (risk / "report.html").read_text(encoding="utf-8").split("</section>")[0]
    ahead = pd.read_csv(risk / "metrics/next.csv").set_index(["model", "horizon"])
    assert f"losing more than {ahead.loc[('har', 1), 'var']:.2%}" in answer
    assert "Garman-Klass" in answer
    assert (risk / "plots/test/value_at_risk.png").exists()


def test_forecasts_from_elsewhere_are_scored(risk):
    table = load_forecasts(risk.root)
    mine = table[["target_date", "horizon"]].assign(forecast=table["har"])
    assert score(mine, risk.root).study.models["external"].ratio == pytest.approx(1)


def test_newer_prices_give_newer_risk_figures(risk, prices):
    newer = prices(400)
    newer.to_csv(risk.root.parent / "newer.csv", index=False)
    code = (
        "from nextclose.study import forecast; table = forecast(prices='../newer.csv');"
        "print(table['origin_date'].max(), table['var'].gt(0).all())"
    )
    assert f"{newer['date'].max()} True" in risk.run(sys.executable, "-c", code)


def test_the_audit_passes(risk):
    assert "Cut inside the test" in risk.nextclose("audit")


def test_the_audit_catches_a_measure_that_looks_ahead(risk, tmp_path):
    leaky = risk.copy(tmp_path / "leaky")
    leaky.edit(
        "nextclose/questions/measures.py",
        "np.nan_to_num(best, ",
        "np.nan_to_num((best + np.roll(best, -1)) / 2, ",
    )
    output = " ".join(leaky.nextclose("audit", fails=True).split())
    assert "Look-ahead in stage split" in output
    assert "variance differs" in output
