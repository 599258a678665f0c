"""The whole study on one self-contained page."""

import base64
from pathlib import Path

import jinja2

from nextclose.core.words import counted
from nextclose.reporting.page import descriptions, formats, grids, prose, tuning
from nextclose.reporting.page.results import Results
from nextclose.reporting.style import Style
from nextclose.reporting.text import phrases


def render(results: Results) -> str:
    """The HTML of report.html. Every value that reaches the page is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # each template is rendered once
    )
    environment.filters |= {
        "amount": phrases.amount,
        "base64": lambda data: base64.b64encode(data).decode("ascii"),
        "counted": counted,
        "day": formats.day,
        "level": lambda share: f"{100 * share:g}%",
        "listing": phrases.listing,
        "setting": formats.setting,
        "whole": formats.whole,
    }
    data = results.provenance
    # Globals, because the macros that draw tables and figures need them too.
    environment.globals |= {
        "results": results,
        "verdicts": results.verdicts,
        "horizon": results.verdicts["test"]["horizon"],
        "is_price": data["kind"] == "price",
        "style": Style.of(results.models, data["kind"], data["currency"]),
        "descriptions": descriptions,
        "grids": grids,
        "prose": prose,
        "tuning": tuning,
    }
    return environment.get_template("report.html").render()
