"""Delimited text as a header and columns of cells, whatever its separator."""

import csv
import io
import re
from collections import Counter
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nextclose.core.errors import StudyError
from nextclose.datasets.formats.date_text import is_date
from nextclose.datasets.formats.headers import HEAD_ROWS, Header, Row, data_rows, find_header
from nextclose.datasets.formats.names import shown
from nextclose.datasets.formats.numbers import is_number
from nextclose.datasets.formats.short_rows import shifted_rows

SEPARATORS = "\t;|,"
WRAP_START = re.compile(rf'(^"?|[{SEPARATORS}]")[^"{SEPARATORS}]*\Z')
WRAP_END = re.compile(rf'[^"{SEPARATORS}]+"[{SEPARATORS}\r\n]')


def no_table(file: str, start: str) -> StudyError:
    if re.match(r"\s*<(!|\?xml|html|head|body|table)", start, re.IGNORECASE):
        found = "is an HTML page, not a table"
    elif start.strip():
        found = f"holds no rows of dates and numbers; it starts with {shown([start.strip()[:60]])}"
    else:
        found = "is empty, or is text in an unknown encoding (if so, save the file as UTF-8)"
    return StudyError(f"{file} {found}. Export the data as CSV, Excel, JSON or Parquet.")


def wrong_width(file: str, line: int, cells: int, width: int) -> StudyError:
    if cells < width:
        return StudyError(
            f"{file} breaks off in line {line}, after {cells} of {width} cells. "
            "Download it again, or delete that line."
        )
    return StudyError(
        f"{file}: line {line} has {cells} cells under {width} column names. If numbers hold "
        "commas, put them in quotes or separate the cells with semicolons."
    )


def read_delimited(content: bytes, file: str) -> tuple[Header, list[pa.Array], str, dict[int, int]]:
    """The header, columns, separator and shifted rows of `content`, which is UTF-8."""
    head = _first_lines(content)
    start = "".join(head)[:200]
    if re.match(r"\s*(<[!?]|<html|%PDF)", start, re.IGNORECASE):
        raise no_table(file, start)
    splits = {mark: _split(head, mark) for mark in SEPARATORS if any(mark in s for s in head)}
    separator = max(splits, key=lambda mark: _separator_score(splits[mark]), default=",")
    rows = splits.get(separator, [])
    header = find_header(rows)
    if header is None:
        if (separated := _add_separators(content.decode(), head).encode()) == content:
            raise no_table(file, start)
        return read_delimited(separated, file)
    if any(f'{separator} "' in line for line in head[header.start :]):
        tidied = re.sub(re.escape(separator.encode()) + b' +"', separator.encode() + b'"', content)
        return read_delimited(tidied, file)
    widths = Counter(len(row) for row in rows[header.start :] if len(row) > 1)
    named = max((index + 1 for index, name in enumerate(header.names) if name), default=0)
    width = max(widths.most_common(1)[0][0], named)
    offset = len("".join(head[: header.start]).encode())
    columns, counts = _read_body(content, offset, separator, width, header.start + 1, file)
    if counts.max() < named:
        raise StudyError(
            f"{file} has {named} column names, but no row has more than {counts.max()} cells, so "
            f"the values may be under the wrong names. Delete the spare name from the header."
        )
    return header, columns, separator, shifted_rows(columns, counts)


def _first_lines(content: bytes) -> list[str]:
    """The first lines. A quoted cell that wraps is joined up, and leaves its later lines empty."""
    lines = list(islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), HEAD_ROWS))
    for at in reversed(range(1, len(lines))):
        if WRAP_END.match(lines[at]) and WRAP_START.search(lines[at - 1]):
            lines[at - 1 : at + 1] = lines[at - 1] + lines[at], ""
    return lines


def _split(lines: list[str], separator: str) -> list[Row]:
    """Each line is split alone, so that a stray quote in a title cannot swallow later rows."""
    single = (
        re.sub(r"[\r\n]+", " ", line.rstrip("\r\n"))[: csv.field_size_limit()] for line in lines
    )
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in single]


def _separator_score(rows: list[Row]) -> tuple[int, int]:
    """How well a separator does: rows with a clean date, then rows with clean numbers."""
    return sum(len(row) > 1 and any(map(is_date, row[:20])) for row in rows), sum(data_rows(rows))


def _add_separators(text: str, head: list[str]) -> str:
    """Unquote lines that are quoted whole, or put tabs between columns set off by spaces."""
    quoted = sum(re.fullmatch(r'"([^"]|"")*"[;,]*\s*', line) is not None for line in head)
    if 2 * quoted > len(head):
        return re.sub(r'(?m)^"(.*)"[;,]*\r?$', lambda line: line[1].replace('""', '"'), text)
    if any("\t" in line for line in head):
        return text
    aligned = 2 * sum("  " in line.strip() for line in head) > len(head)
    lines = [re.sub("  +" if aligned else " ", "\t", line.strip()) for line in text.splitlines()]
    return "\n".join(lines) + "\n" if any(data_rows(_split(lines[:HEAD_ROWS], "\t"))) else text


def _read_body(
    content: bytes, offset: int, separator: str, width: int, first_line: int, file: str
) -> tuple[list[pa.Array], np.ndarray]:
    """Columns of text, with each row padded or cut to `width`, and how many cells each row had."""
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    names, quotes = [str(index) for index in range(width)], content.find(b'"', offset) >= 0
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content).slice(offset)),
            # Rows are numbered only when one thread reads them.
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=max(1 << 20, width << 12)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quotes,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        raise StudyError(f"{file} has a quote that is never closed. Remove it.") from None
    count = table.num_rows + len(odd)
    if quotes and count <= content.count(b"\n", offset):
        _refuse_open_quote([*table.columns, pa.array(odd.values(), pa.string())], separator, file)
    counts = np.full(count, width)
    if odd:
        rows = dict(zip(odd, _split(list(odd.values()), separator), strict=True))
        for index, row in rows.items():
            counts[index] = min(len(row), width)
            cut = index == count - 1 and len(row) < width and not content.endswith((b"\n", b"\r"))
            if (cut or any(row[width:])) and any(map(is_date, row)) and any(map(is_number, row)):
                raise wrong_width(file, first_line + index, len(row), width)
        fitted = zip(*((row + [""] * width)[:width] for row in rows.values()), strict=True)
        places = np.concatenate([np.delete(np.arange(count), list(odd)), list(odd)])
        table = pa.concat_tables([table, pa.table(list(map(list, fitted)), names=names)])
        table = table.take(np.argsort(places, kind="stable"))
    columns = [column.combine_chunks() for column in table.columns]
    if odd:
        # Arrow reads an empty line as a full row of blanks.
        blank = reduce(pc.and_, (pc.equal(column, "") for column in columns))
        counts[blank.to_numpy(zero_copy_only=False)] = 0
    return columns, counts


def _refuse_open_quote(columns: list[pa.Array], separator: str, file: str) -> None:
    swallowed = rf"\n[^\n]*\d[^\n]*[{separator}][^\n]*\d"
    for cells in columns:
        if len(found := cells.filter(pc.match_substring_regex(cells, swallowed))):
            start = found[0].as_py().splitlines()[0][:40]
            raise StudyError(f"{file}: a quote near {start!r} is never closed. Remove it.")
