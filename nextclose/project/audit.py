"""`nextclose audit`: look for look-ahead in this study, its own models and features included."""

import tempfile
from pathlib import Path

from nextclose.project.checking.audit import audit_study

LIMITS = """
No look-ahead found. What an audit cannot check:
- when a covariate was really published, or whether it was revised since;
- faint look-ahead already inside your files, such as later-adjusted prices;
- whether you chose the series, dates or settings with hindsight (the ledger counts the settings);
- a leak that shows only at dates other than these cuts."""


def audit(root: Path) -> None:
    print(
        "Rerunning scratch copies with later values changed; allow three cold runs ...", flush=True
    )
    with tempfile.TemporaryDirectory(prefix="nextclose-audit-") as scratch:
        for passed in audit_study(root, Path(scratch)):
            print(f"ok  {passed}", flush=True)
    print(LIMITS)
