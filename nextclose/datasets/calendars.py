"""The holidays of the exchange or country that `data.calendar` names, from the `holidays` library.

The library is imported only when a study names a calendar.
"""

import datetime
import difflib
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from nextclose.core.errors import StudyError


@dataclass(frozen=True)
class Calendar:
    """Days are given and returned as datetime64[D]."""

    code: str  # the library's own code for it, such as XNYS for NYSE
    region: str | None
    is_exchange: bool

    @property
    def name(self) -> str:
        return f"{self.code}-{self.region}" if self.region else self.code

    @cached_property
    def first_year(self) -> int:
        """The library has no holidays before this year."""
        return int(_entity(self, self.region).start_year)

    def is_holiday(self, days: np.ndarray) -> np.ndarray:
        """Which `days` were known in advance to be holidays everywhere in this calendar."""
        return self.share_on_holiday(days) == 1

    def share_on_holiday(self, days: np.ndarray, hindsight: bool = False) -> np.ndarray:
        """1 on a holiday and 0 on an ordinary day. In between is a share of a country's regions.

        Closures that could not be foreseen count only with `hindsight`.
        """
        first, last = (day.item().year for day in (days.min(), days.max()))
        shares = np.concatenate([_shares(self, year, hindsight) for year in range(first, last + 1)])
        return shares[(days - np.datetime64(f"{first:04}-01-01")).astype(int)]


@cache
def calendar_named(name: str) -> Calendar:
    """The calendar of an exchange (NYSE), a country (DE) or a region of one (DE-BY)."""
    import holidays

    code, _, region = str(name).upper().partition("-")
    exchanges = holidays.list_supported_financial()
    known = exchanges if code in exchanges else holidays.list_supported_countries()
    if code not in known:
        close = difflib.get_close_matches(code, [*exchanges, *known], 1, 0.7)
        raise StudyError(
            f"data.calendar is {name!r}, which is not a known calendar. Use the code of an "
            "exchange (NYSE, XLON), a country (DE) or a region (DE-BY)."
            + (f" Did you mean {close[0]}?" if close else "")
        )
    regions = {own.upper(): own for own in known[code]}
    if region and region not in regions:
        remedy = f"Use one of {', '.join(known[code])}" if regions else f"Use {code} alone"
        raise StudyError(f"data.calendar is {name!r}, but {code} has no such region. {remedy}.")
    entity = getattr(holidays, code)()
    own_code = entity.market if code in exchanges else entity.country
    return Calendar(own_code, regions.get(region), code in exchanges)


@cache
def _shares(calendar: Calendar, year: int, hindsight: bool) -> np.ndarray:
    """`share_on_holiday` for each day of `year`."""
    start = datetime.date(year, 1, 1)
    shares = np.zeros((datetime.date(year + 1, 1, 1) - start).days)
    whole_country = not (calendar.is_exchange or calendar.region)
    regions = _entity(calendar, None).subdivisions if whole_country else ()
    regional = [_holidays(calendar, region, year, hindsight) for region in regions]
    for day, count in Counter(day for own in regional for day in dict(own)).items():
        shares[(day - start).days] = count / len(regions)
    general = _holidays(calendar, calendar.region, year, hindsight)
    # A region's yearly holiday that the whole country keeps for once is no surprise.
    extended = _holidays(calendar, calendar.region, year, True) & set().union(*regional)
    shares[[(day - start).days for day, _ in general | extended]] = 1
    return shares


def _holidays(
    calendar: Calendar, region: str | None, year: int, hindsight: bool
) -> set[tuple[datetime.date, str]]:
    """The date and name of each holiday of `year`."""
    entity = _entity(calendar, region)
    if not hindsight:
        # The library keeps one-off days in tables apart from its yearly rules, and does not say
        # when they were announced. Only working days that were swapped for a weekend day, which
        # have a second date in place of a name, are certain to have been planned.
        for table in [name for name in vars(entity) if name.startswith("special_")]:
            entries = getattr(entity, table).get(year, ())
            entries = (entries,) if entries and isinstance(entries[0], int) else entries
            setattr(entity, table, {year: tuple(entry for entry in entries if len(entry) > 3)})
    entity.get(datetime.date(year, 1, 1))  # Looking up a date makes the library fill in its year.
    days = [day for day in entity if day.year == year]
    return {(day, name) for day in days for name in entity.get_list(day)}


def _entity(calendar: Calendar, region: str | None) -> Any:
    import holidays

    return getattr(holidays, calendar.code)(subdiv=region)
