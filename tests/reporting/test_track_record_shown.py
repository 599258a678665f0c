"""The track record of each question's own next forecasts, in the terminal and on the page."""

from types import SimpleNamespace

import pytest

from benchmarks.in_memory import run_study
from nextclose.core.tables import read_csv, write_csv
from nextclose.questions.contract import question_named
from nextclose.reporting.page import track_record as page
from nextclose.reporting.style import Style
from nextclose.reporting.text.described import describe
from nextclose.reporting.text.terminal import show_track_record
from nextclose.scoring.evaluation import evaluate
from nextclose.scoring.track_record.issued import CLOSES, FORECASTS, last_closes, load_issued
from nextclose.scoring.track_record.standings import track_record


@pytest.mark.parametrize(("name", "count"), [("close", 2), ("volatility", 1), ("ranking", 12)])
def test_every_question_shows_its_record(prices, tmp_path, capsys, name, count):
    question, table = question_named(name)(horizon=2), prices(401, "ABCDEFGHIJKL"[:count])
    known = table[table["date"] < table["date"].max()]
    models = {"ridge": {"kind": "ridge", "lookbacks": [3], "pooled": True}}
    result = describe(evaluate(run_study(question, known, models)))
    ahead = result.next.assign(benchmark=result.next.pop("verdict") == "benchmark", question=name)
    write_csv(tmp_path / "first" / FORECASTS, ahead)
    write_csv(tmp_path / "first" / CLOSES, last_closes(known))

    histories = run_study(question, table, models).histories
    record = track_record(question, histories, load_issued(tmp_path, name, histories), 0.05)
    assert len(record.forecasts) == len(ahead)
    assert (record.forecasts["observed"].notna() == (record.forecasts["horizon"] == 1)).all()
    show_track_record(record.forecasts, record.standings, result.study)
    said = capsys.readouterr().out
    assert "no evidence" in said
    assert "nan" not in said

    for file, rows in vars(record).items():
        write_csv(tmp_path / file, rows)
    results = SimpleNamespace(
        track_record=read_csv(tmp_path / "forecasts"),
        details={"track_standings": read_csv(tmp_path / "standings")},
        verdicts=result.study,
        style=Style.of(result.study, None),
        many=count > 1,
        drawn="A",
    )
    assert len(page.standings(results).rows) == ahead["model"].nunique()
    latest = page.latest(results)
    assert len(latest.rows) == min(count, page.SERIES_SHOWN)
    assert {"Observed", "ridge"} <= set(latest.headings)
