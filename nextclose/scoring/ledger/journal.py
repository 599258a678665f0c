"""Keep ledger.json in step with the journal, a copy that Git ignores.

Git and `dvc exp run` can put ledger.json back to an earlier state. They leave the journal alone,
so merging the two files brings back every configuration that was ever scored.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from nextclose.core.files import output_path, write_text
from nextclose.datasets.splits import Splits
from nextclose.scoring.ledger.entries import merge, read_ledger, record, write_ledger

LEDGER = Path("ledger.json")
JOURNAL = Path(".nextclose/journal.json")
# A checksum of the ledger that Git does not track. After `git checkout .` it no longer matches
# dvc.lock, so DVC runs the ledger stage again instead of trusting the older ledger.json.
STAMP = Path("data/ledger_stamp.txt")


def enter(models: Mapping[str, dict[str, Any]], splits: Splits) -> tuple[int, int]:
    """Record `models` in both files. Returns the count of configurations, and how many are new."""
    # DVC_ROOT is the real study, even when experiments run side by side in temporary copies.
    study = Path(os.environ.get("DVC_ROOT", "."))
    journal = output_path(study / JOURNAL)
    with FileLock(journal.with_suffix(".lock")):
        past = merge(read_ledger(path) for path in (LEDGER, journal) if path.exists())
        ledger = record(past, models, splits.without_test().history(), splits.test)
        write_ledger(journal, ledger)
        write_ledger(LEDGER, ledger)
        if ledger.scored != past.scored:
            # If this is an experiment's copy, the real study's verdicts now count too few tries.
            (study / STAMP).unlink(missing_ok=True)
    write_text(STAMP, hashlib.sha256(LEDGER.read_bytes()).hexdigest() + "\n")
    assert ledger.current
    return len(ledger.current.configurations), len(ledger.configurations) - len(past.configurations)
