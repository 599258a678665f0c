import re
from pathlib import Path

import pytest

from nextclose.core.errors import StudyError
from nextclose.datasets.settings import PROVENANCE
from nextclose.project import scaffold


def test_an_extension_freezes_the_split_and_keeps_comments_and_provenance(desk, table):
    old = desk.save(table[:100])
    desk.init(old, ticker="AAA", currency="EUR", basis="adjusted", retrieved="2020-01-01")
    comments = re.findall("#.*", desk.text)
    output = desk.use(desk.save(table, "longer.csv"))
    assert "20 rows added" in output
    assert "Froze" in output
    assert "retrain" not in output
    assert list(desk.params["split"].values()) == table["date"][[69, 84]].astype(str).tolist()
    data = desk.params["data"]
    assert [data[key] for key in ("ticker", "currency", "basis", "retrieved")] == [
        "AAA",
        "EUR",
        "adjusted",
        None,
    ]
    assert re.findall("#.*", desk.text) == comments
    assert (desk.root / "data/input/prices.csv").read_bytes() == Path(old).read_bytes()


def test_the_latest_rows_alone_do_not_replace_the_history(desk, table):
    desk.init(desk.save(table[:110]))
    before = desk.text
    with pytest.raises(StudyError, match="export the whole history"):
        desk.use(desk.save(table[100:], "recent.csv"))
    assert desk.text == before


def test_no_argument_refreshes_and_keeps_the_previous_file(desk, table):
    source = desk.save(table[:119])
    before = Path(source).read_bytes()
    desk.init(source)
    assert "No price has changed" in desk.use()
    desk.save(table)
    output = desk.use()
    assert "1 row added" in output
    assert (desk.root / re.search(r"kept in (.*)\.\n", output)[1]).read_bytes() == before


@pytest.mark.parametrize(
    ("rows", "factor", "said", "retrains"),
    [(slice(0, 109), 0.99, "rescaled by 0.99", True), ([115], 1.01, "revised on 1 date", False),
     ([3, 9], 1.01, "revised on 2 dates", True)],
)  # fmt: skip
def test_says_how_history_changed(desk, table, rows, factor, said, retrains):
    desk.init(desk.save(table.round({"close": 2})))
    table.loc[rows, "close"] *= factor
    output = desk.use(desk.save(table.round({"close": 2})))
    assert said in output
    assert ("will retrain" in output) == retrains
    assert desk.params["split"]["train_end"] == 0.7


def test_an_edit_in_place_is_accepted_and_not_undone_by_a_refresh(desk, table):
    desk.init(desk.save(table))
    table.loc[115, "close"] += 1
    table.to_csv(desk.root / "data/input/prices.csv", index=False)
    assert "revised on 1 date" in desk.use()
    accepted = desk.files()
    desk.use()
    assert desk.files() == accepted


def test_another_series_inherits_nothing(desk, table, prices):
    desk.init(
        desk.save(table.rename(columns={"close": "A"})),
        price_column=["A"],
        ticker="A",
        basis="adjusted",
        end="2015-05-01",
    )
    assert "another series" in desk.use(desk.save(prices(seed=1)[["date", "close"]]))
    assert [desk.params["data"]["ticker"], desk.params["data"]["basis"]] == [None, "unknown"]
    assert [desk.params["clean"]["price_column"], desk.params["clean"]["end"]] == [None, None]
    assert desk.params["split"]["train_end"] == 0.7


def test_the_samples_provenance_goes_and_comes_back_with_it(desk, table):
    desk.init()
    sample = desk.params
    table.to_csv(desk.root / "data/input/dropped.csv", index=False)
    desk.use("dropped.csv")
    assert not any(desk.params["data"][key] for key in PROVENANCE)
    desk.use("sample")
    assert desk.params == sample


def test_a_folder_is_refreshed_as_a_whole(desk, table):
    gone = Path(desk.save(table, "many/A.csv"))
    desk.save(table, "many/B.csv")
    desk.init(str(gone.parent))
    gone.rename(gone.with_name("C.csv"))
    desk.use()
    assert sorted(p.name for p in (desk.root / "data/input/many").iterdir()) == ["B.csv", "C.csv"]


def test_covariates_can_be_added_and_are_refreshed(desk, table):
    desk.init(desk.save(table))
    desk.use(covariates=[desk.save(table[:50], "vix.csv")])
    assert "ridge_covariates" in desk.params["models"]
    [before] = desk.params["data"]["covariates"]
    desk.save(table, "vix.csv")
    desk.use()
    [after] = desk.params["data"]["covariates"]
    assert before["sha256"] != after["sha256"]


@pytest.mark.parametrize("fault", ["unreadable", "DVC is busy"])
def test_a_failure_changes_nothing(desk, table, monkeypatch, fault):
    def fail(_):
        raise StudyError(fault)

    desk.init(desk.save(table[:100]))
    before = desk.files()
    monkeypatch.setattr(scaffold, "track_inputs", fail)
    with pytest.raises(StudyError):
        desk.use(desk.save(table[:0] if fault == "unreadable" else table))
    assert desk.files() == before


def test_many_questions_go_to_a_file_that_is_kept_until_the_series_change(desk, prices):
    table = prices(rows=120, series=[f"T{number}" for number in range(12)])
    table = table[["series", "date", "close"]]
    wrong = table.assign(close=table["close"].mask(table.index % 120 == 50, table["close"] * 100))
    file = desk.root / "answers.csv"
    assert "needs your answer in answers.csv" in desk.init(
        desk.save(wrong[table.index % 120 < 110])
    )
    file.write_text(re.sub(r".*UNCHECKED.*\n", "", file.read_text()))

    wrong.loc[115, "close"] *= 100
    assert "1 price may be wrong" in desk.use(desk.save(wrong))
    assert file.read_text().count("rescale_rows") == 12
    assert "Cleared answers.csv" in desk.use(desk.save(prices(rows=120, seed=1), "other.csv"))
    assert file.read_text() == "row,answer,factor,finding\n"
