import re

import numpy as np
import pytest
from ruamel.yaml import YAML

from nextclose.core.errors import StudyError
from nextclose.datasets.settings import OpenQuestion


def decided(cleaned):
    return {d["kind"]: d["dates"] for d in cleaned.record["decisions"] if d["kind"] != "short"}


def question(read, text, **params):
    with pytest.raises(OpenQuestion) as raised:
        read(text, **params)
    return str(raised.value)


def answer(message, key):
    """The line that the message offers for pasting, as params.yaml would read it."""
    return YAML(typ="safe").load(re.search(rf"(?m)^ +({key}: .*)", message)[1])


def test_repeats_blanks_and_zeros_are_dropped_and_listed(read, series):
    cleaned = read(series([10, "null", 0, 11]) + "2024-01-04,11\n")
    assert cleaned.prices["close"].tolist() == [10, 11]
    assert decided(cleaned) == {
        "missing": ["2024-01-02"],
        "zero": ["2024-01-03"],
        "repeated": ["2024-01-04"],
    }


def test_all_questions_come_in_one_message_whose_answers_settle_them(read, series):
    text = series([100, -1, "oops", 101, 50, 51]) + "2024-01-08,52\n2024-13-01,52\n"
    message = question(read, text)
    for case in (
        "2024-01-02: -1",
        "line 4 (2024-01-03): 'oops'",
        "2024-01-05: 101 to 50",
        "51, 52",
        "line 9",
    ):
        assert case in message
    params = {}
    for key in ("negative", "unreadable", "duplicates", "splits"):
        params |= answer(message, key)
    assert read(text, **params).prices["close"].tolist() == [50, 50.5, 50, 52]


@pytest.mark.parametrize(("after", "shares"), [(66, 1.5), (51, 2), (14, 7), (990, 0.1)])
def test_a_declared_split_adjusts_history(read, after, shares):
    text = f"date,close,high,volume\n2024-01-02,100,110,8\n2024-01-03,{after},{after},8\n"
    params = answer(question(read, text), "splits")
    assert params == {"splits": {"2024-01-03": shares}}
    cleaned = read(text, **params)
    before = cleaned.prices.loc[0, ["close", "high", "volume"]].tolist()
    assert before == pytest.approx([100 / shares, 110 / shares, 8 * shares])
    assert decided(cleaned) == {"split": ["2024-01-03"]}


def test_a_jump_is_kept_if_declared_real_or_if_it_is_no_price(read, series):
    text = series([100, 50])
    real = answer(question(read, text, basis="unadjusted"), "real_moves")
    for params in (real, {"kind": "quantity"}):
        assert read(text, **params).prices["close"].tolist() == [100, 50]


def test_a_crash_is_not_taken_for_a_split(read, series):
    assert len(read(series([100, 76, 110])).prices) == 3


def test_a_spike_is_asked_about_and_never_dropped(read, series):
    assert answer(question(read, series([10, 100, 10])), "real_moves") == {
        "real_moves": ["2024-01-02"]
    }
    for dates in (["2024-01-02"], ["2024-01-02", "2024-01-03"]):
        assert len(read(series([10, 100, 10]), real_moves=dates).prices) == 3


def test_a_split_that_is_not_in_the_prices_is_refused(read, series):
    assert "already adjusted" in question(read, series([50, 51]), splits={"2024-01-02": 2})


def test_among_many_series_a_split_names_its_own(read):
    text = "Date,AA,BB\n2024-01-02,100,10\n2024-01-03,50,10\n"
    params = answer(question(read, text), "splits")
    assert params == {"splits": {"AA 2024-01-03": 2}}
    assert read(text, **params).prices["close"].tolist() == [50, 50, 10, 10]
    assert "Name the series" in question(read, text, splits={"2024-01-03": 2})


def test_intraday_bars_stay_or_become_the_days_bar(read):
    text = (
        "date,time,open,high,close,volume\n"
        "2024-01-02,4:00 PM,11,12,11.5,1\n2024-01-02,9:30 AM,10,13,11,2\n"
    )
    assert read(text).prices["date"].dt.hour.tolist() == [9, 16]
    bar = read(text, resample="daily").prices.iloc[0]
    assert bar[["open", "high", "close", "volume"]].tolist() == [10, 13, 11.5, 3]


def test_a_quantity_may_be_zero_or_negative(read, series):
    assert read(series([5, 0, -30]), kind="quantity").prices["close"].tolist() == [5, 0, -30]


def test_gaps_stale_stretches_and_few_rows_are_reported(read, series):
    cleaned = read(series([9, 10, 10, 10, 10, 10]) + "2024-03-01,11\n")
    assert len(cleaned.prices) == 7
    assert decided(cleaned)["gap"] == ["2024-03-01"]
    assert len(decided(cleaned)["stale"]) == 5
    assert "fewer than 750" in cleaned.record["decisions"][-1]["note"]


def test_only_the_range_is_cleaned(read, series):
    text = series([-1, 10, 11, "oops"])
    assert read(text, start="2024-01-02", end="2024-01-03").prices["close"].tolist() == [10, 11]
    assert "Widen" in question(read, text, start="2025-01-01")


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
@pytest.mark.parametrize(("step", "rhythm"), [("D", "daily"), ("W", "weekly"), ("MS", "monthly")])
def test_any_scale_and_rhythm_keeps_every_bit(read, series, scale, step, rhythm):
    closes = (scale * np.random.default_rng(0).uniform(1, 1.1, 30)).tolist()
    cleaned = read(series(closes, step))
    assert cleaned.prices["close"].tolist() == closes
    assert (cleaned.record["rhythm"], decided(cleaned)) == (rhythm, {})


def test_later_rows_never_change_which_earlier_ones_are_kept(read, series):
    closes = [10, 0, "", 90, 10, 10, 10, 10, 10, 10, 3]
    real = ["2024-01-04", "2024-01-15"]
    whole = read(series(closes), real_moves=real).prices
    for rows in range(1, len(closes)):
        part = read(series(closes[:rows]), real_moves=real).prices
        assert part.equals(whole.head(len(part)))
        assert len(part) == sum(bool(close) for close in closes[:rows])


def test_a_file_with_no_price_is_refused(read, series):
    with pytest.raises(StudyError, match="no row with both"):
        read(series([0, 0]))


def test_a_split_on_a_day_that_does_not_exist_is_refused(read, series):
    with pytest.raises(ValueError, match="Write a date"):
        read(series([100] * 60), splits={"2024-02-30": 2})
