"""Turn the splits into one model's rows: a file to fit on, with no test row, and one with all."""

from pathlib import Path

from stages.runtime import param, raw_param, run, stage_key

from pydantic import PositiveInt

from nextclose.core.files import write_json
from nextclose.core.forecasters import Lookbacks
from nextclose.core.tables import write_csv
from nextclose.datasets.splits import Splits
from nextclose.inputs.recipes import FittedInput
from nextclose.preparing import windowing


def main() -> None:
    name = stage_key()
    lookbacks = sorted(set(param(f"models.{name}.lookbacks", Lookbacks)))
    horizon = param("horizon", PositiveInt)
    fitted = FittedInput.load(f"models/inputs/{raw_param(f'models.{name}.input')}.json")
    splits = Splits.load("data/split")

    windowing.check_room(splits, fitted.settings.target, lookbacks[-1], horizon, name)
    rows = windowing.make_rows(fitted, splits, horizon)
    shapes = {lookback: windowing.shapes(rows, lookback) for lookback in lookbacks}

    folder = Path("data/windows", name)
    windowing.make_rows(fitted, splits.without_test(), horizon).save(folder / "fit.npz")
    rows.save(folder / "all.npz")
    write_csv(folder / "sample.csv", windowing.worked_sample(rows, lookbacks[0]))
    summary = {
        "features": rows.features,
        "shapes": shapes,
        "outside_training_range": windowing.outside_training_range(fitted, splits),
        "missing_in_test": windowing.missing_in_test(fitted, splits),
    }
    write_json(folder / "summary.json", summary)

    print("(samples, time steps, features)")
    for lookback, by_split in shapes.items():
        each = "  ".join(f"{split} {tuple(shape)}" for split, shape in by_split.items())
        print(f"lookback {lookback}: {each}")


if __name__ == "__main__":
    run(main)
