"""Score every model beside the benchmarks, and say whether any gain is real."""

from dataclasses import replace
from pathlib import Path

from stages.runtime import param, raw_param, run

from nextclose.core.files import read_json, write_json
from nextclose.core.parallel.engine import Engine
from nextclose.core.tables import write_csv
from nextclose.datasets.covariates import assumed_delays
from nextclose.datasets.fetch.sources import ISSUED
from nextclose.datasets.splits import Splits
from nextclose.fitting.stored import load_stored
from nextclose.questions.contract import load_question
from nextclose.reporting.text.described import describe
from nextclose.reporting.text.terminal import show, show_track_record
from nextclose.scoring.evaluation import evaluate
from nextclose.scoring.ledger.entries import configurations_tried
from nextclose.scoring.lineup import line_up
from nextclose.scoring.settings import EvaluateSettings
from nextclose.scoring.track_record.issued import load_issued
from nextclose.scoring.track_record.standings import track_record


def main() -> None:
    question, settings = load_question(raw_param), param("evaluate", EvaluateSettings)
    question = replace(question, calendar=raw_param("data.calendar"))
    histories = Splits.load("data/split").histories()
    benchmarks, models, forecasts = load_stored(Path("data"), read_json("data/models.json"))
    tried = configurations_tried(Path("ledger.json"))
    assumed = assumed_delays("metrics/covariates.json")

    scoring = line_up(question, histories, forecasts, benchmarks, models, settings, tried, assumed)
    result = describe(evaluate(replace(scoring, engine=Engine.from_environment())))

    for name, figures in result.leaderboard().items():
        write_json(f"metrics/test/{name}.json", figures)
    write_json("metrics/verdicts.json", result.verdicts)
    for name in ("scores", "predictions", "test_predictions", "next"):
        write_csv(f"metrics/{name}.csv", getattr(result, name))
    for name, table in result.details.items():
        write_csv(f"metrics/details/{name}.csv", table)
    show(result, raw_param("data.currency"))

    issued = load_issued(Path(ISSUED), question.name, histories)
    record = track_record(question, histories, issued, settings.significance)
    write_csv("metrics/track_record.csv", record.forecasts)
    if len(record.standings):
        write_csv("metrics/details/track_standings.csv", record.standings)
    show_track_record(record.forecasts, record.standings, result.study)


if __name__ == "__main__":
    run(main)
