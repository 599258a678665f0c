"""Prices that are wrong in the file are asked about, and the suggested answer mends them."""

import re

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from nextclose.core.errors import StudyError
from nextclose.datasets.cleaning.answers import AnswerFile
from nextclose.datasets.cleaning.merging import merge_rule
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.datasets.settings import CleanSettings, OpenQuestion

ROWS, AT = 120, 80
DAYS = pd.bdate_range("2020-01-01", periods=ROWS)
DAY = f"{DAYS[AT]:%Y-%m-%d}"
PRICES = ["open", "high", "low", "close"]
ONE_ROW, EARLIER, LATER = (op(np.arange(ROWS), AT) for op in (np.equal, np.less, np.greater_equal))


def bars(seed=0, spread=0.01):
    random = np.random.default_rng(seed)
    close = 100 * np.exp(np.cumsum(random.normal(0, spread, ROWS)))
    opening = np.append(100, close[:-1]) * np.exp(random.normal(0, spread / 3, ROWS))
    high, low = np.maximum(opening, close) * 1.005, np.minimum(opening, close) * 0.995
    volume = random.integers(9000, 11_000, ROWS).astype(float)
    values = {"open": opening, "high": high, "low": low, "close": close, "volume": volume}
    return pd.DataFrame({"date": DAYS, **values})


def times(table, rows, factor, columns=PRICES):
    table = table.copy()
    table.loc[rows, columns] *= factor
    return table


def csv(table):
    return table.to_csv(index=False)


def question(read, table, **params):
    with pytest.raises(OpenQuestion) as raised:
        read(csv(table), **params)
    return str(raised.value)


def blocks(message):
    """Each group of lines that the message offers for pasting. The suggestion comes first."""
    return [YAML(typ="safe").load(b) for b in re.findall(r"(?m)(?:^    [a-z_]+: .*\n?)+", message)]


def notes(cleaned):
    return {d["kind"]: d for d in cleaned.record["decisions"]}


def assert_same(cleaned, table, columns=(*PRICES, "volume")):
    np.testing.assert_allclose(cleaned.prices[list(columns)], table[list(columns)], rtol=1e-4)


