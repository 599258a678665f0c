"""Score every model beside the benchmarks, and say whether any gain is real."""

from pathlib import Path

from stages.runtime import param, raw_param, run

from pydantic import PositiveInt

from nextclose.core.files import read_json, write_json
from nextclose.core.tables import read_table, write_csv
from nextclose.datasets.splits import Splits
from nextclose.reporting.text.terminal import show
from nextclose.scoring.evaluation import evaluate
from nextclose.scoring.ledger.entries import configurations_tried, twins_in
from nextclose.scoring.settings import EvaluateSettings, Kind


def main() -> None:
    models = raw_param("models")
    explained = {model: Path(f"data/forecasts/{model}/explanation.json") for model in models}
    windows = {model: read_json(f"data/windows/{model}/summary.json") for model in models}
    result = evaluate(
        Splits.load("data/split").tables(),
        {model: read_table(f"data/forecasts/{model}/forecasts.parquet") for model in models},
        param("evaluate", EvaluateSettings),
        horizon=param("horizon", PositiveInt),
        kind=param("data.kind", Kind),  # type: ignore[arg-type]
        configurations=configurations_tried(Path("ledger.json")),
        outside_range={model: own["outside_training_range"] for model, own in windows.items()},
        missing_inputs={model: own["missing_in_test"] for model, own in windows.items()},
        twins=twins_in(Path("ledger.json")),
        explanations={model: read_json(path) for model, path in explained.items() if path.exists()},
    )

    for name, figures in result.leaderboard().items():
        write_json(f"metrics/test/{name}.json", figures)
    write_json("metrics/verdicts.json", result.verdicts)
    write_csv("metrics/scores.csv", result.scores)
    write_csv("metrics/predictions.csv", result.predictions)
    write_csv("metrics/test_predictions.csv", result.test_predictions)
    write_csv("metrics/next.csv", result.next)
    for name, table in result.details.items():
        write_csv(f"metrics/details/{name}.csv", table)
    show(result, raw_param("data.currency"))


if __name__ == "__main__":
    run(main)
