"""Random series, written in random layouts, must read back exactly or, if damaged, be queried."""

import csv
import gzip
import io
import random

import pandas as pd
import pytest

from nextclose.datasets.settings import OpenQuestion

SPELLINGS = [
    "%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%b-%Y", "%b %d, %Y", "%Y%m%d",
    "%m/%d/%y", "%d.%m.%y", "%d %B %Y", "%Y-%m-%d 00:00:00-05:00", "%Y-%m-%dT16:00:00Z", "unix",
]  # fmt: skip
NAMES = [
    ("Date", "Close", "Open", "Volume"), ("DATUM", "Schluss", "Eröffnung", "Stücke"),
    ("fecha", "cierre", "apertura", "volumen"), ("日付", "終値", "始値", "出来高"),
    ("timestamp", "Close/Last", "Open", "Vol."),
]  # fmt: skip


def write_at_random(choose, days, closes, volumes, short_row=None):
    mark, group = choose.choice(
        [(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (".", "'")]
    )
    money, spelling = choose.choice(["{}", "${}", "{} €", "USD {}"]), choose.choice(SPELLINGS)

    def number(value, digits):
        return f"{value:,.{digits}f}".translate({ord("."): mark, ord(","): group})

    rows = [
        [
            str(int(day.timestamp())) if spelling == "unix" else day.strftime(spelling),
            money.format(number(close, 2)) if close else choose.choice(["", "null", "."]),
            money.format(number(close or 1, 2)),
            number(volume, 0),
        ]
        for day, close, volume in zip(days, closes, volumes, strict=True)
    ]
    order = choose.sample(range(4), 4)
    rows = [choose.choice(NAMES), *rows[:: choose.choice([1, -1])]]
    rows = [[row[index] for index in order] for row in rows]
    if short_row:
        # The first number goes, so that the cells after it slide into the wrong columns.
        del rows[short_row][order[0] == 0]
    if choose.random() < 0.3:
        rows = [[index - 1 if index else "", *row] for index, row in enumerate(rows)]
    if choose.random() < 0.3:
        rows.insert(choose.randrange(len(rows)), [])
    titles = choose.choice([[], [["Price history"], []], [["Exported", "2031-05-06"]]])
    notes = choose.choice([[], [[], ["Prices are indicative; no advice, 2031"]]])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=choose.choice(",;\t|"),
        lineterminator=choose.choice(["\n", "\r\n"]),
        quoting=choose.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(titles + rows + notes)
    content = text.getvalue().encode(choose.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return gzip.compress(content) if choose.random() < 0.2 else content


@pytest.mark.parametrize("seed", range(200))
def test_reads_back_what_was_written(read, seed):
    choose = random.Random(seed)
    start = pd.Timestamp("1985-01-01") + pd.Timedelta(days=choose.randrange(14_000))
    days = pd.date_range(start, periods=choose.randrange(30, 200), freq=choose.choice("BD"))
    level = 10 ** choose.uniform(0.5, 6)
    closes = [round(level * choose.uniform(1, 1.2), 2) * (choose.random() > 0.03) for _ in days]
    volumes = [choose.randrange(10**9) for _ in days]

    prices = read(write_at_random(choose, days, closes, volumes)).prices

    assert list(prices) == ["series", "date", "close", "open", "volume"]
    assert list(zip(prices["date"], prices["close"], prices["volume"], strict=True)) == [
        row for row in zip(days, closes, volumes, strict=True) if row[1]
    ]


@pytest.mark.parametrize("fault", ["bad tick", "unit change", "short row"])
@pytest.mark.parametrize("seed", range(40))
def test_asks_about_a_planted_fault(read, seed, fault):
    choose = random.Random(f"{fault} {seed}")
    start = pd.Timestamp("1985-01-01") + pd.Timedelta(days=choose.randrange(14_000))
    days = pd.date_range(start, periods=choose.randrange(30, 200), freq=choose.choice("BD"))
    closes = [10 ** choose.uniform(1, 4)]
    while len(closes) < len(days):
        closes.append(closes[-1] * choose.gauss(1, 0.01))
    volumes = [choose.randrange(10**9) for _ in days]
    row = choose.randrange(2, len(days) - 2)
    if fault == "bad tick":
        closes[row] *= choose.choice([0.01, 0.7, 1.3, 100])
    elif fault == "unit change":
        factor = choose.choice([0.1, 100, 1000])
        closes[:row] = [close * factor for close in closes[:row]]
    content = write_at_random(choose, days, closes, volumes, row if fault == "short row" else None)

    expected = (
        r"line \d+" if fault == "short row" else f"1 price may be wrong:\n +{days[row]:%Y-%m-%d}"
    )
    with pytest.raises(OpenQuestion, match=expected):
        read(content, basis=choose.choice(["unknown", "adjusted"]))
