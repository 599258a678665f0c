"""Enter the configured models in the test ledger, before they are scored."""

from stages.runtime import param, raw_param, run

from pydantic import PositiveInt

from nextclose.core.files import prune
from nextclose.datasets.covariates import CovariateSettings
from nextclose.datasets.splits import Splits
from nextclose.inputs.recipes import InputSettings
from nextclose.models.contract import parse_model
from nextclose.scoring.ledger.configurations import describe
from nextclose.scoring.ledger.journal import enter


def main() -> None:
    blocks = raw_param("models")
    prune("data/forecasts", blocks)
    prune("data/windows", blocks)

    splits = Splits.load("data/split")
    joining = param("covariates", CovariateSettings)
    seed, horizon = param("seed", int), param("horizon", PositiveInt)
    models = {}
    for name, block in blocks.items():
        model = parse_model(name, block)
        recipe = param(f"inputs.{model.input}", InputSettings)
        models[name] = describe(model, recipe, joining, seed, horizon, splits.train)

    counted, new = enter(models, splits)
    print(f"Model configurations scored on these test dates: {counted} ({new} new).")


if __name__ == "__main__":
    run(main)
