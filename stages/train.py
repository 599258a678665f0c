"""Fit every candidate of one model. Nothing that this stage reads holds a test row."""

from pathlib import Path
from typing import Annotated

from stages.runtime import param, raw_param, run, stage_key

from pydantic import Field

from nextclose.core.parallel.engine import Engine
from nextclose.core.words import counted
from nextclose.fitting.candidates import candidate_of
from nextclose.fitting.remembered import Remembered
from nextclose.fitting.training import train_model
from nextclose.models.contract import parse_model
from nextclose.preparing.rows import Rows

Seed = Annotated[int, Field(ge=0, lt=2**30)]


def main() -> None:
    name = stage_key()
    settings = parse_model(name, raw_param(f"models.{name}"))
    rows = Rows.load(f"data/windows/{name}/fit.npz")
    engine = Engine.from_environment(keep_in=Path(".nextclose/fits", name, "train"))
    remembered = Remembered.of(name, settings)

    trained = train_model(name, settings, rows, param("seed", Seed), engine, remembered)
    remembered.save(keep_earlier=True)
    trained.save(f"models/trained/{name}")

    for number, described in enumerate(trained.record["candidates"]):
        fit, *others = described["fits"]
        facts = [counted(fit["parameters"], "parameter")] if "parameters" in fit else []
        if others:
            facts.append(f"{1 + len(others)} fits")
        elif "history" in fit:
            facts.append(f"kept epoch {fit['best_epoch']} of {fit['history'][-1]['epoch']}")
        else:
            facts += [f"{key} {value}" for key, value in fit["frozen"].items() if value is not None]
        print(f"{candidate_of(trained.record, number)}: {', '.join(facts) or 'nothing to fit'}")


if __name__ == "__main__":
    run(main)
