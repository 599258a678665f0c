"""What `init` or `use` was asked for: sources, and values for the `data` and `clean` params."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from nextclose.core.errors import StudyError
from nextclose.core.settings import parse
from nextclose.datasets.fetch.sources import YAHOO, is_url, tickers_of
from nextclose.datasets.settings import CleanSettings, DataSettings


@dataclass(frozen=True)
class Request:
    source: str | None
    covariates: list[str]
    sha256: str | None
    data: dict[str, Any]
    clean: dict[str, Any]
    membership: str | None = None

    @classmethod
    def of(cls, sources: list[str] | None, options: Mapping[str, Any]) -> Self:
        """From the command line's `options`, which are named after their params."""
        given = {key: value for key, value in options.items() if value}
        data = {k: str(v) for k, v in given.items() if k in DataSettings.model_fields}
        clean: dict[str, Any]
        clean = {k: str(v) for k, v in given.items() if k in CleanSettings.model_fields}
        if columns := given.get("price_column"):
            clean["price_column"] = list(columns) if len(columns) > 1 else columns[0]
        try:
            parse(DataSettings, {"source": "", **data}, "data")
            parse(CleanSettings, clean, "clean")
        except StudyError as error:
            raise StudyError(str(error).replace("params.yaml: ", "The option for ")) from None
        if is_url(data.get("url", "")) and "@" in data["url"].split("/")[2]:
            raise StudyError("--url holds a user name or password, and goes into Git. Take it out.")
        sha256 = data.pop("sha256", "").lower() or None
        source, membership = _one_source(sources or []), data.pop("membership", None)
        return cls(source, given.get("covariate", []), sha256, data, clean, membership)


def _one_source(sources: list[str]) -> str | None:
    if sources and all(source.startswith(YAHOO) for source in sources):
        return YAHOO + ",".join(tickers_of(" ".join(sources)))
    if len(sources) > 1:
        raise StudyError(
            f"{len(sources)} sources were given. Put several files in a folder and name that; "
            "write several tickers as yahoo:SPY,QQQ; put a path with spaces in quotes."
        )
    return sources[0] if sources else None
