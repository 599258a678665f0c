"""The whole study on one self-contained page."""

import base64
from pathlib import Path

import jinja2
from markupsafe import Markup

from nextclose.core.words import counted
from nextclose.reporting.page import (
    close,
    descriptions,
    formats,
    grids,
    picker,
    prose,
    ranking,
    track_record,
    tuning,
    volatility,
)
from nextclose.reporting.page.results import Results
from nextclose.reporting.text import phrases

# The tables and sentences for a question's own template, which has the question's name.
OWN_CODE = {"close": close, "ranking": ranking, "volatility": volatility}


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
        "base64": lambda data: base64.b64encode(data).decode("ascii"),
        "counted": counted,
        "day": results.verdicts.moment,
        "level": lambda share: f"{100 * share:g}%",
        "listing": phrases.listing,
        "setting": formats.setting,
        "unbroken_dates": formats.unbroken_dates,
        "whole": formats.whole,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    study, contents = results.verdicts, {}

    def anchor(name: str, label: str) -> Markup:
        """The `id` of a section, which is thereby listed in the contents."""
        contents[name] = label
        return Markup('id="{}"').format(name)

    # These are globals, because the macros that draw tables and figures need them too.
    environment.globals |= {
        "results": results,
        "verdicts": study,
        "leader": study.models[study.leader],
        "horizon": study.test.horizon,
        "is_price": study.kind == "price",
        "style": results.style,
        "subject": prose.subject(results),
        "anchor": anchor,
        "contents": contents,
        "descriptions": descriptions,
        "grids": grids,
        "picker": picker,
        "prose": prose,
        "track_record": track_record,
        "tuning": tuning,
        "own": OWN_CODE.get(study.question),
    }
    name = study.question if study.question in OWN_CODE else "report"
    return environment.get_template(f"{name}.html").render()