FAULTS = {
    "hundredfold": (ONE_ROW, 100, {"rescale_rows": {DAY: 0.01}}),
    "a hundredth": (ONE_ROW, 0.01, {"rescale_rows": {DAY: 100}}),
    "pence to pounds": (EARLIER, 100, {"unit_changes": {DAY: 0.01}}),
    "lost split": (EARLIER, 4, {"splits": {DAY: 4}}),
    "lost 2-for-1": (EARLIER, 2, {"splits": {DAY: 2}}),
    "lost 3-for-2": (EARLIER, 1.5, {"splits": {DAY: 1.5}}),
    "lost reverse split": (EARLIER, 0.1, {"splits": {DAY: 0.1}}),
    "bad tick": (ONE_ROW, 1.3, {"drop_rows": [DAY]}),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", ["adjusted column", "closes declared adjusted"])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_asked_about_and_every_answer_works(read, fault, layout, seed):
    rows, factor, suggestion = FAULTS[fault]
    right = bars(seed)
    wrong, params = times(right, rows, factor), {}
    if layout == "adjusted column":
        wrong["Adj Close"], right = wrong["close"] * 0.9, times(right, slice(None), 0.9)
    else:
        wrong, params = wrong[["date", "close"]], {"basis": "adjusted"}
    offered = blocks(question(read, wrong, **params))
    assert offered[0] == suggestion
    assert {"real_moves": [DAY]} in offered
    mended, *_ = (read(csv(wrong), **params, **answer) for answer in offered)
    assert_same(mended, right[~ONE_ROW] if fault == "bad tick" else right, ["close"])


@pytest.mark.parametrize("columns", [["close"], ["close", "high"], PRICES])
@pytest.mark.parametrize("rows", [ONE_ROW, EARLIER, np.isin(range(ROWS), [AT, AT + 1, AT + 2])])
def test_rescaling_mends_just_the_columns_that_were_wrong(read, rows, columns):
    wrong = times(bars(), rows, 100, columns)
    suggestion = next(b for b in blocks(question(read, wrong)) if "mismatched_bars" not in b)
    assert_same(read(csv(wrong), **suggestion), bars())


def test_an_error_in_the_adjusted_close_alone_leaves_the_volume_right(read):
    wrong = bars().assign(adj_close=lambda t: t["close"] * np.where(ONE_ROW, 100, 1))
    assert_same(read(csv(wrong), **blocks(question(read, wrong))[0]), bars())


@pytest.mark.parametrize("row", [0, ROWS - 1])
def test_a_wrong_first_or_last_row_never_rescales_the_rest(read, row):
    wrong = times(bars(), row, 100)
    close = read(csv(wrong), **blocks(question(read, wrong))[0]).prices["close"]
    assert close.between(50, 200).all()


@pytest.mark.parametrize("key", ["rescale_rows", "unit_changes"])
def test_an_answer_is_refused_once_the_vendor_has_mended_the_file(read, key):
    assert "remove it" in question(read, bars(), **{key: {DAY: 0.01}})


def test_a_crash_in_heavy_trading_is_real_if_prices_are_adjusted(read):
    crash = times(times(bars(), LATER, 0.58), ONE_ROW, 10, ["volume"])
    assert notes(read(csv(crash), basis="adjusted"))["large_move"]["dates"] == [DAY]
    message = question(read, crash)
    assert (blocks(message)[0], "stock split" in message) == ({"real_moves": [DAY]}, False)


def test_a_crash_between_open_and_close_is_no_split(read):
    crash = times(times(bars(), LATER, 0.6), ONE_ROW, 1 / 0.6, ["open", "high"])
    assert_same(read(csv(crash)), crash)


def test_a_market_that_trades_every_day_is_not_said_to_have_split(read):
    coin = times(bars(), EARLIER, 1.5)[["close"]].assign(date=pd.date_range("2020", periods=ROWS))
    assert list(blocks(question(read, coin))[0]) == ["real_moves"]


def test_a_rebound_in_a_wild_market_is_no_bad_tick(read):
    wild = times(bars(spread=0.07), ONE_ROW, 0.85)
    assert len(read(csv(wild), basis="adjusted").prices) == ROWS


def test_a_quantity_jumps_freely(read):
    wrong = times(bars(), ONE_ROW, 100, ["close"])
    assert_same(read(csv(wrong), kind="quantity"), wrong)


def test_two_versions_can_be_compared_without_questions(save):
    wrong = times(times(bars(), EARLIER, 4), 5, -1)
    cleaned = read_prices(save(csv(wrong)), CleanSettings(splits={DAY: 4}), ask=False)
    assert_same(cleaned, wrong.drop(5))


def test_a_split_that_only_the_close_has_leaves_the_bars_alone(read):
    right = bars().assign(high=lambda t: t[["open", "close"]].max(axis=1))
    right["low"] = right[["open", "close"]].min(axis=1)
    wrong = times(right, EARLIER, 2.004, ["close"])
    bars_answer, split, real = blocks(question(read, wrong))
    assert split == {"splits": {DAY: 2.004}}
    assert_same(read(csv(wrong), **split), right)
    assert "does not fit" in question(read, wrong, **real)
    without_bars = read(csv(wrong), **real, **bars_answer).prices
    assert without_bars["high"].isna().tolist() == EARLIER.tolist()
    kept = read(csv(wrong), **real, mismatched_bars="keep")
    assert notes(kept)["outside_range"]["count"] == AT


@pytest.mark.parametrize(("column", "factor"), [("close", 1.05), ("high", 100), ("low", 0.01)])
def test_one_bar_that_does_not_fit_its_close_is_asked_about(read, column, factor):
    wrong = times(bars(spread=0.007), ONE_ROW, factor, [column])
    assert blocks(question(read, wrong)) == [{"drop_rows": [DAY]}, {"real_moves": [DAY]}]


def test_a_close_just_outside_its_range_and_a_stray_open_are_noted(read):
    table = times(bars(), 3, 2, ["open"])
    table.loc[AT, "close"] = table.loc[AT, "high"] * 1.001
    cleaned = read(csv(table))
    assert notes(cleaned)["outside_range"]["dates"] == [DAY]
    assert cleaned.prices["open"].isna().tolist() == (np.arange(ROWS) == 3).tolist()


def test_unadjusted_bars_beside_a_lone_adjusted_close_are_left_out_with_a_note(read):
    table = times(bars(), EARLIER, 0.8, ["close"]).rename(columns={"close": "Adj Close"})
    cleaned = read(csv(table))
    assert "high" not in cleaned.prices
    assert "'high'" in notes(cleaned)["unadjusted_bars"]["note"]


def with_bonus_issues(heading):
    """Bars with 1.2 new shares for one in rows 40 and 80, which the column `heading` records."""
    factor = 1.2 ** np.searchsorted([-AT, -40], -np.arange(ROWS))
    table = times(bars(), slice(None), factor[:, None])
    step = np.append(1, factor[:-1] / factor[1:])
    recorded = {
        "pre_close": table["close"].shift() / step,
        "CFACPR": factor,
        "adj_factor": 1 / factor,
        "split_coefficient": step,
    }
    return table.assign(**{heading: recorded[heading]})


@pytest.mark.parametrize("heading", ["pre_close", "CFACPR", "adj_factor", "split_coefficient"])
def test_small_splits_that_the_file_records_come_with_their_ratios(read, heading):
    table, first = with_bonus_issues(heading), f"{DAYS[40]:%Y-%m-%d}"
    answer = blocks(question(read, table))[0]
    assert answer == {"splits": {first: 1.2, DAY: 1.2}}
    assert_same(read(csv(table), **answer), bars(), PRICES)
    assert first in question(read, table, splits={DAY: 1.2})
    assert notes(read(csv(table), real_moves=[DAY]))["unadjusted_split"]["dates"] == [first]


def test_a_recorded_split_that_is_already_adjusted_raises_no_question(read):
    assert_same(read(csv(bars().assign(**{"Stock Splits": ONE_ROW * 4.0}))), bars())


def test_a_previous_close_shows_no_split_after_a_bad_tick_or_between_weekly_rows(read):
    table = bars().assign(prev_close=lambda t: t["close"].shift())
    wrong = times(table, ONE_ROW, 1.3)
    assert len(read(csv(wrong), **blocks(question(read, wrong))[0]).prices) == ROWS - 1
    weekly = bars(spread=0.04).assign(prev_close=lambda t: t["close"].shift())[::5]
    assert len(read(csv(weekly)).prices) == ROWS / 5


def test_other_columns_are_adjusted_if_they_are_prices_and_named_if_not(read):
    def with_others(table):
        close = table["close"]
        return table.assign(mark=close * 1.001, prev=close.shift(), net=close.diff(), mood=7.0)

    cleaned = read(csv(with_others(times(bars(), EARLIER, 4))), splits={DAY: 4})
    assert_same(cleaned, with_others(bars()), ["mark", "prev", "net", "mood"])
    assert "'mood'" in notes(cleaned)["unadjusted_columns"]["note"]


def test_other_prices_follow_the_vendors_adjusted_close(read):
    table = bars().assign(vwap=lambda t: t["close"], adj_close=lambda t: t["close"] * 0.7)
    prices = read(csv(table)).prices
    np.testing.assert_allclose(prices["vwap"], prices["close"])


HOURS = (
    "date,time,close,Number of trades,swing,lot\n"
    "2024-01-02,10:00,10,3,1,5\n2024-01-02,11:00,11,4,2,5\n"
)


def test_merged_bars_add_up_counts_and_leave_out_what_has_no_rule(read):
    cleaned = read(HOURS, resample="daily", merge_columns={"realised_variance": "drop"})
    assert cleaned.prices.iloc[0, 2:].to_dict() == {"close": 11, "Number of trades": 7, "lot": 5}
    assert "'swing'" in notes(cleaned)["unmerged_columns"]["note"]
    told = read(HOURS, resample="daily", merge_columns={"swing": "mean"})
    assert told.prices["swing"].tolist() == [1.5]


def test_the_rule_for_merging_a_column_follows_from_its_name():
    rules = {
        "OPENPRC": "first", "Adj High": "max", "Quote asset volume": "sum", "成交额": "sum",
        "Volume MA": None, "Volume weighted price": None, "vwap": None, "volatility": None,
    }  # fmt: skip
    assert {name: merge_rule(name, {}) for name in rules} == rules


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda c: c.pct_change(), "returns"), (lambda c: c * 0 + np.linspace(-5, 30, ROWS), "subtr")],
)
def test_negative_values_that_are_no_prices_bring_no_advice_to_drop_rows(read, change, cause):
    table = bars()[["date", "close"]].assign(close=lambda t: change(t["close"])).dropna()
    message = question(read, table)
    assert cause in message
    assert blocks(message) == [{"kind": "quantity"}]
    assert_same(read(csv(table), kind="quantity"), table, ["close"])


