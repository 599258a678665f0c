"""Read any supported file into named columns of cells, without interpreting the cells."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes

from nextclose.core.errors import StudyError
from nextclose.datasets.formats.choices import Choice
from nextclose.datasets.formats.date_text import is_date
from nextclose.datasets.formats.delimited import no_table, read_delimited, wrong_width
from nextclose.datasets.formats.headers import HEAD_ROWS, Header, Row, find_header
from nextclose.datasets.formats.json_tables import JSON_START, read_json_tables
from nextclose.datasets.formats.names import PRICE_ROLES, shown, with_role
from nextclose.datasets.formats.numbers import as_text, sample, spell
from nextclose.datasets.formats.unpacking import OLD_EXCEL, PARQUET, ZIP, check_size, unpack
from nextclose.datasets.formats.workbooks import read_workbook

# A file of digits has too few words to tell more encodings apart: with the Cyrillic code page
# among them, Western pound and euro signs are taken for letters. UTF-16 needs its byte-order
# mark, or ASCII that starts with much punctuation would pass for it.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "gb18030", "cp950", "shift_jis"]


@dataclass(frozen=True)
class RawTable:
    file: str
    headings: Row  # as written
    columns: list[pa.Array]  # text; from Parquet also float64, dates and timestamps
    lines: np.ndarray  # each row's line in the file, from 1
    tickers: Row  # over each column, or "" if the header has no row of tickers
    separator: str | None = None
    shifted: dict[int, int] = field(default_factory=dict)  # rows that lack a cell, and their widths
    date_origin: str | None = None  # day 0, if the file declares it

    @property
    def names(self) -> list[str]:
        """A distinct name for each column: `column 3` for a blank, `Close (2)` for a repeat."""
        names: dict[str, None] = {}
        for index, heading in enumerate(self.headings, start=1):
            name = heading or f"column {index}"
            names[f"{name} ({index})" if name in names else name] = None
        return list(names)


def read_raw_table(path: Path, sheet: str | None = None) -> RawTable:
    """The table in a file. `sheet` names one of several in a workbook or a JSON document."""
    content = unpack(path)
    if content.startswith(PARQUET):
        return _from_parquet(content, path.name)
    if content.startswith((ZIP, OLD_EXCEL)):
        return _from_workbook(content, path.name, sheet)
    content = _as_utf8(content)
    if not JSON_START.match(content):
        return _table(path.name, *read_delimited(content, path.name))
    table = _from_sheets(read_json_tables(content.decode(), path.name), path.name, sheet)
    if table is None:
        raise no_table(path.name, content.decode())
    # Numbers in JSON strings have a decimal point, like those in a comma-separated file.
    return replace(table, separator=",")


def _as_utf8(content: bytes) -> bytes:
    # Only the first bytes are scored, as a table's punctuation makes valid UTF-8 look garbled.
    text = str(from_bytes(content, steps=1, chunk_size=12, cp_isolation=ENCODINGS).best() or "")
    # The byte of the Western pound sign is a half-width bracket in Shift JIS.
    return text.replace("｣", "£").encode()


def _table(
    file: str,
    header: Header,
    columns: list[pa.Array],
    separator: str | None = None,
    shifted: dict[int, int] | None = None,
) -> RawTable:
    names = list(header.names)
    lines = header.start + 1 + np.arange(len(columns[0]))
    check_size(file, rows=len(lines))
    surplus = [i for i in range(len(names), len(columns)) if names and sample(columns[i])]
    if surplus:
        # R writes no heading over its row numbers. Any other extra column comes from numbers
        # that were split at their commas.
        numbered = not is_date(columns[0][0].as_py()) and len(columns[0].unique()) == len(lines)
        if surplus[-1] > len(names) or not numbered:
            line = lines[pc.index(pc.not_equal(columns[surplus[-1]], ""), True).as_py()]
            raise wrong_width(file, line, surplus[-1] + 1, len(names))
        names.insert(0, "")
    names, tickers = (
        (row + [""] * len(columns))[: len(columns)] for row in (names, header.tickers)
    )
    return RawTable(file, names, columns, lines, tickers, separator, shifted or {})


def _from_workbook(content: bytes, file: str, wanted: str | None) -> RawTable:
    sheets, origin = read_workbook(content, file, wanted)
    if table := _from_sheets(sheets, file, wanted):
        return replace(table, date_origin=origin)
    # A CSV file opened with the wrong separator has each whole line in its first cell.
    rows = max(sheets.values(), key=len, default=[])
    text = "".join(",".join(_texts(row)).rstrip(",") + "\n" for row in rows)
    return _table(file, *read_delimited(text.encode(), file))


def _from_sheets(sheets: dict[str, list], file: str, wanted: str | None) -> RawTable | None:
    """The `wanted` table, or else the only one, or the only one with a column of prices."""
    headers = {
        name: header
        for name, rows in sheets.items()
        if (header := find_header([_texts(row) for row in rows[:HEAD_ROWS]]))
    }
    if not headers:
        return None
    priced = [name for name, header in headers.items() if with_role(header.names, *PRICE_ROLES)]
    name, *others = [wanted] if wanted else priced or headers
    if others or name not in headers:
        problem = f"no table on a sheet called {wanted!r}" if wanted else "several tables"
        answers = [
            (
                name,
                f"headed {shown([heading for heading in header.names if heading][:4])}"
                if header.names
                else "no header",
            )
            for name, header in headers.items()
        ]
        raise Choice(f"{file} has {problem}.", "sheet", answers)
    body = sheets[name][headers[name].start :]
    # A stray cell can leave a million blank rows under a table.
    filled = [index for index, row in enumerate(body) if row.count("") < len(row)]
    cells = zip(*(body[index] for index in filled), strict=True)
    table = _table(file, headers[name], [pa.array(_texts(column), pa.string()) for column in cells])
    return replace(table, lines=headers[name].start + 1 + np.array(filled))


def _texts(cells: list | tuple) -> Row:
    return [spell(cell) if isinstance(cell, float) else str(cell) for cell in cells]


def _from_parquet(content: bytes, file: str) -> RawTable:
    from pyarrow.parquet import ParquetFile

    try:
        parquet = ParquetFile(pa.BufferReader(content))
        about = parquet.metadata
        stored = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        unpacked = max(stored, 8 * about.num_rows * about.num_columns)
        check_size(file, rows=about.num_rows, size=unpacked)
        table = parquet.read()
    except (pa.ArrowException, OSError) as error:
        raise StudyError(f"{file} cannot be read as Parquet ({error}). Save it again.") from None
    if not table.num_rows:
        raise no_table(file, "")
    names, columns = [], []
    described = (table.schema.pandas_metadata or {}).get("columns", [])
    kinds = {column.get("field_name"): column["numpy_type"] for column in described}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if (cells := _cells(column.combine_chunks(), kinds.get(name, ""))) is not None:
            names.append(re.sub(r"^__index_level_\d+__$|^\('(.*)', ''\)$", r"\1", name))
            columns.append(cells)
    return RawTable(file, names, columns, 1 + np.arange(table.num_rows), [""] * len(names))


def _cells(column: pa.Array, pandas_type: str) -> pa.Array | None:
    """Dates as they are, numbers as float64, and the rest as text, if it has a spelling."""
    if pandas_type.startswith("period["):
        import pandas as pd

        # Periods are stored as counts since 1970, which would pass for spreadsheet serials.
        counts = column.cast(pa.int64()).fill_null(np.iinfo(np.int64).min)  # pandas' NaT
        periods = pd.PeriodIndex.from_ordinals(counts.to_numpy(), freq=pandas_type[7:-1])
        return pa.array(periods.to_timestamp().to_numpy())
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return column.cast(pa.float64(), safe=False)
    try:
        return as_text(column)
    except pa.ArrowException:
        return None
