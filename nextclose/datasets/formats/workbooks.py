"""The sheets of an Excel or OpenDocument workbook, as rows of cells."""

import io
import re
import zipfile
import zlib

from nextclose.core.errors import StudyError
from nextclose.datasets.formats.date_numbers import SPREADSHEET_1904
from nextclose.datasets.formats.unpacking import ZIP

FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
USES_1904 = re.compile(rb'date1904="(1|true)"')


def read_workbook(
    content: bytes, file: str, wanted: str | None
) -> tuple[dict[str, list], str | None]:
    """The rows of the `wanted` sheet or else of each, and day 0 if dates count from 1904."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        origin = _inspect_xlsx(content, file) if content.startswith(ZIP) else None
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [wanted] if wanted in book.sheet_names else book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise StudyError(f"{file} cannot be read as a workbook ({error}). Save it again.") from None
    return {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}, origin


def _inspect_xlsx(content: bytes, file: str) -> str | None:
    origin = None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for part in archive.namelist():
            if part == "xl/workbook.xml" and USES_1904.search(archive.read(part)):
                origin = SPREADSHEET_1904
            elif re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
                _refuse_stray_cell(archive.read(part), file)
    return origin


def _refuse_stray_cell(sheet: bytes, file: str) -> None:
    """Calamine makes room for the whole rectangle that a sheet's cells span, blanks included."""
    last_rows: dict[bytes, bytes] = {}
    filled = 0
    for cell in FILLED_CELL.finditer(sheet):
        last_rows[cell[1]] = cell[2]
        filled += 1
    cells = [(_column_number(column), int(row), column) for column, row in last_rows.items()]
    if not cells:
        return
    rightmost, lowest = max(cells), max(cells, key=lambda cell: cell[1])
    if rightmost[0] * lowest[1] > max(5_000_000, 20 * filled):
        _, row, column = lowest if lowest[1] > filled else rightmost
        raise StudyError(
            f"{file} has a stray value in cell {column.decode()}{row}, far outside its table. "
            "Delete that cell and save the workbook again, or save the table as CSV."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
