import pandas as pd
import pytest

from nextclose.core.errors import StudyError
from nextclose.datasets.splits import Splits, SplitSettings, boundaries, split_rows


def split(table, **settings):
    return split_rows(table, *boundaries(table["date"], SplitSettings(**settings)))


def test_shares_are_rounded_down_exactly(prices):
    summary = split(prices(90)).summary()
    assert summary["train"] == {"first": "2015-01-01", "last": "2015-03-30", "dates": 63}
    assert summary["validation"] == {"first": "2015-03-31", "last": "2015-04-16", "dates": 13}
    assert summary["test"] == {"first": "2015-04-17", "last": "2015-05-06", "dates": 14}


def test_a_date_on_a_weekend_ends_the_split_on_friday(prices):
    summary = split(prices(90), train_end="2015-03-01", validation_end=None).summary()
    assert summary["train"]["last"] == "2015-02-27"
    assert summary["validation"] == {"first": None, "last": None, "dates": 0}
    assert summary["test"]["first"] == "2015-03-02"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"train_end": "2014-01-01"}, "split.train_end is 2014-01-01, which leaves 0 training"),
        ({"train_end": "2030-01-01"}, "split.train_end is 2030-01-01, which leaves no later"),
        ({"validation_end": 0.7}, "split.validation_end is 0.7, which leaves no validation"),
        ({"validation_end": "2030-01-01"}, "leaves no test dates"),
    ],
)
def test_an_empty_split_is_refused(prices, settings, expected):
    with pytest.raises(StudyError, match=expected):
        split(prices(90), **settings)


def test_series_share_one_calendar_and_short_ones_are_listed(prices):
    table = prices(400, ["early", "full", "late", "too_late"])
    row = table.groupby("series").cumcount()
    first = table["series"].map({"early": 0, "full": 0, "late": 100, "too_late": 270})
    splits = split(table[(row >= first) & ((table["series"] != "early") | (row < 335))])
    assert splits.left_out == {"too_late": "10 rows in the train split, and 140 are needed"}
    assert splits.train.groupby("series")["date"].max().nunique() == 1
    assert splits.train["date"].max() < splits.validation["date"].min()
    assert set(splits.validation["series"]) == {"early", "full", "late"}
    assert set(splits.test["series"]) == {"full", "late"}


def test_appended_rows_change_no_byte_of_the_earlier_files(prices, tmp_path):
    table, dates = prices(400), {"train_end": "2015-12-31", "validation_end": "2016-03-31"}
    split(table[:380], **dates).save(tmp_path / "short")
    split(table, **dates).save(tmp_path / "long")
    for name in ("train.parquet", "validation.parquet"):
        assert (tmp_path / "short" / name).read_bytes() == (tmp_path / "long" / name).read_bytes()
    pd.testing.assert_frame_equal(Splits.load(tmp_path / "long").history(), table)
