"""A study that is appended to each evening, and the forecasts that it keeps."""

import hashlib
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_memory import run_study
from nextclose.core.files import write_json, write_text
from nextclose.core.tables import read_csv, write_csv
from nextclose.datasets.splits import split_rows
from nextclose.questions.close import Question
from nextclose.scoring.evaluation import evaluate
from nextclose.scoring.ledger import entries
from nextclose.scoring.track_record.issued import load_issued
from nextclose.scoring.track_record.standings import track_record

KEYS = ["series", "model", "origin_date", "horizon"]
AS_ISSUED = [*KEYS, "forecast", "lower", "upper"]


def run(desk, table):
    """Leave the results that `dvc repro` would on `table`, and return the next forecasts."""
    table = table.assign(series="series")
    ahead = evaluate(
        run_study(Question(), table, {"ridge": {"kind": "ridge", "lookbacks": [3]}})
    ).next
    write_csv(desk.root / "metrics/next.csv", ahead)
    write_json(desk.root / "metrics/verdicts.json", {"question": "close"})
    write_csv(desk.root / "data/clean/prices.csv", table)
    sums = [hashlib.md5(file.read_bytes()).hexdigest() for file in desk.root.glob("metrics/*")]
    write_text(desk.root / "dvc.lock", "\n".join(sums))
    path = desk.root / "ledger.json"
    past = entries.merge([entries.read_ledger(path)] if path.exists() else [])
    model = {"ridge": ("0123", entries.Configuration(name="ridge", settings={}))}
    entries.write_ledger(path, entries.record(past, model, table[:80], table[80:]))
    return ahead


def record_of(desk, table):
    histories = split_rows(table.assign(series="series"), *table["date"][[60, 80]]).histories()
    issued = load_issued(desk.root / "data/input/issued", "close", histories)
    return track_record(Question(), histories, issued, 0.05).forecasts


def test_only_forecasts_that_stood_before_their_outcome_are_kept(desk, table):
    desk.init(desk.save(table[:100]))
    first = run(desk, table[:100])
    assert "Kept the 3 forecasts from 2015-05-20" in desk.append(desk.save(table[90:101], "a.csv"))
    assert "not from the last row" in desk.append(desk.save(table[90:102], "a.csv"))

    run(desk, table[:102])
    with (desk.root / "metrics/next.csv").open("a") as file:
        file.write("\n")
    assert "not the result that dvc.lock records" in desk.use(desk.save(table[:103]))

    second = run(desk, table[:103])
    table["close"] *= 0.99
    assert "Kept the" not in desk.use(desk.save(table[:103]))
    assert "Kept the 3 forecasts" in desk.use(desk.save(table[:105]))

    run(desk, table[:105])
    desk.use(desk.save(table[:104]))
    run(desk, table[:104])
    assert "already been run on rows up to 2015-05-27" in desk.use(desk.save(table[:106]))

    record, expected = record_of(desk, table[:106]), pd.concat([first, second], ignore_index=True)
    pd.testing.assert_frame_equal(record[AS_ISSUED], expected[AS_ISSUED], check_dtype=False)
    np.testing.assert_allclose(record["observed"], table["close"][[100, 103]].repeat(3) / 0.99)


def test_rows_that_clean_end_hides_have_arrived(desk, table):
    desk.init(desk.save(table[:110]), end="2015-05-20")
    run(desk, table[:100])
    write_text(desk.root / "params.yaml", desk.text.replace('end: "2015-05-20"', "end: null"))
    assert "No forecast enters" in desk.append(desk.save(table[100:], "a.csv"))


def test_results_of_another_series_are_not_kept(desk, table, prices):
    other = prices(rows=120, seed=1)[["date", "close"]]
    desk.init(desk.save(table[:100]))
    run(desk, table[:100])
    assert "another series" in desk.use(desk.save(other[:100]))
    assert "on other data" in desk.append(desk.save(other[90:], "a.csv"))


