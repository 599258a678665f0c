"""How often a series is observed."""

from nextclose.core.moments import DAY, HOUR

# The longest usual step between dates, in days, of each rhythm.
LONGEST_STEP = {
    "intraday": 0.9, "daily": 4, "weekly": 10, "monthly": 45, "quarterly": 135,
    "yearly": float("inf"),
}  # fmt: skip


def bar_name(seconds: int) -> str:
    """The adjective for bars of this length, such as "hourly" or "5-minute"."""
    units = {"day": DAY, "hour": HOUR, "minute": 60, "second": 1}
    unit = next(name for name, length in units.items() if seconds % length == 0)
    return {DAY: "daily", HOUR: "hourly"}.get(seconds, f"{seconds // units[unit]}-{unit}")
