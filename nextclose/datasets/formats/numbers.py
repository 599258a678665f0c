"""Numbers as people write them: 1,234.50, 1.234,50 €, $12, (3.5), 1.4M."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.datasets.formats.choices import Choice
from nextclose.datasets.formats.names import CURRENCIES
from nextclose.datasets.settings import Decimal

MISSING = {
    "", ".", "..", "...", "…", "-", "--", "---", "–", "—", "null", "none", "nan", "na", "n/a",
    "n.a.", "n/d", "nd", "<na>", "#n/a", "#n/a n/a", "#nv", "#n/d", "#n/b", "k.a.", "\\n",
}  # fmt: skip
WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "-inf": -math.inf}
POWERS = {
    "k": 3, "m": 6, "mn": 6, "mio": 6, "mln": 6, "b": 9, "bn": 9, "md": 9, "mrd": 9, "mld": 9,
    "t": 12, "万": 4, "萬": 4, "亿": 8, "億": 8,
}  # fmt: skip
SPACES = " \t\u00a0\u202f\u2009\u200e\u200f\ufeff"
SIGNS = "$€£¥￥₹₩₽₺₪₫฿₴₦₱¢"
CURRENCY = (
    rf"[a-z]{{0,2}}\$|[{SIGNS}]|{CURRENCIES}|p|zł|kr\.?|kč|ft|rs\.?|rp|fr\.|tl|руб\.?|円|元|원"
)


def _digits(mark: str, groups: str) -> str:
    """Digits with a decimal `mark`, grouped in threes or, as in India, twos and a three."""
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{2,3}})*[{groups}][0-9]{{3}}"
    return rf"(?:(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"


MARKS = {"point": (".", ","), "comma": (",", ".")}
PLAIN = {decimal: f"^-?{_digits(*marks)}$" for decimal, marks in MARKS.items()}
DECORATED = {
    decimal: re.compile(
        rf"(?P<before>[-+(]?) ?(?:{CURRENCY})? ?(?P<sign>[-+(]?) ?"
        rf"(?P<digits>{_digits(mark, group + ' ’`' + chr(39))})"
        rf" ?(?P<power>{'|'.join(POWERS)})?\.? ?(?:{CURRENCY}|%)? ?(?P<after>[-)]?)"
    )
    for decimal, (mark, group) in MARKS.items()
}
# `spell` writes a workbook's numeric cells like this, so the decimal mark does not affect them.
TYPED = re.compile(r"-?\d+\.\d+e[+-]?\d+")
TIDY = str.maketrans(dict.fromkeys(SPACES, " ") | {"−": "-", "–": "-", '"': None})


def spell(number: float) -> str:
    """A workbook's number as text that cannot be misread."""
    return f"{number:.0f}" if float(number).is_integer() else f"{number:.16e}"


def to_number(text: str, decimal: str) -> float | None:
    """The value of one cell: NaN if it is missing, None if it is no number."""
    text = normalize("NFKC", text.translate(TIDY)).lstrip("=' ").rstrip().lower()
    if text.strip(SIGNS + " ") in MISSING:
        return math.nan
    if TYPED.fullmatch(text):
        return float(text)
    found = DECORATED[decimal].fullmatch(text)
    if found is None:
        return WORDS.get(text)
    signs = found["before"] + found["sign"] + found["after"]
    digits = re.sub(r"[ ’`']", "", found["digits"].replace(MARKS[decimal][1], "")).replace(",", ".")
    if signs not in ("", "+", "-", "()") or (found["power"] and "e" in digits):
        return None
    value = float(f"{digits}e{POWERS[found['power']]}" if found["power"] else digits)
    return -value if signs in ("-", "()") else value


def is_number(text: str) -> bool:
    values = (to_number(text, decimal) for decimal in MARKS)
    return any(value is not None and not math.isnan(value) for value in values)


def as_text(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.string()).fill_null("")


