"""Forecast from every origin with one model's chosen candidate, refitting if that is asked for."""

from pathlib import Path

from stages.runtime import raw_param, run, stage_key

from nextclose.core.files import read_json
from nextclose.core.parallel.engine import Engine
from nextclose.datasets.splits import Splits
from nextclose.fitting.forecasting import forecast_model
from nextclose.fitting.stored import save_forecasts
from nextclose.fitting.training import Trained
from nextclose.inputs.recipes import FittedInput
from nextclose.models.contract import parse_model
from nextclose.preparing.rows import Rows
from nextclose.questions.contract import load_question


def main() -> None:
    name = stage_key()
    settings = parse_model(name, raw_param(f"models.{name}"))
    trained = Trained.load(f"models/trained/{name}")
    chosen = read_json(f"models/chosen/{name}.json")["candidate"]
    rows = Rows.load(f"data/windows/{name}/all.npz")
    fitted = FittedInput.load(f"models/inputs/{settings.input}.json")
    question, splits = load_question(raw_param), Splits.load("data/split")
    engine = Engine.from_environment(keep_in=Path(".nextclose/fits", name, "predict"))

    table, facts = forecast_model(
        question, name, settings, trained, chosen, fitted, splits, rows, engine
    )

    save_forecasts(Path("data"), name, table, facts)
    how = f"refitted every {settings.refit_every} test dates" if settings.refit_every else "fixed"
    print(f"Forecast from {len(table) // rows.horizon:,} origins, with weights {how}.")


if __name__ == "__main__":
    run(main)
