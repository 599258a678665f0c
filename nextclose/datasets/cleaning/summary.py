"""The record of cleaning, in a few lines for the terminal."""

from itertools import groupby
from typing import Any

from nextclose.core.words import counted, listed

SHOWN = 3  # Decisions of each kind that are printed. metrics/cleaning.json has them all.


def headline(record: dict[str, Any]) -> str:
    series = f" in {record['series']} series" if record["series"] > 1 else ""
    zone = record.get("clock", {}).get("zone") if ":" in record["last"] else None
    return (
        f"{counted(record['rows'], record['rhythm'] + ' row')}{series} from {record['first']} to "
        f"{record['last']}{f' ({zone})' if zone else ''}, "
        f"values {record['lowest']:,.7g} to {record['highest']:,.7g}, "
        f"read from {record['files'][0]['price_column']!r}"
    )


def decision_lines(decisions: list[dict[str, Any]], name_series: bool) -> list[str]:
    lines = []
    for _, group in groupby(decisions, key=lambda decision: decision["kind"]):
        alike = list(group)
        for decision in alike[:SHOWN]:
            series = f"{decision['series']}: " if name_series and decision["series"] else ""
            dates = f" ({listed(decision['dates'], 3)})" if decision["dates"] else ""
            lines.append(f"  {series}{decision['note'].rstrip('.')}{dates}.")
        if len(alike) > SHOWN:
            lines.append(f"  See metrics/cleaning.json for {len(alike) - SHOWN} more like these.")
    return lines
