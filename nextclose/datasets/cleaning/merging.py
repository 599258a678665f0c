"""Merges short bars into longer ones, such as hours into a day, with a rule for each column."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from nextclose.core.words import listed
from nextclose.datasets.cleaning.findings import Findings
from nextclose.datasets.columns import REALISED_VARIANCE
from nextclose.datasets.formats.names import PRICE_ROLES, fold, role
from nextclose.datasets.settings import MergeRule

RULE_BY_ROLE: dict[str, MergeRule] = {
    "open": "first",
    "high": "max",
    "low": "min",
    "volume": "sum",
    "previous close": "first",
    **dict.fromkeys(PRICE_ROLES, "last"),
}
# Names of amounts traded during a bar, and the words that make such a name mean something else.
TOTAL = re.compile(
    r"volume|tickvol|(base|quote).?vol|trades|trade.?count|numtrd|^count$|transactions|turnover"
    r"|^amount$|成交[量额額金笔筆]"
)
NOT_A_TOTAL = re.compile(
    r"%|率|avg|average|mean|ratio|rate|weighted|price|change|cum|24|(?<![a-z])([se]?ma|per|rel|log)"
    r"(?![a-z])"
)


def merge_rule(name: str, chosen: Mapping[str, MergeRule]) -> MergeRule | None:
    """How the column `name` is merged: as `chosen` by the user, or else as its name shows."""
    if name in chosen:
        return chosen[name]
    if name == REALISED_VARIANCE:
        return "sum"
    if rule := RULE_BY_ROLE.get(str(role(name)).removeprefix("adjusted ")):
        return rule
    return "sum" if TOTAL.search(fold(name)) and not NOT_A_TOTAL.search(fold(name)) else None


def merge_columns(
    bars: pd.DataFrame,
    period: np.ndarray | pd.Index,
    chosen: Mapping[str, MergeRule],
    are_prices: bool,
    findings: Findings,
) -> pd.DataFrame:
    """One row for each `period` of `bars`, which are numeric columns in order of time.

    A covariate with no rule keeps its latest reading. In a price file it may be a count or a
    return for the last bar alone, so it is left out if it varies within a period.
    """
    groups = bars.groupby(period)
    merged, unknown = {}, []
    for name in bars.columns:
        rule = merge_rule(name, chosen)
        if rule is None and (groups[name].max() > groups[name].min()).any():
            unknown.append(name)
            rule = "drop" if are_prices else "last"
        if rule != "drop":
            merged[name] = groups[name].agg(rule or "last").where(groups[name].count() > 0)
    if unknown:
        action = "Left out" if are_prices else "Kept each day's last value of"
        note = (
            f"{action} {listed([repr(name) for name in unknown], 50)} in merging bars. "
            "clean.merge_columns can give a column its rule: first, last, min, max, sum or mean."
        )
        findings.note("unmerged_columns", note, len(unknown))
    return pd.DataFrame(merged, index=groups.size().index)
