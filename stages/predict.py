"""Make the rows of all dates, and forecast with the chosen candidate, refitting if asked to."""

from dataclasses import replace
from pathlib import Path

from stages.runtime import raw_param, run, stage_key

from nextclose.core.files import read_json, write_json
from nextclose.core.parallel.engine import Engine
from nextclose.core.periods import SPLITS
from nextclose.datasets.splits import Splits
from nextclose.fitting.choice import Choice
from nextclose.fitting.forecasting import forecast_model
from nextclose.fitting.remembered import Remembered
from nextclose.fitting.stored import save_forecasts
from nextclose.fitting.training import Trained
from nextclose.models.contract import parse_model
from nextclose.preparing.plans import Plan
from nextclose.questions.contract import load_question


def main() -> None:
    name = stage_key()
    trained = Trained.load(f"models/trained/{name}")
    settings = parse_model(name, trained.record["settings"])
    choice = Choice.model_validate(read_json(f"models/chosen/{name}.json"))
    plan, splits = Plan.load(f"data/plans/{name}.json"), Splits.load("data/split")
    question = replace(load_question(raw_param), season=plan.season)
    engine = Engine.from_environment(keep_in=Path(".nextclose/fits", name, "predict"))
    remembered = Remembered.of(name, settings)

    table, facts = forecast_model(
        question, name, settings, trained, choice, plan.input, splits, engine, remembered
    )

    save_forecasts(Path("data"), name, table, facts)
    remembered.save()
    features = trained.record["features"]
    shapes = {
        lookback: {
            split: [n, int(lookback), len(features)]
            for split, n in zip(SPLITS, counts, strict=True)
        }
        for lookback, counts in facts.windows.items()
    }
    write_json(f"data/windows/{name}/summary.json", {"features": features, "shapes": shapes})

    done = f"Forecast from {len(table) // question.horizon:,} origins"
    if choice.mixes:
        shares = (f"{member} {weight:.0%}" for member, weight in choice.mixes[-1].weights.items())
        print(f"Weights in the test: {', '.join(shares)}.")
    elif settings.pretrained:
        print(f"{done}, {remembered.made:,} of them new.")
    elif settings.refit_every:
        print(f"{done}, with weights refitted every {settings.refit_every} test dates.")
    else:
        print(f"{done}, with weights fixed.")


if __name__ == "__main__":
    run(main)
