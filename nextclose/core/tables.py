"""Tables on disk: CSV for people, Parquet between stages. Both keep every bit of a number."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from nextclose.core.files import output_path
from nextclose.core.moments import has_times

# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@\t\r]"
NEEDS_QUOTES = r'[",\r\n]'
TEXT_COLUMNS = ("series", "model", "feature")


def write_csv(path: str | Path, table: pd.DataFrame) -> None:
    """Write `table` with ISO dates or times, empty cells for missing values, and text as text."""
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    timed = any(has_times(c.to_numpy()) for c in arrow.columns if pa.types.is_timestamp(c.type))
    columns, quote = [], False
    for column in arrow.columns:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp("s") if timed else pa.date32())
        elif pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            distinct = column.unique().drop_null().to_pylist()
            quote |= any(re.search(NEEDS_QUOTES, text) for text in distinct)
            if any(re.match(FORMULA, text) for text in distinct):
                column = pc.replace_substring_regex(column, f"^({FORMULA})", r"'\1")
        columns.append(column)
    names = [re.sub(f"^({FORMULA})", r"'\1", name) for name in table.columns]
    options = pyarrow.csv.WriteOptions(
        quoting_style="needed" if quote else "none",
        quoting_header="needed" if any(re.search(NEEDS_QUOTES, n) for n in names) else "none",
    )
    with output_path(path).open("wb") as file:
        pyarrow.csv.write_csv(pa.table(columns, names=names), file, options)


def read_csv(path: str | Path) -> pd.DataFrame:
    """Read back what `write_csv` wrote. A series called NA or 7203 is still text."""
    return _read(path, column_types=dict.fromkeys(TEXT_COLUMNS, pa.string()))


def read_predictions(path: str | Path) -> pd.DataFrame:
    """`read_csv` for a table with a column per forecaster, with its types stated.

    That saves memory. To infer the types, Arrow keeps all the text until the end.
    """
    types = dict.fromkeys(["series", "split"], pa.string()) | {"horizon": pa.int64()}
    types |= dict.fromkeys(["origin_date", "target_date"], pa.timestamp("us"))
    return _read(path, column_types=types, default_column_type=pa.float64())


def _read(path: str | Path, **types: object) -> pd.DataFrame:
    options = pyarrow.csv.ConvertOptions(null_values=[""], **types)
    with Path(path).open("rb") as file:
        parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
        arrow = pyarrow.csv.read_csv(file, parse_options=parsing, convert_options=options)
    columns = {}
    for name, column in zip(arrow.column_names, arrow.columns, strict=True):
        if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp("us"))
        elif pa.types.is_null(column.type):
            column = column.cast(pa.float64())
        elif pa.types.is_string(column.type) and pc.any(pc.starts_with(column, "'")).as_py():
            column = pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1")
        columns[re.sub(f"^'({FORMULA})", r"\1", name)] = column
    return pa.table(columns).to_pandas()


def write_table(path: str | Path, table: pd.DataFrame) -> None:
    # One chunk and no pandas metadata, so that the bytes depend on the values alone.
    arrow = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()
    with output_path(path).open("wb") as file:
        pyarrow.parquet.write_table(arrow.combine_chunks(), file)


def read_table(path: str | Path) -> pd.DataFrame:
    with Path(path).open("rb") as file:
        return pyarrow.parquet.ParquetFile(file).read().to_pandas()
