"""How often a series is observed."""

# The longest usual step between dates, in days, of each rhythm.
LONGEST_STEP = {"daily": 4, "weekly": 10, "monthly": 45, "quarterly": 135, "yearly": float("inf")}
