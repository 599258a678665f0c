"""Release 0.1.0 made days of intraday bars through `clean.duplicates`; now `resample` does."""

from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap

from nextclose.core.errors import StudyError
from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.datasets.columns import KEYS, MARKET_COLUMNS, REALISED_VARIANCE
from nextclose.datasets.settings import CleanSettings, Source
from nextclose.datasets.versions.store import find_version
from nextclose.project import params_file


def resample_intraday_bars(params: CommentedMap, root: Path) -> str | None:
    """Set what gives the same clean tables as before, if `duplicates` was merging bars."""
    keep = (params.get("clean") or {}).get("duplicates")
    if keep not in ("first", "last"):
        return None
    data, clean = params_file.data_settings(params)
    prices = _intraday_columns(root, data, clean, is_covariate=False)
    covariates = [_intraday_columns(root, pin, clean, is_covariate=True) for pin in data.covariates]
    changes: dict[str, Any] = {}
    # With `last`, the open, high, low and volume spanned the day. All else came from one bar.
    spanning = MARKET_COLUMNS if keep == "last" else ()
    rules = {name: keep for name in prices or [] if name not in spanning}
    rules |= {name: keep for names in covariates for name in names or [] if name not in spanning}
    if prices is not None:
        changes |= {"resample": "daily", "unfinished": "keep"}
        rules[REALISED_VARIANCE] = "drop"
    if any(names is not None for names in covariates):
        changes["closes_at"] = "24:00"
    if not changes:
        return None
    params_file.update(params["clean"], changes | {"merge_columns": rules})
    return (
        f"clean.duplicates: {keep} no longer merges intraday bars into days, so "
        f"{', '.join(changes)} and merge_columns are now set under clean to do as it did."
    )


def _intraday_columns(
    root: Path, pin: Source, clean: CleanSettings, is_covariate: bool
) -> list[str] | None:
    """The columns of the file, or None if it has one row a day.

    A file that is not at hand counts as intraday, since the new settings leave daily rows alone.
    """
    path = find_version(root, pin)
    try:
        if path and is_covariate:
            _, record = read_covariate(path, clean, [])
            merged = any(decision["kind"] == "resampled" for decision in record["decisions"])
            return record["columns"] if merged else None
        if path:
            cleaned = read_prices(path, clean, kind="quantity", ask=False)
            return list(cleaned.prices.columns.drop(list(KEYS))) if cleaned.clock else None
    except StudyError:
        pass
    return [] if is_covariate else [name for name in MARKET_COLUMNS if name != REALISED_VARIANCE]
