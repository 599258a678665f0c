"""Enter the configured models in the test ledger, before they are scored."""

from pathlib import Path

from stages.runtime import param, raw_param, run

from pydantic import PositiveInt

from nextclose.core.files import prune, read_json
from nextclose.datasets.covariates import CovariateSettings, load_joined
from nextclose.datasets.settings import CleanSettings
from nextclose.datasets.splits import Splits, SplitSettings
from nextclose.inputs.recipes import FittedInput
from nextclose.models.contract import parse_model
from nextclose.scoring.ledger.configurations import Run
from nextclose.scoring.ledger.journal import enter


def main() -> None:
    blocks, inputs = read_json("data/models.json"), Path("models/inputs").glob("*.json")
    prune("data/forecasts", blocks)
    prune("data/windows", blocks)

    cleaning = param("clean", CleanSettings)
    facts = {name: read_json(f"data/forecasts/{name}/facts.json") for name in blocks}
    counted, new = enter(
        Run(
            question=raw_param("question"),
            horizon=param("horizon", PositiveInt),
            seed=param("seed", int),
            start=cleaning.start,
            end=cleaning.end,
            resample=cleaning.resample,
            split=param("split", SplitSettings),
            joining=param("covariates", CovariateSettings),
            models={name: parse_model(name, block) for name, block in blocks.items()},
            inputs={path.stem: FittedInput.load(path) for path in inputs},
            joined=load_joined("metrics/covariates.json"),
            splits=Splits.load("data/split"),
            dropped=cleaning.drop_rows,
            checkpoints={name: own["checksum"] for name, own in facts.items() if own["checksum"]},
        )
    )
    print(f"Model configurations scored on these test dates: {counted} ({new} new).")


if __name__ == "__main__":
    run(main)
