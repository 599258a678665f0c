"""Turn the splits into one model's rows: a file to fit on, with no test row, and one with all."""

from pathlib import Path

from stages.runtime import param, raw_param, run, stage_key

from nextclose.core.files import write_json
from nextclose.core.forecasters import Lookbacks
from nextclose.core.tables import write_csv
from nextclose.datasets.splits import Splits
from nextclose.inputs.recipes import FittedInput
from nextclose.preparing import windowing
from nextclose.questions.contract import load_question


def main() -> None:
    name = stage_key()
    lookbacks = sorted(set(param(f"models.{name}.lookbacks", Lookbacks)))
    question = load_question(raw_param)
    fitted = FittedInput.load(f"models/inputs/{raw_param(f'models.{name}.input')}.json")
    splits = Splits.load("data/split")

    windowing.check_room(splits, fitted.settings.target, lookbacks[-1], question.horizon, name)
    rows = windowing.make_rows(question, fitted, splits)
    shapes = {lookback: windowing.shapes(rows, lookback) for lookback in lookbacks}

    folder = Path("data/windows", name)
    windowing.make_rows(question, fitted, splits.without_test()).save(folder / "fit.npz")
    rows.save(folder / "all.npz")
    write_csv(folder / "sample.csv", windowing.worked_sample(rows, splits, lookbacks[0]))
    write_json(folder / "summary.json", {"features": rows.features, "shapes": shapes})

    print("(samples, time steps, features)")
    for lookback, by_split in shapes.items():
        each = "  ".join(f"{split} {tuple(shape)}" for split, shape in by_split.items())
        print(f"lookback {lookback}: {each}")


if __name__ == "__main__":
    run(main)
