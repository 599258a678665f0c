"""Fit one input's scalers and preprocessing steps. It reads training rows and no others."""

from stages.runtime import param, raw_param, run, stage_key

from nextclose.core.parallel.engine import Engine
from nextclose.core.tables import read_table
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings


def main() -> None:
    name = stage_key()
    settings = param(f"inputs.{name}", InputSettings)
    train = read_table("data/split/train.parquet")

    kind, calendar = raw_param("data.kind"), raw_param("data.calendar")
    fitted = fit_input(
        name, settings, train, kind, calendar=calendar, engine=Engine.from_environment()
    )
    fitted.save(f"models/inputs/{name}.json")

    print(f"Fitted a {settings.scaler} scaler on {len(train):,} training rows.")
    if fitted.dropped:
        print(
            f"Dropped {len(fitted.dropped)} empty, constant or repeated features, listed in "
            f"models/inputs/{name}.json."
        )
    for step in fitted.steps:
        print(f"{step.kind}: {'appends' if step.append else 'leaves'} {len(step.outputs)} features")


if __name__ == "__main__":
    run(main)
