from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import track_record as simulation
from nextclose.core.errors import StudyError
from nextclose.core.tables import write_csv
from nextclose.datasets.splits import split_rows
from nextclose.questions.contract import question_named
from nextclose.scoring.track_record.betting import anytime_p_value, e_values, shares_of_error
from nextclose.scoring.track_record.issued import CLOSES, FORECASTS, last_closes, load_issued
from nextclose.scoring.track_record.standings import track_record


@pytest.mark.parametrize("case", [simulation.Case(), simulation.Case(models=2, horizon=3)])
def test_daily_looks_for_two_years_seldom_show_a_false_win(case):
    gains = simulation.close_gains(case, np.random.default_rng(0), 1000)
    assert simulation.share_won(gains, case.horizon) <= 0.05
    assert simulation.share_won_by_t_test(gains) > 0.2


def test_being_ahead_on_most_days_and_far_behind_on_a_few_is_no_win():
    gains = simulation.variance_gains(np.random.default_rng(0), 1000)
    assert (gains > 0).mean() > 0.7
    assert simulation.share_won(gains, 1) <= 0.05


def test_a_real_gain_is_found():
    gains = simulation.close_gains(simulation.Case(skill=0.31), np.random.default_rng(0), 200)
    assert simulation.share_won(gains, 1) > 0.6


def test_later_gains_change_no_earlier_look_and_one_lucky_day_proves_nothing():
    gains = np.random.default_rng(0).normal(size=(1, 200))
    np.testing.assert_allclose(e_values(gains, 3)[:, :120], e_values(gains[:, :120], 3))
    gains[0, -1] = 1e9
    assert e_values(gains, 1)[0, -1] <= 2 * e_values(gains, 1)[0, -2] * (1 + 1e-12)
    assert anytime_p_value(np.array([[1.0] * 99, [0.0] * 99]), 1) == 1


def test_models_that_join_later_never_take_the_error_rate_over_its_level():
    assert shares_of_error(np.array([0, 0, 5])) == pytest.approx([0.4, 0.4, 0.1])
    assert shares_of_error(np.arange(500)).sum() <= 1


def histories_of(question, table):
    rows = question.with_universe(table, None)
    dates = table["date"].drop_duplicates().sort_values()
    return question.with_columns(split_rows(rows, dates.iloc[99], dates.iloc[119])).histories()


def issue(folder, question, table, rows, models=lambda row: {"good": "c1"}):
    """From each of the `rows`, the `models` are all but right, and a benchmark is noise."""
    cases = question.cases(histories_of(question, table)).astype({"series": str})
    random = np.random.default_rng(0)
    for row in rows:
        own = cases[cases["row"] == row]
        keys = own[["series", "origin_date", "horizon"]].assign(question=question.name)
        outcomes = own["observed"].fillna(1.0)
        noisy = outcomes * np.exp(random.normal(0, 0.5, len(own)))
        noisy = random.permutation(noisy) if question.name == "ranking" else noisy
        good = {"forecast": outcomes * 1.001, "benchmark": False}
        rival = "momentum" if question.name == "ranking" else question.reference
        tables = [keys.assign(model=rival, forecast=noisy, benchmark=True)]
        tables += [keys.assign(model=m, **good, configuration=c) for m, c in models(row).items()]
        write_csv(folder / f"{row}" / FORECASTS, pd.concat(tables))
        known = table[table["date"] <= own["origin_date"].iloc[0]]
        write_csv(folder / f"{row}" / CLOSES, last_closes(known))


def scored(folder, question, table):
    histories = histories_of(question, table)
    return track_record(question, histories, load_issued(folder, question.name, histories), 0.05)


@pytest.mark.parametrize("name", ["close", "volatility", "ranking"])
def test_any_question_is_scored_on_the_scale_of_its_forecasts(tmp_path, prices, name):
    question, table = question_named(name)(), prices(rows=200, series="ABCDEFGHIJKL")
    issue(tmp_path, question, table, range(140, 200))
    before = scored(tmp_path, question, table)
    assert before.standings["verdict"].tolist() == ["benchmark", "better"]
    assert before.forecasts["observed"].isna().sum() == 2 * 12

    table.loc[table["series"] == "B", ["close", "open", "high", "low"]] /= 4
    after = scored(tmp_path, question, table)
    pd.testing.assert_frame_equal(after.forecasts, before.forecasts, rtol=1e-9)
    pd.testing.assert_frame_equal(after.standings, before.standings, rtol=1e-6)


def test_a_series_is_known_by_its_closes_and_not_by_its_name(tmp_path, prices):
    question, table = question_named("close")(horizon=2), prices(rows=200)
    issue(tmp_path, question, table, [150, 151])
    renamed = scored(tmp_path, replace(question, horizon=1), table.assign(series="NEW")).forecasts
    assert set(renamed["series"]) == {"NEW"}
    assert renamed["observed"].tolist()[:2] == table["close"][151:153].tolist()
    assert scored(tmp_path, question, prices(rows=200, seed=1)).forecasts.empty
    assert scored(tmp_path, question, table.drop(range(131, 160, 2))).forecasts.empty
    assert scored(tmp_path, question_named("volatility")(), table).forecasts.empty

    table.loc[151, "close"] *= 1.02  # The origin of the second batch was unfinished.
    assert scored(tmp_path, question, table).forecasts["observed"].iloc[-1] == table["close"][153]


def test_a_model_keeps_its_record_when_it_is_renamed_or_changed(tmp_path, prices):
    def models(row):
        return [{"old": "c1"}, {"new": "c1"}, {"new": "c2", "late": "c3"}][(row - 150) // 2]

    question, table = question_named("close")(), prices(rows=200)
    issue(tmp_path, question, table, range(150, 156), models)
    record = scored(tmp_path, question, table)
    assert "old" in set(record.forecasts["model"])
    standings = record.standings.set_index("model")[["origins", "configurations"]].iloc[1:]
    assert standings.T.to_dict("list") == {"new": [6, 2], "late": [2, 1]}


def test_a_damaged_batch_is_named(tmp_path, prices):
    question, table = question_named("close")(), prices(rows=200)
    issue(tmp_path, question, table, [150])
    (tmp_path / "150" / CLOSES).write_text("nonsense")
    with pytest.raises(StudyError, match=r"150/closes.csv is missing or damaged"):
        scored(tmp_path, question, table)
