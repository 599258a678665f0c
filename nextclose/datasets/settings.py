"""The `data` and `clean` blocks of params.yaml."""

import datetime
import zoneinfo
from itertools import combinations
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from nextclose.core.errors import StudyError
from nextclose.core.settings import IsoDate, Settings

Kind = Literal["price", "quantity", "variance"]
Basis = Literal["adjusted", "split_adjusted", "unadjusted", "unknown"]
DateOrder = Literal["day_first", "month_first", "year_first"]
Decimal = Literal["point", "comma"]
MergeRule = Literal["first", "last", "min", "max", "sum", "mean"]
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


class DataSettings(Source):
    kind: Kind = "price"
    basis: Basis = "unknown"
    ticker: str | None = None
    market: str | None = None
    currency: str | None = None
    url: str | None = None
    retrieved: IsoDate | None = None
    licence: str | None = None
    covariates: list[Source] = Field(default_factory=list)


def dated_row(text: str) -> str:
    """A row is named by its date, after its series if there are several: `AAPL 2020-08-31`."""
    series, space, date = text.rpartition(" ")
    try:
        return series + space + datetime.date.fromisoformat(date).isoformat()
    except ValueError:
        raise ValueError(
            'Write a date in quotes, such as "2020-08-31" or "AAPL 2020-08-31"'
        ) from None


Row = Annotated[str, AfterValidator(dated_row)]
Factors = dict[Row, Annotated[float, Field(gt=0)]]


def _time_zone(name: str) -> str:
    if name not in zoneinfo.available_timezones():
        raise ValueError("Name a time zone, such as UTC or America/New_York")
    return name


TimeZone = Annotated[str, AfterValidator(_time_zone)]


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
        for one, other in combinations(ANSWERS, 2):
            if both := sorted(set(getattr(self, one)) & set(getattr(self, other))):
                raise ValueError(f"{both[0]} is in both {other} and {one}. Keep one")
        return self
