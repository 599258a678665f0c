"""The same three prices, saved in many ways."""

import datetime
import gzip
import io
import zipfile

import openpyxl
import pandas as pd
import pytest

from nextclose.core.errors import StudyError
from nextclose.datasets.formats import unpacking

DATES, CLOSES = ["2024-01-12", "2024-01-15", "2024-01-16"], [1210.5, 1215.25, 1198.0]
ROWS = "2024-01-12,1210.5\n2024-01-15,1215.25\n2024-01-16,1198\n"
PLAIN = "date,close\n" + ROWS
EUROPEAN = "12.01.2024;1.210,50\n15.01.2024;1.215,25\n16.01.2024;1.198,00\n"


def assert_same_prices(cleaned):
    assert cleaned.prices["date"].astype(str).tolist() == DATES
    assert cleaned.prices["close"].tolist() == CLOSES


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def parquet(zone):
    index = pd.DatetimeIndex(DATES, name="Date").tz_localize(zone)
    return pd.DataFrame({"Close": CLOSES}, index).to_parquet()


TYPED = [
    [datetime.date.fromisoformat(day), close] for day, close in zip(DATES, CLOSES, strict=True)
]
READABLE = {
    "no header": ROWS,
    "old Mac line ends": PLAIN.replace("\n", "\r"),
    "blank lines": PLAIN.replace("\n", "\r\n\r\n"),
    "spaces": PLAIN.replace(",", " "),
    "aligned": PLAIN.replace(",", "     "),
    "trailing separators": PLAIN.replace("\n", ",,\n"),
    "trailing separator in rows only": "date,close\n" + ROWS.replace("\n", ",\n"),
    "whole lines in quotes": "".join(f'"{line}"\n' for line in PLAIN.splitlines()),
    "space before quotes": 'date, close\n2024-01-12, "1,210.5"\n2024-01-15, "1,215.25"\n'
    '2024-01-16, "1,198"\n',
    "titles with a date and a number": 'My 5" list\nExported,2024-02-01,3\nsep=,\n\n' + PLAIN,
    "notes and totals": PLAIN + "\nAverage,1207.9\nSource: somewhere, 2024, with thanks\n",
    "wrapped headings": 'Date,Close,"Adj\r\nClose\n(USD)"\n' + ROWS.replace(",", ",2400,"),
    "wrapped cell": 'note,date,close\n"two\nlines",' + ROWS.replace("\n2", "\n,2"),
    "title of punctuation": '$1  $1"_Date<\n' + PLAIN,
    "title of punctuation, one longer": '$1  $1"_Date< \n' + PLAIN,
    "units row": "date,close\n,USD\n" + ROWS,
    "header repeated": PLAIN.replace("2024-01-15", "date,close\n2024-01-15"),
    "index column": ",date,Gold\n7,2024-01-12,1210.5\n8,2024-01-15,1215.25\n9,2024-01-16,1198\n",
    "R row names": 'day,x1\n"1",2024-01-12,1210.5\n"2",2024-01-15,1215.25\n"3",2024-01-16,1198\n',
    "blank date heading": ",Close\n" + ROWS,
    "German": ("Datum;Schlusskurs in €\n" + EUROPEAN).encode("cp1252"),
    "Russian": ("Дата;Цена закрытия\n" + EUROPEAN).encode(),
    "pounds": PLAIN.replace(",1", ",£1").encode("cp1252"),
    "euros": ("Datum;Schluss\n" + EUROPEAN.replace("\n", " €\n")).encode("cp1252"),
    "UTF-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "gzip": gzip.compress(PLAIN.encode()),
    "zip": zipped(prices=PLAIN),
    "Parquet": parquet(None),
    "Parquet in Tokyo": parquet("Asia/Tokyo"),
    "Parquet of periods": pd.DataFrame(
        {"Close": CLOSES}, pd.PeriodIndex(DATES, freq="D")
    ).to_parquet(),
    "pence": "date,close\n" + ROWS.replace("\n", "p\n"),
    "workbook": workbook(About=[["Read me"]], Prices=[["Title"], [], ["Date", "Close"], *TYPED]),
    "workbook, partly text": workbook(A=[["Datum", "Kurs"], *TYPED[:2], [DATES[2], "1.198,00"]]),
    "workbook of whole lines": workbook(A=[[line] for line in PLAIN.splitlines()]),
}
UNREADABLE = {
    "is empty": "",
    "no rows of dates": "date,close\n",
    "if garbled": "Date;Cours\n10 févr. 2024;100,25\n11 févr. 2024;101,25\n".encode("mac_roman"),
    "save the file as UTF-8": PLAIN.encode("utf-16-le"),
    "HTML page": "<!DOCTYPE html><html>2024-01-12,5</html>",
    "starts with": '{"error": "no such symbol"}',
    "not valid JSON": '{"chart": [["2024-01-12", 5],',
    "3 cells under 2": "date,close\n2024-01-12,1210,5\n2024-01-15,1215,25\n",
    "line 3 has 3 cells": PLAIN.replace("1215.25", "1,215.25"),
    "no row has more than 2 cells": "date,close,volume\n" + ROWS,
    "breaks off in line 4": "date,close,volume\n2024-01-12,120,5\n2024-01-15,121,5\n2024-01-16,12",
    "never closed": 'date,close,note\n2024-01-12,12,a\n2024-01-15,12,"b\n2024-01-16,13,c\n',
    "second table": PLAIN + "date,dividend\n2024-01-17,1200\n",
    "side by side": "Date,Close,Date,Close\n2024-01-12,1,2024-01-15,2\n",
    "cannot be unpacked": gzip.compress(PLAIN.encode())[:-12],
    "holds 2 files": zipped(a=PLAIN, b=PLAIN),
    "as Parquet": parquet(None)[:200],
    "clean.sheet": workbook(A=[["Date", "Close"], *TYPED], B=[["Date", "Close"], *TYPED]),
}


