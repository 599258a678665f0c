"""Newer rows added to a study's data in memory, once they are known to continue it."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import write_moment
from nextclose.core.params import value_at
from nextclose.core.settings import parse
from nextclose.datasets.cleaning.answers import AnswerFile
from nextclose.datasets.cleaning.clocks import load_clock
from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.cleaning.pieces import join_pieces
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.datasets.columns import COVARIATE, MARKET_COLUMNS, label
from nextclose.datasets.covariates import CovariateSettings, join_covariates, load_covariates
from nextclose.datasets.membership import load_membership
from nextclose.datasets.settings import CleanSettings, DataSettings
from nextclose.datasets.splits import Splits, split_rows
from nextclose.inputs.recipes import FittedInput
from nextclose.questions.contract import load_question

Data: TypeAlias = pd.DataFrame | str | Path

# The keys of `clean` that hold for a table too, which has no file's layout.
KEPT_FOR_TABLES = {
    "real_moves", "drop_rows", "mismatched_bars", "resample", "unfinished", "merge_columns",
    "closes_at",
}  # fmt: skip


def extend(
    root: Path,
    params: dict[str, Any],
    known: pd.DataFrame,
    tested: Splits,
    prices: Data,
    covariates: dict[str, Data],
) -> Splits:
    """The `tested` splits of the `known` prices, with the newer rows at the end of the test."""
    names = list(known["series"].unique())
    files = load_covariates(root / "data/clean")
    for name in covariates.keys() - dict(files).keys():
        own = ", ".join(dict(files)) or "none"
        raise StudyError(f"The study has no covariate file called {name!r}. It has: {own}.")

    clean = parse(CleanSettings, params["clean"], "clean").model_copy(update={"end": None})
    clean = AnswerFile.read(root).added_to(clean)
    data = parse(DataSettings, params["data"], "data")
    ticker = names[0] if len(names) == 1 else None
    clock = load_clock(root)
    with tempfile.TemporaryDirectory() as folder:

        def as_file(given: Data) -> tuple[Path, CleanSettings]:
            """A table is checked by the same reader as a file, but has the clean column names."""
            if not isinstance(given, pd.DataFrame):
                if not Path(given).exists():
                    raise StudyError(f"{given} does not exist. Pass a file, a folder or a table.")
                return Path(given), clean
            path = Path(folder, "table.parquet")
            (given.reset_index() if given.index.dtype.kind == "M" else given).to_parquet(
                path, index=False
            )
            kept = clean.model_dump(include=KEPT_FOR_TABLES)
            zone = clock.zone if clock else None
            return path, CleanSettings(**kept).model_copy(update={"time_zone": zone})

        cleaned = read_prices(
            *as_file(prices), kind=data.kind, basis=data.basis, ticker=ticker, continuing=clock
        )
        newer = _whole_bars(cleaned.prices, cleaned.record)
        for number, (name, table) in enumerate(files):
            if name in covariates:
                more, about = read_covariate(*as_file(covariates[name]), names, cleaned)
                # A day that was merged from intraday bars may have been only partly known.
                last = max(known["date"].max(), more["date"].min())
                settled, more = table[table["date"] <= last], _whole_bars(more, about)
                files[number] = (name, _continued(settled, more, covariates[name], False))

    rows = _continued(known, newer, prices, True)
    train_end = tested.train["date"].max()
    joining = parse(CovariateSettings, params["covariates"], "covariates")
    rows, _ = join_covariates(rows, files, joining, train_end, data.kind)
    validation_end = tested.validation["date"].max() if len(tested.validation) else None
    question = load_question(partial(value_at, params))
    rows = question.with_universe(rows, load_membership(root / "data/clean"))
    return question.with_columns(split_rows(rows, train_end, validation_end))


def _whole_bars(table: pd.DataFrame, record: dict[str, Any]) -> pd.DataFrame:
    """If the rows were merged from shorter bars, only the close of the first can be trusted."""
    if all(decision["kind"] != "resampled" for decision in record["decisions"]):
        return table
    first = table["date"] == table["date"].min()
    others = table.columns.difference(["series", "date", "close"])
    return table.assign(**{name: table[name].mask(first) for name in others})


def _continued(
    known: pd.DataFrame, newer: pd.DataFrame, given: Data, are_prices: bool
) -> pd.DataFrame:
    """`known` and the rows after it. Its scale must stay, since scalers were fitted on it."""
    file = "The table" if isinstance(given, pd.DataFrame) else Path(given).name
    table, (joined,) = join_pieces(known, [(file, newer)], are_prices)
    for series in joined.new_series:
        raise StudyError(f"The study has no series called {series!r}. Leave its rows out.")
    for name, factor in joined.factors.items():
        option = "--append" if are_prices else "--append --covariate"
        raise StudyError(
            f"{file} has {name} at {factor:.6g} times the study's values, so a dividend or split "
            f"rescaled them. Run `nextclose use {option}` on the new file, then `dvc repro`."
        )
    return table


def require_columns(fitted: FittedInput, tested: Splits, extended: Splits) -> None:
    """Refuse newer rows that lack an input, which would silently get its training mean."""
    before, after = (s.history().groupby("series").tail(1) for s in (tested, extended))
    indicators_read = MARKET_COLUMNS if fitted.settings.features else ()
    for column in (*fitted.forms, *(name for name in indicators_read if name in before)):
        lost = after[after[column].isna().to_numpy() & before[column].notna().to_numpy()]
        if len(lost):
            where = "covariates" if column.startswith(COVARIATE) else "prices"
            raise StudyError(
                f"The input {fitted.name} needs {label(column)!r}, which has no recent value on "
                f"{write_moment(lost['date'].iloc[0])}. Pass newer values of it in {where}."
            )