def test_going_back_to_an_older_commit_neither_loses_nor_replaces_a_forecast(desk, table):
    desk.init(desk.save(table[:100]))
    older = desk.text
    run(desk, table[:100])
    desk.append(desk.save(table[90:101], "a.csv"))
    before = record_of(desk, table[:101])

    write_text(desk.root / "params.yaml", older)
    shutil.rmtree(desk.root / "data/input/issued")
    run(desk, table[5:100])
    assert "keeps the first forecasts" in desk.append(desk.save(table[90:101], "a.csv"))
    pd.testing.assert_frame_equal(record_of(desk, table[:101]), before)


@pytest.mark.slow
def test_ten_evenings(new_study, prices, tmp_path):
    """Evening 3 follows a dividend, 5 is missed, and on 7 a setting changes."""
    traded = prices(rows=310).drop(columns="series")
    bar, dividend = ["close", "open", "high", "low"], 0.992

    def export(evening):
        table = traded[: 300 + evening].copy()
        if evening >= 3:
            table.loc[:301, bar] *= dividend
        return table.round(dict.fromkeys(bar, 2))

    study = new_study(export(0))
    study.repro("evaluate")
    issued, counts = [], []
    for evening in (1, 2, 3, 4, 6, 7, 8, 9, 10):
        issued.append(read_csv(study / "metrics/next.csv"))
        export(evening).tail(20).to_csv(tmp_path / "month.csv", index=False)
        said = study.nextclose("use", "--append", tmp_path / "month.csv")
        assert ("History rescaled" in said) == (evening == 3)
        if evening == 7:
            study.set({"models.ridge.alpha": 1e-3})
        output = study.dvc("repro", *([] if evening == 10 else ["evaluate"]))
        assert ("Running stage 'train@ridge'" in output) == (evening == 7)
        counts.append(json.loads((study / "metrics/verdicts.json").read_text())["configurations"])
    assert counts == [1] * 5 + [2] * 4
    assert re.search(r"Track record so far.*ridge +9 .*settings of ridge changed", output, re.S)
    assert 'id="track-standings-table"' in (study / "report.html").read_text(encoding="utf-8")

    history = read_csv(study / "data/clean/prices.csv")
    assert history["date"].tolist() == export(10)["date"].tolist()
    np.testing.assert_allclose(history[[*bar, "volume"]], export(10)[[*bar, "volume"]], atol=0.011)
    record, issued = (
        read_csv(study / "metrics/track_record.csv"),
        pd.concat(issued, ignore_index=True),
    )
    pd.testing.assert_frame_equal(record[AS_ISSUED], issued[AS_ISSUED], check_exact=True)
    outcomes = traded["close"][[300, 301, 302, 303, 304, 306, 307, 308, 309]]
    outcomes[302] /= dividend  # Its forecast was issued before the dividend.
    np.testing.assert_allclose(record["observed"], outcomes.repeat(3), atol=0.015)

    study.dvc("remote", "add", "--default", "folder", tmp_path / "remote")
    study.commit()
    study.dvc("push")
    kept = (study / "metrics/track_record.csv").read_bytes()
    study.dvc("exp", "run", "-S", "evaluate.coverage=0.5", "evaluate")
    assert (study / "metrics/track_record.csv").read_bytes() == kept
    commits = study.run("git", "rev-list", "--all").split()
    for price in (record["forecast"].iloc[-1], record["observed"].iloc[-1]):
        assert study.run("git", "grep", "-lIwF", str(price), *commits, fails=True) == ""

    study.run("git", "clone", study.root, tmp_path / "clone")
    clone = type(study)(tmp_path / "clone")
    clone.dvc("pull", "data/input.dvc")
    assert {"clean", "train@ridge"} <= clone.repro("evaluate")
    assert (clone / "metrics/track_record.csv").read_bytes() == kept
