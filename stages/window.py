"""Turn the splits into one model's rows: a file to fit on, with no test row, and one with all."""

from dataclasses import replace
from pathlib import Path

from stages.runtime import raw_param, run, stage_key

from nextclose.core.files import write_json
from nextclose.core.parallel.engine import Engine
from nextclose.core.tables import write_csv
from nextclose.datasets.splits import Splits
from nextclose.preparing import windowing
from nextclose.preparing.plans import Plan
from nextclose.questions.contract import load_question


def main() -> None:
    name = stage_key()
    plan = Plan.load(f"data/plans/{name}.json")
    fitted, lookbacks = plan.input, plan.lookbacks
    question = replace(load_question(raw_param), season=plan.season)
    splits = Splits.load("data/split")

    target = fitted.settings.target if fitted else "level"
    windowing.check_room(splits, target, lookbacks[-1], question.horizon, name)

    folder = Path("data/windows", name)
    engine = Engine.from_environment()
    windowing.make_rows(question, fitted, splits.without_test(), engine).save(folder / "fit.npz")
    rows = windowing.make_rows(question, fitted, splits, engine)
    rows.save(folder / "all.npz")
    shapes = {lookback: windowing.shapes(rows, lookback) for lookback in lookbacks}
    write_csv(folder / "sample.csv", windowing.worked_sample(rows, splits, lookbacks[0]))
    write_json(folder / "summary.json", {"features": rows.features, "shapes": shapes})

    if not fitted:
        print("This model has no input, so its rows hold the series' own values.")
        return
    print("(samples, time steps, features)")
    for lookback, by_split in shapes.items():
        each = "  ".join(f"{split} {tuple(shape)}" for split, shape in by_split.items())
        print(f"lookback {lookback}: {each}")


if __name__ == "__main__":
    run(main)
