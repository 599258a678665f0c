"""Turn the training and validation splits into one model's rows. It reads no test row."""

from dataclasses import replace
from pathlib import Path

from stages.runtime import raw_param, run, stage_key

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
    splits = Splits.load("data/split", with_test=False)

    target = fitted.settings.target if fitted else "level"
    windowing.check_room(splits, target, lookbacks[-1], question.horizon, name)

    folder = Path("data/windows", name)
    rows = windowing.make_rows(question, fitted, splits, Engine.from_environment())
    rows.save(folder / "fit.npz")
    write_csv(folder / "sample.csv", windowing.worked_sample(rows, splits, lookbacks[0]))

    if not fitted:
        print("This model has no input, so its rows hold the series' own values.")
        return
    print("(samples, time steps, features)")
    for lookback in lookbacks:
        train, validation, _ = (
            (count, lookback, len(rows.features))
            for count in windowing.count_windows(rows, lookback)
        )
        print(f"lookback {lookback}: train {train}  validation {validation}")


if __name__ == "__main__":
    run(main)
