"""Numbers and settings as the report writes them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nextclose.reporting.text.phrases import p_text


def percent(share: float) -> str:
    """Small shares get a second decimal, since that is where models differ."""
    return f"{share:z,.{2 if 0 < abs(share) < 0.01 else 1}%}"


def change(share: float) -> str:
    return f"{share:+z,.1%}"


def p_value(p: float) -> str:
    return p_text(p).removeprefix("p ").removeprefix("= ")


def whole(number: float) -> str:
    return f"{number:,.0f}"


def day(date: pd.Timestamp) -> str:
    return date.date().isoformat()


def setting(value: Any) -> str:
    """A value much as params.yaml would have it."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {setting(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(setting, value)) + "]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:g}" if isinstance(value, float) else str(value)
