"""The `data` and `clean` blocks of params.yaml."""

import re
import zoneinfo
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from nextclose.core.errors import StudyError
from nextclose.core.settings import IsoDate, Settings, iso_moment, parse

Kind = Literal["price", "quantity", "variance"]
Basis = Literal["adjusted", "split_adjusted", "unadjusted", "unknown"]
DateOrder = Literal["day_first", "month_first", "year_first"]
Decimal = Literal["point", "comma"]
MergeRule = Literal["first", "last", "min", "max", "sum", "mean", "drop"]
BarSize = Literal["hourly", "daily", "weekly", "monthly"]
Checksum = Annotated[str, AfterValidator(str.lower)]

# The fields that say where data came from, and that only the user can know.
PROVENANCE = ("ticker", "market", "currency", "url", "retrieved", "licence")

# The keys of `clean` that answer a question about one row. Some give each row a factor.
WITH_FACTOR = ("rescale_rows", "unit_changes", "splits")
ANSWERS = ("real_moves", "drop_rows", *WITH_FACTOR)


class OpenQuestion(StudyError):
    """The file can be read once the user has settled something in params.yaml."""


class Source(Settings):
    source: str
    sha256: Checksum | None = None


def _unpinned(given: object) -> object:
    """A file's name alone is a source without a checksum."""
    return {"source": given} if isinstance(given, str) else given


class Piece(Source):
    """A later export that continues a file."""

    clean: dict[str, Any] = Field(default_factory=dict)  # where its layout differs from that file's


class Appendable(Source):
    appended: list[Piece] = Field(default_factory=list)  # oldest first


class DataSettings(Appendable):
    kind: Kind = "price"
    basis: Basis = "unknown"
    calendar: str | None = None
    ticker: str | None = None
    market: str | None = None
    currency: str | None = None
    url: str | None = None
    retrieved: IsoDate | None = None
    licence: str | None = None
    covariates: list[Appendable] = Field(default_factory=list)
    membership: Annotated[Source | None, BeforeValidator(_unpinned)] = None


def split_row_name(text: str) -> tuple[str, str]:
    """The series, which may be "", and the moment in a name such as `AAPL 2020-08-31 09:30`."""
    series, _, moment = text.rpartition(" ")
    if re.match(r"\d\d?:", moment):
        series, _, date = series.rpartition(" ")
        moment = f"{date} {moment}"
    return series, moment


def dated_row(text: str) -> str:
    """A row is named by its date, after its series if there are several: `AAPL 2020-08-31`."""
    series, moment = split_row_name(text)
    try:
        return f"{series} " * bool(series) + iso_moment(moment)
    except ValueError:
        raise ValueError(
            'Write a date in quotes, such as "2020-08-31", "AAPL 2020-08-31" or "2020-08-31 09:30"'
        ) from None


Row = Annotated[str, AfterValidator(dated_row)]
Factors = dict[Row, Annotated[float, Field(gt=0)]]


def _time_zone(name: str) -> str:
    if name not in zoneinfo.available_timezones():
        raise ValueError("Name a time zone, such as UTC or America/New_York")
    return name


TimeZone = Annotated[str, AfterValidator(_time_zone)]


def _time_of_day(text: str) -> str:
    if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d|24:00", text):
        raise ValueError('Write a time of day in quotes, such as "16:00"')
    return text


class CleanSettings(Settings):
    date_column: str | None = None
    price_column: str | Annotated[list[str], Field(min_length=1)] | None = None
    series_column: str | None = None
    date_order: DateOrder | None = None
    date_origin: IsoDate | None = None
    time_zone: TimeZone | None = None
    decimal: Decimal | None = None
    sheet: str | None = None
    rename_series: dict[str, str] = Field(default_factory=dict)
    start: IsoDate | None = None
    end: IsoDate | None = None
    stamped: Literal["start", "end"] = "start"
    resample: BarSize | None = None
    unfinished: Literal["drop", "keep"] = "drop"
    closes_at: Annotated[str, AfterValidator(_time_of_day)] | None = None
    duplicates: Literal["stop", "first", "last"] = "stop"
    negative: Literal["stop", "drop", "absolute"] = "stop"
    unreadable: Literal["stop", "drop"] = "stop"
    mismatched_bars: Literal["stop", "drop", "keep"] = "stop"
    splits: Factors = Field(default_factory=dict)
    real_moves: list[Row] = Field(default_factory=list)
    drop_rows: list[Row] = Field(default_factory=list)
    rescale_rows: Factors = Field(default_factory=dict)
    unit_changes: Factors = Field(default_factory=dict)
    merge_columns: dict[str, MergeRule] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start ({self.start}) is after end ({self.end}). Swap them")
        if self.merge_columns.get("close") == "drop":
            raise ValueError("merge_columns cannot drop the close. Give it another rule")
        for one, other in combinations(ANSWERS, 2):
            if both := sorted(set(getattr(self, one)) & set(getattr(self, other))):
                raise ValueError(f"{both[0]} is in both {other} and {one}. Keep one")
        return self


class PieceFile(NamedTuple):
    """A piece where it is on disk."""

    path: Path
    clean: dict[str, Any]

    def settings(self, shared: CleanSettings) -> CleanSettings:
        return parse(CleanSettings, dict(shared) | self.clean, "data.appended.clean")
