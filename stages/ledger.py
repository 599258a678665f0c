"""Enter the configured models in the test ledger, before they are scored."""

import hashlib
import os
from pathlib import Path

from stages.runtime import param, raw_param, run

from filelock import FileLock
from pydantic import PositiveInt

from nextclose.core.files import output_path, prune, write_text
from nextclose.datasets.covariates import CovariateSettings
from nextclose.datasets.splits import Splits
from nextclose.inputs.recipes import InputSettings
from nextclose.models.contract import parse_model
from nextclose.scoring.ledger.configurations import describe
from nextclose.scoring.ledger.entries import merge, read_ledger, record, write_ledger

# An output that Git does not track. After `git checkout .` it no longer matches dvc.lock, which
# makes DVC run this stage again instead of trusting the older ledger.json.
STAMP = "data/ledger_stamp.txt"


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

    # Git and `dvc exp run` put ledger.json back to an earlier state, but leave the journal alone.
    # DVC_ROOT is the real study even when an experiment runs in a temporary copy, beside others.
    study, committed = Path(os.environ.get("DVC_ROOT", ".")), Path("ledger.json")
    journal = output_path(study / ".nextclose" / "journal.json")
    with FileLock(journal.with_suffix(".lock")):
        past = merge(read_ledger(path) for path in (committed, journal) if path.exists())
        ledger = record(past, models, splits.without_test().history(), splits.test)
        write_ledger(journal, ledger)
        write_ledger(committed, ledger)
        if ledger.scored != past.scored:
            # If this is an experiment's copy, the real study's verdicts now count too few tries.
            (study / STAMP).unlink(missing_ok=True)
    write_text(STAMP, hashlib.sha256(committed.read_bytes()).hexdigest() + "\n")

    assert ledger.current
    print(
        f"Model configurations scored on these test dates: {len(ledger.current.configurations)} "
        f"({len(ledger.configurations) - len(past.configurations)} new)."
    )


if __name__ == "__main__":
    run(main)
