"""Split the text of one date, or one time of day, into its numbers."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from nextclose.datasets.formats.names import fold

MONTHS = """
    january januar jänner janvier enero janeiro gennaio januari stycznia styczeń ocak января январь
    february februar février febrero fevereiro febbraio februari lutego luty şubat февраля февраль
    march märz mrz mars marzo março maart mrt marca marzec maret mart марта
    april avril abril aprile kwietnia kwiecień nisan апреля апрель
    may mai mayo maio maggio mei maja mayıs мая май
    june juni juin junio junho giugno czerwca czerwiec haziran июня июнь
    july juli juillet julio julho luglio lipca lipiec temmuz июля июль
    august août agosto augustus augusti agustus sierpnia sierpień ağustos августа
    september septembre septiembre setembro settembre września wrzesień eylül сентября сентябрь
    october oktober octobre octubre outubro ottobre października ekim октября октябрь
    november novembre noviembre novembro listopada kasım ноября ноябрь
    december dezember décembre diciembre dezembro dicembre desember grudnia aralık декабря декабрь
"""
# Words that may stand in a date and add nothing: weekdays, ordinals, and "year", "month", "day".
FILLERS = """
    monday tuesday wednesday thursday friday saturday sunday montag dienstag mittwoch donnerstag
    freitag samstag sonntag lundi mardi mercredi jeudi vendredi samedi dimanche lunes martes
    miércoles jueves viernes sábado domingo lunedì martedì mercoledì giovedì venerdì sabato domenica
    segunda terça quarta quinta sexta feira maandag dinsdag woensdag donderdag vrijdag zaterdag
    zondag utc gmt st nd rd th er del of m q z r г 年 月 日 火 水 木 金 土 년 월 일 화 수 목 금 토
    오전 오후
"""
_MONTH_OF = {
    fold(name)[:length]: month
    for month, line in enumerate(MONTHS.strip().splitlines(), start=1)
    for name in line.split()
    for length in range(3, len(fold(name)) + 1)
}
_FILLERS = {fold(word)[:length] for word in FILLERS.split() for length in (2, 3, 4, 5, None)}

# A cell's date, and the time of day that may follow it. Python and Arrow both read this pattern.
DAY_AND_TIME = (
    r"^(?P<day>.*?)(?:(?:[T ,_]+)(?P<time>\d{1,2}:\d\d.*|\d\d\.\d\d\.\d\d [AP]M|\d{6}Z?))?$"
)
CLOCK = re.compile(r"(\d{1,2})[:.]?(\d\d)(?:[:.]?(\d\d))?(?:[.,]\d+)? ?([ap]m)? ?(.*)", re.I)
OFFSET = re.compile(r"(?:z|utc|gmt)? ?(?:([+-])(\d\d?):?(\d\d)?)?(?<=.)", re.I)
# Only those abbreviations that stand for one offset, in hours. CST and IST have several.
ZONE_HOURS = {"EST": -5, "EDT": -4, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9}


class DateParts(NamedTuple):
    """A date's three numbers in the order written, and what is known of that order.

    `form` is "ymd" or "dmy" where the spelling settles it, "??y" where only a full year comes
    last, "???" for three short numbers, "?m?" for two around a month's name, and "my" for a
    month's name and a short number.
    """

    form: str
    first: int
    second: int
    third: int


def split_date(text: str) -> DateParts | None:
    """The numbers of a date without a time of day. A month or quarter stands for its first day."""
    text = text.lower() if text.isascii() else fold(text)
    if re.search(r"[^\w\s./,'’()+:–-]|\d,\d{1,3}\b|^\(.*\)$", text):
        return None
    # A time such as 16.00.00 looks like a date, so it is removed only after a four-digit year.
    text = re.sub(r"(?<=\d{4}) \d\d?\.\d\d\.\d\d$|[+-]\d\d:\d\d$", "", text)
    digits, words = re.findall(r"[0-9]+", text), re.findall(r"[^\W\d_]+", text)
    if any(word not in _MONTH_OF and word not in _FILLERS for word in words):
        return None
    months = [_MONTH_OF[word] for word in words if word in _MONTH_OF]
    if len(digits) == 1 and len(digits[0]) in (6, 8) and not months:
        digits = [part for part in re.split(r"^(\d{4})(\d\d)", digits[0]) if part]
        words = ["m"]
    # In the shape, y is a four-digit year and n is a number of one or two digits.
    shape = "".join({1: "n", 2: "n", 4: "y"}.get(len(part), "x") for part in digits)
    numbers = [int(part) for part in digits]
    if shape in ("ynn", "nny", "nnn"):
        return DateParts({"ynn": "ymd", "nny": "??y", "nnn": "???"}[shape], *numbers)
    if months:
        # Without a day of the month, the date is the first.
        first, last = numbers[0] if len(numbers) > 1 else 1, numbers[-1] if numbers else 0
        form = {"yn": "ymd", "ny": "dmy", "nn": "?m?", "y": "dmy", "n": "my"}.get(shape)
        return DateParts(form, first, months[-1], last) if form else None
    if shape in ("yn", "ny"):
        year, period = numbers if shape == "yn" else numbers[::-1]
        return DateParts("ymd", year, 3 * period - 2 if "q" in words else period, 1)
    return None


def split_time(text: str) -> tuple[int, float]:
    """Seconds since midnight, and the stated offset from UTC in seconds, or NaN without one."""
    found = CLOCK.fullmatch(text.zfill(6) if text.isdigit() else text.strip())
    if found is None:
        return 0, math.nan
    hour, minute, second = (int(part or 0) for part in found.groups()[:3])
    if found[4]:
        hour = hour % 12 + 12 * (found[4].lower() == "pm")
    return 3600 * hour + 60 * minute + second, _offset(found[5])


def _offset(text: str) -> float:
    if found := OFFSET.fullmatch(text):
        sign, hours, minutes = found.groups("0")
        return (-1 if sign == "-" else 1) * (3600 * int(hours) + 60 * int(minutes))
    return 3600 * ZONE_HOURS.get(text.upper(), math.nan)


@lru_cache(maxsize=4096)
def is_date(text: str) -> bool:
    """Whether a cell is spelled like a date and not like a number, 20240131 excepted."""
    text = text.strip()
    if re.fullmatch(r"[-+]?\d*[.,]?\d*", text):
        return re.fullmatch(r"(1[89]|20)\d\d(0[1-9]|1[0-2])[0-3]\d", text) is not None
    found = re.match(DAY_AND_TIME, text)
    # A separator after the time means that the line was cut into cells at the wrong places.
    if found is None or re.search(r"[,;|\t]", found["time"] or ""):
        return False
    return split_date(found["day"]) is not None
