"""Keep ledger.json in step with the journal, a copy that Git ignores.

Git and `dvc exp run` can put ledger.json back to an earlier state. They leave the journal alone,
so merging the two files brings back every configuration that was ever scored.
"""

import hashlib
import os
from pathlib import Path

from filelock import FileLock

from nextclose.core.files import output_path, write_text
from nextclose.scoring.ledger.configurations import Run, identify
from nextclose.scoring.ledger.entries import FORMAT, merge, read_ledger, record, write_ledger

LEDGER = Path("ledger.json")
JOURNAL = Path(".nextclose/journal-2.json")
# The journal of format 1 is never rewritten, so it is still valid if an upgrade is reverted.
FORMAT_1_JOURNAL = Path(".nextclose/journal.json")
# A checksum of the ledger that Git does not track. After `git checkout .` it no longer matches
# dvc.lock, so DVC runs the ledger stage again instead of trusting the older ledger.json.
STAMP = Path("data/ledger_stamp.txt")


def enter(run: Run) -> tuple[int, int]:
    """Record the models in both files. Returns the count of configurations and of new ones."""
    # DVC_ROOT is the real study, even when experiments run side by side in temporary copies.
    study = Path(os.environ.get("DVC_ROOT", "."))
    journal = output_path(study / JOURNAL)
    with FileLock(journal.with_name("journal.lock")):
        paths = (study / FORMAT_1_JOURNAL, LEDGER, journal)
        past = merge(read_ledger(path) for path in paths if path.exists())
        models = {name: identify(run, name, past.configurations) for name in run.models}
        ledger = record(past, models, run.splits.without_test().history(), run.splits.test)
        write_ledger(journal, ledger)
        write_ledger(LEDGER, ledger)
        if ledger.scored != past.scored:
            # If this is an experiment's copy, the real study's verdicts now count too few tries.
            (study / STAMP).unlink(missing_ok=True)
    write_text(STAMP, hashlib.sha256(LEDGER.read_bytes()).hexdigest() + "\n")
    assert ledger.current
    return len(ledger.current.configurations), len(ledger.configurations) - len(past.configurations)


def migrate(root: Path) -> bool:
    """Bring the study's ledger.json to the current format. Returns whether it had an older one."""
    path = root / LEDGER
    if not path.exists() or (ledger := read_ledger(path)).format == FORMAT:
        return False
    write_ledger(path, ledger.model_copy(update={"format": FORMAT}))
    return True
