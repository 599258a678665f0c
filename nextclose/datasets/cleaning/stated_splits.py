"""The splits that a file itself records, in a previous close, a split ratio or a running factor."""

import numpy as np
import pandas as pd

from nextclose.datasets.cleaning.findings import Findings
from nextclose.datasets.cleaning.layouts import ADJUSTED
from nextclose.datasets.cleaning.rules import previous
from nextclose.datasets.formats.names import with_role

# A working column: new shares for one, where the file records a split that its prices still show.
STATED_SPLIT = "\nstated split"
SMALLEST = np.log(1.08)  # A smaller step is far more often a cash dividend.


def with_stated_splits(table: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    names, close = list(table), table["close"].to_numpy()
    stated = np.full(len(table), np.nan)
    for name in with_role(names, "adjustment factor", "split ratio"):
        values = table[name].where(table[name] > 0).to_numpy()
        if with_role([name], "adjustment factor"):
            values = previous(table, values) / values
        # Vendors differ on whether a factor divides or multiplies, so the price's move decides.
        fall, size = np.log(previous(table, close) / close), np.abs(np.log(values))
        still_shown = (size > SMALLEST) & (np.abs(np.abs(fall) - size) < size / 2)
        stated = np.where(still_shown, np.exp(np.sign(fall) * size), stated)
    for name in with_role(names, "previous close")[:1]:
        # An exchange restates the previous close on the first day after a split or dividend.
        given = table[name].where((table[name] > 0) & ~table[ADJUSTED]).to_numpy()
        ratio = previous(table, close) / given
        size = np.abs(np.log(ratio))
        # If it seldom matches, it refers to days that are not in the file, as in weekly rows.
        if (size < 0.005).sum() >= 2 * (size >= 0.005).sum():
            stated = np.where((size > SMALLEST) & np.isnan(stated), ratio, stated)
            note = (
                "The previous close of {rows} differs a little from the close before, as after "
                "a dividend. Nothing was adjusted."
            )
            findings.note_rows("previous_close", note, table[(size >= 0.005) & (size <= SMALLEST)])
    return table.assign(**{STATED_SPLIT: stated})