def test_a_minus_sign_that_only_marks_a_price_can_be_ignored(read):
    marked = times(bars(), [5, 6, 50], -1, ["close"])
    assert_same(read(csv(marked), **blocks(question(read, marked))[0]), bars())


@pytest.fixture
def panel(save, tmp_path):
    """Reads twelve series that each lost a split, as the clean stage does with answers.csv."""
    tables = [times(bars(seed), EARLIER, 4).assign(ticker=f"T{seed:02}") for seed in range(12)]
    path = save(csv(pd.concat(tables)))

    def clean(**params):
        answers = AnswerFile.read(tmp_path)
        try:
            return read_prices(path, CleanSettings(**params), answers=answers)
        finally:
            if answers.changed:
                answers.save(tmp_path)

    with pytest.raises(OpenQuestion, match=r"needs your answer in answers\.csv"):
        clean()
    return clean


def checked(text):
    return re.sub(r"(?m)^UNCHECKED.*\n", "", text.replace('"UNCHECKED"', "UNCHECKED"))


def test_many_questions_come_as_a_file_that_counts_once_it_is_checked(panel, tmp_path):
    file = tmp_path / "answers.csv"
    edited = file.read_text().replace("splits", "real_moves", 1)
    file.write_text(edited)
    with pytest.raises(OpenQuestion, match="12 prices"):
        panel()
    assert file.read_text() == edited
    file.write_text(checked(edited))
    highest = panel(real_moves=[f"T01 {DAY}"]).prices.groupby("series")["close"].max()
    assert highest[highest > 200].index.tolist() == ["T00", "T01"]


def test_the_answers_file_may_be_saved_by_a_european_spreadsheet(panel, tmp_path):
    file = tmp_path / "answers.csv"
    table = pd.read_csv(file)[1:]
    table.to_csv(file, sep=";", decimal=",", encoding="utf-8-sig", index=False)
    assert ";4,0;" in file.read_text(encoding="utf-8")
    assert panel().prices["close"].max() < 200


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"row,answer,factor\nT00 {DAY},split,4", "Use one of"),
        (f"row,answer,factor\nT00 {DAY},splits,", "above zero"),
        ("row,answer,factor\nT00,splits,4", "names no row"),
        (f"row,answer,factor\nT00 {DAY},splits,4\nT00 {DAY},drop_rows,", "two answers"),
        (f"row,answer,factor\nT00 {DAY},splits,0.5", "price moved"),
        ("ticker,reply\nT00,yes", "with the columns"),
        ("", "with the columns"),
    ],
)
def test_a_mistake_in_the_answers_file_is_named(panel, tmp_path, text, problem):
    (tmp_path / "answers.csv").write_text(text)
    with pytest.raises(StudyError, match=rf"answers\.csv.*{problem}"):
        panel()
