"""Which series each row of a long file belongs to."""

import json
import re
from difflib import get_close_matches
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose.core.words import counted
from nextclose.datasets.cleaning.findings import Findings
from nextclose.datasets.formats.date_column import named_column
from nextclose.datasets.formats.names import role, with_role
from nextclose.datasets.formats.numbers import SPACES, all_match, as_text, holds_numbers
from nextclose.datasets.settings import CleanSettings


def take_series(
    cells: dict[str, pa.Array], days: np.ndarray, prices: list[str], setting: str | None, file: str
) -> pd.Categorical | None:
    """Each row's series, if a column names it. Label columns are removed from `cells`."""
    if setting:
        return _labels(cells.pop(named_column(list(cells), setting, "series_column", file)))
    found = None
    for name in with_role([name for name in cells if name not in prices], "ticker", "label"):
        # A column of prices may be headed by a ticker that happens to be such a word: COIN.
        numeric = holds_numbers(cells[name])
        if numeric and (len(cells) == 1 or not all_match("[^.,]*", cells[name])):
            continue
        labels = _labels(cells[name])
        count = len(labels.categories)
        if numeric and 2 * count > max(len(days), 2) and len(pd.unique(days)) == len(days):
            continue
        del cells[name]
        # A label such as a company name marks series only if it tells rows of one date apart.
        if found is None and (role(name) == "ticker" or _splits_dates(labels, days)):
            found = labels
    return found


def _splits_dates(labels: pd.Categorical, days: np.ndarray) -> bool:
    count, numbers = len(labels.categories), days.astype(np.int64)
    return count > 1 and len(pd.unique(numbers * count + labels.codes)) > len(pd.unique(numbers))


def _labels(cells: pa.Array) -> pd.Categorical:
    """Names that differ only in case, width or padding are one. A blank repeats the name above."""
    distinct = as_text(cells).dictionary_encode()
    texts = [_unquoted(t) for t in distinct.dictionary.to_pylist()]
    keys = {text: normalize("NFKC", text).casefold() for text in texts}
    spellings = {keys[text]: text for text in sorted(texts, reverse=True)}
    names = pd.Categorical([spellings[keys[text]] or None for text in texts])
    labels = pd.Series(names.take(distinct.indices.to_numpy()))
    if labels.isna().all():
        return pd.Categorical([""] * len(labels))
    return pd.Categorical(labels.ffill().bfill() if labels.hasnans else labels)


def _unquoted(text: str) -> str:
    """0700 for `'0700` or `="0700"`, which stop a spreadsheet from making a number of it."""
    return re.sub(r"^'|^=\"(.*)\"$", r"\1", normalize("NFC", text).strip(SPACES))


def correct_tickers(
    series: pd.Categorical,
    days: np.ndarray,
    lines: np.ndarray,
    file: str,
    settings: CleanSettings,
    findings: Findings,
) -> pd.Categorical:
    """Apply `clean.rename_series`, and ask about tickers that look like typing errors.

    Such a ticker has few rows, and is spelled like a common one that lacks exactly those dates.
    """
    renames = settings.rename_series
    if changed := [name for name in series.categories if renames.get(name, name) != name]:
        for name in changed:
            rows = series == name
            note = f"Read {counted(rows.sum(), 'row')} of {name!r} as {renames[name]!r}."
            findings.note("renamed", note, int(rows.sum()), renames[name], days[rows])
        names = pd.Categorical([renames.get(name, name) for name in series.categories])
        series = names.take(series.codes)
    counts = series.value_counts()
    cases, likely = [], {}
    for name in counts.index[10 * counts <= counts.max()].difference(list(renames)):
        common = [str(other) for other in counts.index[counts >= 10 * counts[name]]]
        within = [other for other in common if other in name]
        for other in get_close_matches(name, common, cutoff=0.66) + within:
            rows, known = np.flatnonzero(series == name), days[series == other]
            # A company's earlier or later ticker lies outside the other's dates.
            inside = (days[rows] > known.min()) & (days[rows] < known.max())
            if (inside.any() or len(rows) <= 2) and not np.isin(days[rows], known).any():
                likely[name] = other
                cases.append(
                    f"{file} line {lines[rows[0]]} ({days[rows[0]]}): {name!r} has "
                    f"{counted(len(rows), 'row')}, which {other!r} lacks"
                )
                break
    if likely:
        merged, apart = (
            json.dumps(renames | names, ensure_ascii=False)
            for names in (likely, {name: name for name in likely})
        )
        findings.ask(
            f"{counted(len(likely), 'ticker')} may be mistyped",
            cases,
            "Paste one of these lines over the one under clean:\n"
            f"    rename_series: {merged}   # the same series\n"
            f"    rename_series: {apart}   # a series of its own",
        )
    return series
