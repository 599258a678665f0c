"""Numbers and settings as the report writes them."""

import re
from collections.abc import Mapping
from typing import Any

from markupsafe import Markup, escape


def whole(number: float) -> str:
    return f"{number:,.0f}"


def unbroken_dates(text: str) -> Markup:
    """`text`, escaped, with its dates marked so that a line does not break inside one."""
    return Markup(
        re.sub(r"\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?", r"<time>\g<0></time>", str(escape(text)))
    )


def setting(value: Any) -> str:
    """A value much as params.yaml would have it."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {setting(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(setting, value)) + "]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:g}" if isinstance(value, float) else str(value)
