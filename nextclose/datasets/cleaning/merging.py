"""Merges short bars into longer ones, such as hours into a day, with a rule for each column."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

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
    if rule := RULE_BY_ROLE.get(str(role(name)).removeprefix("adjusted ")):
        return rule
    return "sum" if TOTAL.search(fold(name)) and not NOT_A_TOTAL.search(fold(name)) else None


def merge_bars(
    bars: pd.DataFrame, period: np.ndarray | pd.Index, chosen: Mapping[str, MergeRule]
) -> tuple[pd.DataFrame, list[str]]:
    """One row for each `period` of `bars`, which are numeric columns in order of time.

    Also returns the columns that have no rule and vary within a period. These hold the period's
    last value, which is wrong for a count or a return.
    """
    groups = bars.groupby(period)
    merged, unknown = {}, []
    for name in bars.columns:
        rule = merge_rule(name, chosen)
        if rule is None and (groups[name].max() > groups[name].min()).any():
            unknown.append(name)
        merged[name] = groups[name].agg(rule or "last").where(groups[name].count() > 0)
    return pd.DataFrame(merged), unknown
