"""Counts and lists, as they are written in messages."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """For example "1 row", "1,200 rows" or "3 series"."""
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def listed(items: Sequence[str], limit: int = 10, joint: str = ", ") -> str:
    """The first `limit` items, and how many more there are."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return joint.join(items[:limit]) + more
