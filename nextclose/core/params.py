"""The text of params.yaml as values, with the checks that span its sections."""

import datetime
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from nextclose.core.errors import StudyError
from nextclose.core.settings import unknown_key

FORMAT = 2
SECTIONS = [
    "format", "question", "seed", "data", "clean", "split", "covariates", "horizon", "inputs",
    "models", "evaluate", "plot",
]  # fmt: skip


def load_yaml(text: str, file: str = "params.yaml") -> Any:
    """The values in `text`, read as DVC reads them (YAML 1.2: `1e-3` is a number)."""
    try:
        return YAML(typ="safe").load(text)
    except YAMLError as error:
        raise StudyError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    except ValueError as error:  # Something like 2020-02-30 is written without quotes.
        raise StudyError(f"{file} has a date that does not exist ({error}). Correct it.") from None


def read_params(root: Path) -> dict[str, Any]:
    return parse_params((root / "params.yaml").read_text(encoding="utf-8-sig"))


def parse_params(text: str) -> dict[str, Any]:
    """The sections of params.yaml."""
    params = load_yaml(text)
    if not isinstance(params, dict):
        raise StudyError("params.yaml holds no settings. Restore it with `git checkout`.")
    for key in params:
        if key not in SECTIONS:
            raise StudyError(f"params.yaml: {unknown_key(str(key), str(key), SECTIONS)}")
    for key in SECTIONS:
        if key not in params:
            raise StudyError(f"params.yaml: {key} is missing. Add it.")
    if params["format"] != FORMAT:
        raise StudyError(
            f"params.yaml: format is {params['format']!r}, but this code reads format {FORMAT}. "
            "Run the study with the code that came with it."
        )
    _check_names(params)
    _refuse_bare_dates(params)
    return params


def value_at(params: dict[str, Any], key: str) -> Any:
    """The value at the dotted `key`."""
    value = params
    for part in key.split("."):
        if not isinstance(value, dict) or part not in value:
            raise StudyError(f"params.yaml: {key} is missing. Add it.")
        value = value[part]
    return value


def _check_names(params: dict[str, Any]) -> None:
    """Names become file names and column names, so they are kept plain."""
    for section in ("inputs", "models"):
        if not isinstance(params[section], dict) or not params[section]:
            raise StudyError(f"params.yaml: {section} needs at least one named block. Add one.")
        for name, block in params[section].items():
            if not isinstance(name, str) or not re.fullmatch("[a-z][a-z0-9_]*", name):
                raise StudyError(
                    f"params.yaml: {section} has the name {name!r}. Use lower-case letters, "
                    "digits and underscores, starting with a letter."
                )
            if not isinstance(block, dict):
                raise StudyError(
                    f"params.yaml: {section}.{name} is {block!r}. Make it a block of settings."
                )


def _refuse_bare_dates(value: Any, *keys: str) -> None:
    """YAML turns a date without quotes into an object, on which DVC fails without saying why."""
    if isinstance(value, datetime.date):
        raise StudyError(
            f"params.yaml: {'.'.join(keys)} has the date {value} without quotes, which DVC cannot "
            f'read. Write "{value}".'
        )
    if isinstance(value, dict):
        for key, item in value.items():
            _refuse_bare_dates(key, *keys)
            _refuse_bare_dates(item, *keys, str(key))
    elif isinstance(value, list):
        for item in value:
            _refuse_bare_dates(item, *keys)
