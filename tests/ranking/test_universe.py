"""Who is ranked on a date, and what a model is given, depend on nothing later."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_memory import run_study
from benchmarks.ranking import market
from nextclose.core.errors import StudyError
from nextclose.core.periods import TRAIN
from nextclose.datasets.cleaning.spells import read_membership
from nextclose.datasets.columns import COVARIATE, IN_UNIVERSE
from nextclose.datasets.membership import in_universe
from nextclose.datasets.settings import CleanSettings
from nextclose.datasets.splits import split_rows
from nextclose.fitting.table import by_origin
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings
from nextclose.models.contract import parse_model
from nextclose.preparing.windowing import make_rows
from nextclose.project.checking.alteration import CleanData
from nextclose.questions.close import Question as Close
from nextclose.questions.ranking import Question
from nextclose.scoring.evaluation import evaluate

RECIPE = {"features": ["reversal_factors", "volume_factors"], "steps": [{"kind": "rank_by_date"}]}
RIDGE = {"kind": "ridge", "lookbacks": [3], "pooled": True}
DATES = pd.bdate_range("2015-01-01", periods=200, unit="us")


@pytest.fixture(scope="module")
def rows():
    """14 stocks, of which A lists during the test and B delists during training."""
    table = market(np.random.default_rng(3), 14, 200, bounce=0.1).drop(columns="factor")
    first, second = table["series"].value_counts().index[:2]
    table["series"] = table["series"].replace({first: "A", second: "B"})
    gone = (table["series"] == "A") & (table["date"] < DATES[180])
    gone |= (table["series"] == "B") & (table["date"] > DATES[40])
    return table[~gone].sort_values(["series", "date"], ignore_index=True)


def splits_of(rows, membership=None):
    return split_rows(Question().with_universe(rows, membership), DATES[139], DATES[169])


def test_a_covariate_of_the_whole_market_is_not_ranked_into_zeros(rows):
    vix = pd.Series(np.random.default_rng(0).normal(20, 3, len(DATES)), DATES)
    splits = splits_of(rows.assign(**{COVARIATE + "vix": rows["date"].map(vix)}))
    recipe = InputSettings(**RECIPE, covariates=["vix"], form="level")
    made = make_rows(Question(), fit_input("x", recipe, splits.train), splits)
    seen = made.values[:, made.features.tolist().index("vix")]
    assert np.corrcoef(seen, vix[made.dates])[0, 1] == pytest.approx(1)


def test_lookbacks_are_compared_when_a_stock_lists_during_validation(rows):
    late = rows["series"].value_counts().index[0]
    rows = rows[(rows["series"] != late) | (rows["date"] >= DATES[150])].reset_index(drop=True)
    scoring = run_study(Question(), rows, {"ridge": RIDGE | {"lookbacks": [1, 5]}}, RECIPE)
    assert scoring.tested.values["ridge"].notna().all()


@pytest.mark.parametrize("refits", [{}, {"refit_every": 12, "refit_window": 60}])
def test_a_stock_is_ranked_from_its_first_price(rows, refits):
    result = evaluate(run_study(Question(horizon=2), rows, {"ridge": RIDGE | refits}, RECIPE))
    tested = result.test_predictions.query("horizon == 1")
    young = tested[tested["series"] == "A"]
    assert list(young["origin_date"]) == list(DATES[180:-1])
    medians = tested.groupby("origin_date")["ridge"].median()[young["origin_date"]].to_numpy()
    assert np.isclose(young["ridge"], medians)[:3].all()
    assert not np.isclose(young["ridge"], medians)[3:].all()
    assert (tested["momentum"] == 0).all()  # No stock has a year of prices.
    assert result.verdicts.universe.picked == "ridge"


def test_a_network_ranks_a_stock_that_it_was_not_trained_on(rows):
    tft = {"kind": "tft", "lookbacks": [3], "epochs": 1, "hidden_size": 4, "pooled": True}
    tested = run_study(Question(), rows, {"tft": tft}, RECIPE).tested
    assert tested.values.loc[tested.cases["series"] == "A", "tft"].nunique() > 10


def test_later_prices_and_survival_change_no_earlier_forecast(rows):
    split = {"train_end": str(DATES[139].date()), "validation_end": str(DATES[169].date())}
    fewer = rows[(rows["date"] <= DATES[175]) | ~rows["series"].isin(["A", "S005", "S007"])]
    made = [
        evaluate(run_study(Question(), own, {"ridge": RIDGE}, RECIPE, split=split))
        .test_predictions.query("origin_date <= @DATES[175]")
        .drop(columns="observed_return")
        .reset_index(drop=True)
        for own in (rows, fewer)
    ]
    pd.testing.assert_frame_equal(*made, check_exact=True)


@pytest.mark.parametrize("kind", ["rank_by_date", "zscore_by_date"])
def test_a_step_by_date_compares_the_members_of_that_date(rows, kind):
    names = rows["series"].unique()
    spells = pd.DataFrame({"series": names, "start": pd.NaT, "end": pd.NaT}).astype(
        {"start": "M8[us]"}
    )
    spells.loc[spells["series"] == "S005", "start"] = DATES[100]
    splits = splits_of(rows, spells)
    recipe = InputSettings(**RECIPE | {"steps": [{"kind": kind}]})
    fitted, table = fit_input("x", recipe, splits.train), splits.history()
    table["ours"] = fitted.compare(fitted.apply_to_each(table), table)["move_5"]
    before = table.groupby("series")["close"].shift(5)
    move = (2 * (table["close"] - before) / (table["close"] + before)).where(table[IN_UNIVERSE] > 0)
    dates = move.groupby(table["date"])
    expected = (move - dates.transform("mean")) / dates.transform("std", ddof=0)
    if kind == "rank_by_date":
        count = dates.transform("count")
        expected = (dates.rank() - (count + 1) / 2) / count * 12**0.5
    np.testing.assert_allclose(table["ours"], expected.fillna(0.0), atol=1e-9)

    made = make_rows(Question(), fitted, splits)
    learned = table.iloc[made.origins(1, TRAIN)]
    assert learned.loc[learned["series"] == "S005", "date"].min() >= DATES[100]


def test_studies_that_cannot_rank_are_refused(rows):
    few = rows[rows["series"].isin(rows["series"].unique()[-5:])]
    with pytest.raises(StudyError, match=r"needs 10 series on a date.*more than 5"):
        run_study(Question(), few)
    with pytest.raises(StudyError, match=r"data\.kind is quantity"):
        run_study(Question("quantity"), rows)
    with pytest.raises(StudyError, match="there is only one"):
        fit_input("x", InputSettings(**RECIPE), rows[rows["series"] == "B"])
    with pytest.raises(StudyError, match=r"models\.lstm\.pooled is false"):
        Question().check_model("lstm", parse_model("x", RIDGE | {"input": "x", "pooled": False}))
    with pytest.raises(StudyError, match="cannot rank them"):
        Question().check_model("arima", parse_model("arima", {"kind": "arima"}))
    with pytest.raises(StudyError, match="question close does not use it"):
        Close().with_universe(rows, pd.DataFrame())


@pytest.mark.parametrize(("frequency", "year"), [("B", 252), ("D", 365), ("W", 52), ("ME", 12)])
def test_the_benchmarks_know_how_many_rows_make_a_year(rows, frequency, year):
    dates = pd.Series(pd.date_range("2000-01-01", periods=200, freq=frequency, unit="us"), DATES)
    table = Question().with_universe(rows.assign(date=rows["date"].map(dates)), None)
    histories = split_rows(table, dates.iloc[139], None).histories()
    assert Question().with_season(histories).season == year


def test_a_factor_may_be_dated_by_its_origin_or_its_target(rows):
    histories = splits_of(rows).histories()
    given = pd.DataFrame({"series": ["A", "A"], "forecast": [1.0, 2.0]})
    by_target = by_origin("x", histories, given.assign(target_date=DATES[[180, 181]]))
    assert list(by_target["origin_date"]) == [DATES[180]]  # It had no price the date before.
    by_start = by_origin("x", histories, given.assign(origin_date=DATES[[180, 181]]))
    assert list(by_start["origin_date"]) == list(DATES[[180, 181]])


PRICES = pd.DataFrame(
    {"series": np.repeat(["BRK-B", "NA", "X"], 4), "date": np.tile(DATES[[0, 10, 20, 30]], 3)}
)


@pytest.mark.parametrize(
    "text",
    [
        "ticker,start_date,end_date\nBRK.B,2015-01-15,\nNA,1999-01-04,2015-01-15\n"
        "NA,2015-02-12,\nGONE,2001-01-02,2015-01-20\nOLD,1990-01-02,1995-01-03\n",
        "\ufeffSymbol;Date removed;Date added\r\nbrk b;present;15.01.2015\r\nNA;15.01.2015;\r\n"
        "NA;31.12.9999;12.02.2015\r\nGONE;20.01.2015;02.01.2001\r\n",
        "gvkey,tic,from,thru\n1,BRK/B,20150115,\n2,NA,19990104,20150115\n2,NA,20150212,\n"
        "3,GONE,20010102,20150120\n",
    ],
)
def test_membership_files_as_vendors_write_them(tmp_path, text):
    (tmp_path / "index.csv").write_text(text, encoding="utf-8")
    spells, record = read_membership(tmp_path / "index.csv", CleanSettings(), PRICES)
    assert in_universe(PRICES, spells).tolist() == [0, 1, 1, 1, 1, 1, 0, 1, 0, 0, 0, 0]
    assert (record["without_prices"], record["never_members"]) == (["GONE"], ["X"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,date added\nX,2015-01-15\nNA,2015-01-16\n", "has no end date"),
        ("ticker,start,end\nX,2015-01-15,\nNA,2015-01-16,soon\n", "line 3: 'soon' is not a date"),
        ("ticker,start,end\nX,2015-01-15,2014-01-15\n", "line 2: X ends on 2014-01-15, before"),
        ("ticker,start,end\nX US,2015-01-15,\n", "Use the same tickers"),
    ],
)
def test_a_bad_membership_file_is_refused(tmp_path, text, message):
    (tmp_path / "index.csv").write_text(text, encoding="utf-8")
    with pytest.raises(StudyError, match=message):
        read_membership(tmp_path / "index.csv", CleanSettings(), PRICES)


def test_the_audit_changes_every_series_later_membership_and_no_earlier_one(rows):
    spells = pd.DataFrame({"series": rows["series"].unique(), "start": DATES[20], "end": pd.NaT})
    altered = CleanData(rows, [], spells).altered(DATES[100], []).membership
    changed = rows[in_universe(rows, spells) != in_universe(rows, altered)]
    assert changed["date"].min() > DATES[100]
    assert changed["series"].nunique() >= 10