@pytest.mark.parametrize("way", READABLE)
def test_gives_the_same_prices(read, way):
    assert_same_prices(read(READABLE[way]))


@pytest.mark.parametrize("cause", UNREADABLE)
def test_names_the_cause(read, cause):
    with pytest.raises(StudyError, match=cause):
        read(UNREADABLE[cause])


@pytest.mark.parametrize(
    ("names", "encoding"),
    [("Дата,Открытие,Закрытие", "cp1251"), ("Fecha,Apertura,Último", "cp1252")],
)
def test_a_code_page_that_is_guessed_wrong_names_the_remedy(read, names, encoding):
    with pytest.raises(StudyError, match="save the file as UTF-8"):
        read(f"{names}\n{ROWS.replace(',', ',1200,')}".encode(encoding))


def test_a_sheet_can_be_named(read):
    book = workbook(A=[["Date", "Close"], [DATES[0], 5]], B=[["Date", "Close"], *TYPED])
    assert_same_prices(read(book, sheet="B"))


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Fecha,Apertura,Último", "utf-8"),
        ("Séance,Ouverture,Clôture", "utf-8"),
        ("Data,Najwyższy,Zamknięcie", "utf-8"),
        ("日期,开盘价,收盘价", "gbk"),
        ("日期,開盤價,收盤價", "cp950"),
        ("日付,始値,終値", "utf-8"),
        ("日付,始値,終値", "shift_jis"),
        ("날짜,시가,종가", "utf-8"),
        ("Tarih,Açılış,Kapanış", "utf-8"),
        ("Ngày,Mở,Lần cuối", "utf-8"),
        ("Date,Ouv.,Clôture (€)", "utf-8"),
        ("timestamp,1. open,4. close", "utf-8"),
    ],
)
def test_finds_the_close_in_many_languages(read, names, encoding):
    cleaned = read(f"{names}\n{ROWS.replace(',', ',1200,')}".encode(encoding))
    assert_same_prices(cleaned)
    assert cleaned.record["files"][0]["price_column"] == names.split(",")[2]


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 500), ("MAX_BYTES", 5000)])
@pytest.mark.parametrize("pack", ["plain", "gzip", "zip", "Parquet"])
def test_refuses_past_the_limit_once_unpacked(read, monkeypatch, limit, value, pack):
    text = "date,close\n" + "2024-01-12,1\n" * 1000
    content = {
        "plain": text,
        "gzip": gzip.compress(text.encode()),
        "zip": zipped(a=text),
        "Parquet": pd.read_csv(io.StringIO(text)).to_parquet(),
    }[pack]
    assert len(read(content).prices) == 1
    monkeypatch.setattr(unpacking, limit, value)
    with pytest.raises(StudyError, match="past the limit"):
        read(content)


def test_a_misspelt_sheet_is_not_replaced_by_another(read):
    book = workbook(Shares=[["Date", "Close"], *TYPED], Gold=[["Date", "Ounce"], *TYPED])
    with pytest.raises(StudyError, match=r'(?s)clean\.sheet.*"Shares".*"Gold"'):
        read(book, sheet="Glod")
    with pytest.raises(StudyError, match="no table on a sheet called 'Glod'"):
        read(workbook(Shares=[["Date", "Close"], *TYPED]), sheet="Glod")