def sample(cells: pa.Array, size: int = 40) -> list[str]:
    """Up to `size` cells that are not missing, as text, from all over a column."""

    def spread(cells: pa.Array) -> list[str]:
        rows = np.linspace(0, len(cells) - 1, min(size, len(cells))).astype(int)
        texts = as_text(cells.take(rows)).to_pylist()
        return [text for text in texts if text.strip(SPACES).lower() not in MISSING]

    found = spread(cells)
    return found if len(found) > size // 2 else spread(cells.unique())


def all_match(pattern: str, cells: pa.Array) -> bool:
    """Whether every cell in a sample of the column matches `pattern`."""
    return all(re.fullmatch(pattern, text) for text in sample(cells))


def holds_numbers(cells: pa.Array) -> bool:
    if not pa.types.is_string(cells.type):
        return pa.types.is_floating(cells.type) and cells.null_count < len(cells)
    texts = sample(cells)
    return bool(texts) and 2 * sum(map(is_number, texts)) >= len(texts)


def find_decimal(
    columns: Iterable[pa.Array], file: str, separator: str | None, setting: Decimal | None
) -> Decimal:
    """The file's decimal mark: the user's, or else the one that its cells allow."""
    texts = [cells for cells in columns if pa.types.is_string(cells.type)]
    votes, unclear = _vote(text for cells in texts for text in sample(cells))
    if not votes:
        marked = [cells.filter(pc.match_substring_regex(cells, "[.,]")) for cells in texts]
        votes, unclear = _vote(text for cells in marked for text in cells.unique().to_pylist())
    found = max(votes, key=lambda decimal: (votes[decimal], decimal == setting), default=setting)
    if setting and found != setting and not votes[setting]:
        problem = f"clean.decimal is {setting}, but the numbers in {file} have a decimal {found}."
        raise Choice(problem, "decimal", [(found, "as in the file")])
    if decided := setting or found:
        return decided
    # A comma-separated file with no comma inside any number uses a decimal point.
    if not unclear or (separator == "," and not any("," in text for text in unclear)):
        return "point"
    raise Choice(
        f"{file}: {unclear[0]!r} may be read in two ways, and no other cell tells which.",
        "decimal",
        [(decimal, f"it is {to_number(unclear[0], decimal):g}") for decimal in MARKS],
    )


def _vote(texts: Iterable[str]) -> tuple[Counter[Decimal], list[str]]:
    """How many cells make sense under one decimal mark only, and those that differ under both."""
    votes: Counter[Decimal] = Counter()
    unclear = []
    for text in texts:
        point, comma = to_number(text, "point"), to_number(text, "comma")
        if point is None or comma is None:
            if point != comma:
                votes["comma" if point is None else "point"] += 1
        elif point != comma and not math.isnan(point):
            unclear.append(text)
        if votes.total() >= 200:
            break
    return votes, unclear


def parse_numbers(cells: pa.Array, decimal: Decimal) -> tuple[np.ndarray, np.ndarray]:
    """A column's values, NaN where missing or unreadable, and a mask of the unreadable cells."""
    unreadable = np.zeros(len(cells), bool)
    if not pa.types.is_string(cells.type):
        return cells.to_numpy(zero_copy_only=False), unreadable
    if decimal == "point":
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow on a long column, so it is tried on a sample first.
            pc.cast(pa.array(sample(cells), pa.string()), pa.float64())
            return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False), unreadable

    # For speed, Arrow parses the plain cells, and Python parses each other distinct text once.
    bare = pc.utf8_trim(cells, SPACES + SIGNS)
    plain = pc.match_substring_regex(bare, PLAIN[decimal])
    digits = pc.replace_substring(bare.filter(plain), MARKS[decimal][1], "")
    if decimal == "comma":
        digits = pc.replace_substring(digits, ",", ".")
    rest = cells.filter(pc.invert(plain)).dictionary_encode()
    parsed = [to_number(text, decimal) for text in rest.dictionary.to_pylist()]
    mask, codes = plain.to_numpy(zero_copy_only=False), rest.indices.to_numpy()
    values = np.empty(len(cells))
    values[mask] = pc.cast(digits, pa.float64()).to_numpy()
    values[~mask] = np.array(parsed, float)[codes]
    unreadable[~mask] = np.array([value is None for value in parsed], bool)[codes]
    return values, unreadable
