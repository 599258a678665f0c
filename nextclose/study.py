"""A study from Python: its results as tables, forecasts from its models, and a verdict on yours.

`root` is the study's folder. Nothing here writes to it. See docs/python.md.
"""

from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json
from nextclose.core.moments import has_times, write_moment
from nextclose.core.parallel.code import sources
from nextclose.core.parallel.engine import Engine
from nextclose.core.params import read_params, value_at
from nextclose.core.schedules import Schedule
from nextclose.core.settings import parse
from nextclose.core.tables import read_csv, read_predictions
from nextclose.datasets.cleaning.clocks import Clock, load_clock
from nextclose.datasets.covariates import assumed_delays
from nextclose.datasets.splits import Splits
from nextclose.fitting.benchmarking import run_benchmarks
from nextclose.fitting.choice import Choice
from nextclose.fitting.facts import ModelFacts
from nextclose.fitting.forecasting import forecast_model
from nextclose.fitting.remembered import Remembered
from nextclose.fitting.stored import load_stored
from nextclose.fitting.table import by_origin
from nextclose.fitting.training import Trained
from nextclose.inputs.recipes import FittedInput
from nextclose.models.contract import parse_model
from nextclose.project.checking.staleness import stale_stages
from nextclose.project.extending import Data, extend, require_columns
from nextclose.questions.contract import BaseQuestion, load_question
from nextclose.reporting.outputs import Described
from nextclose.reporting.text.described import describe
from nextclose.scoring.evaluation import evaluate
from nextclose.scoring.ledger.entries import configurations_tried
from nextclose.scoring.lineup import line_up
from nextclose.scoring.settings import EvaluateSettings

__all__ = ["forecast", "load_forecasts", "load_prices", "load_scores", "score"]

FORECASTING_CODE = tuple(
    f"nextclose/{p}/" for p in ("questions", "inputs", "preparing", "models", "neural")
)


def load_prices(root: str | Path = ".") -> pd.DataFrame:
    """The cleaned data: `series, date, close`, then any other columns, by series and date."""
    prices = read_csv(_result(root, "data/clean/prices.csv"))
    return prices.astype(dict.fromkeys(prices.columns[2:], float))


def load_forecasts(root: str | Path = ".") -> pd.DataFrame:
    """The test forecasts, in price units: a row per `series`, `origin_date` and `horizon`.

    Beside `target_date`, `previous_close` and `observed_close`, each benchmark and model has a
    column, and `<name>_lower` and `<name>_upper` for its interval.
    """
    return read_predictions(_result(root, "metrics/test_predictions.csv"))


def load_scores(root: str | Path = ".") -> pd.DataFrame:
    """Errors and, on test dates, verdicts: a row per `split`, `series`, `model` and `horizon`."""
    return read_csv(_result(root, "metrics/scores.csv"))


def forecast(
    root: str | Path = ".", prices: Data | None = None, covariates: dict[str, Data] | None = None
) -> pd.DataFrame:
    """Every model's forecast and range from the last known date, laid out as metrics/next.csv.

    `prices`, a file or a table like `load_prices`, adds the rows after the study's last date. It
    must hold that date too, which shows that it continues the same history. `covariates` likewise
    extends covariate files, each under its name without the suffix. Only a model with
    `refit_every` learns from the new rows. `verdict` stays the one that the study's test gave.
    """
    root, params = Path(root), _params(root)
    _require_current(root)
    inputs = {n: FittedInput.load(root / f"models/inputs/{n}.json") for n in params["inputs"]}
    splits = tested = Splits.load(root / "data/split")
    if prices is not None:
        known = load_prices(root)
        splits = extend(root, params, known, tested, prices, covariates or {})
        for name in inputs.keys() & {block.get("input") for block in params["models"].values()}:
            require_columns(inputs[name], tested, splits)
    elif covariates:
        raise StudyError("Newer covariates need the prices of their dates. Pass prices as well.")

    scoring = _scoring(params)
    question = replace(_question(params), season=scoring.season)
    histories, engine, facts = splits.histories(), Engine(), {}
    models = {name: parse_model(name, block) for name, block in params["models"].items()}
    benchmarks, free = run_benchmarks(
        question, histories, map(Schedule.of, models.values()), engine
    )
    tables = list(free)
    for name, settings in models.items():
        fitted = inputs.get(settings.input)
        trained = Trained.load(root / "models/trained" / name)
        choice = Choice.model_validate(read_json(root / f"models/chosen/{name}.json"))
        remembered = Remembered.of(name, settings, root)
        table, facts[name] = forecast_model(
            question, name, settings, trained, choice, fitted, splits, engine, remembered
        )
        tables.append(table)

    verdicts = read_json(root / "metrics/verdicts.json")["models"]
    ahead = evaluate(line_up(question, histories, tables, benchmarks, facts, scoring)).next
    return ahead.assign(verdict=[verdicts[model]["verdict"] for model in ahead["model"]])


def score(
    forecasts: pd.DataFrame, root: str | Path = ".", *, name: str = "external", tried: int = 1
) -> Described:
    """Judge forecasts made elsewhere as one more model of the study, called `name`.

    `forecasts` has `target_date` and `forecast` in price units, `series` if the study has several,
    and `horizon` if that is not 1. For a ranking, `forecast` is any score that is higher for a
    series expected to do better, and `origin_date` may replace `target_date`.

    Only test dates count, and the benchmarks and the study's models
    are scored on the same ones. The p-values allow for the study's ledger and for `tried`, the
    number of variants you have scored on these dates. The ledger itself is left as it is.
    """
    root, params = Path(root), _params(root)
    if name in params["models"]:
        raise StudyError(f"The study already has a model called {name!r}. Pass another name.")
    if tried < 1:
        raise StudyError(f"tried is {tried}, but it counts these forecasts too. Pass 1 or more.")
    counted = configurations_tried(_result(root, "ledger.json"))
    splits = Splits.load(_result(root, "data/split"))
    histories = splits.histories()
    benchmarks, facts, tables = load_stored(
        _result(root, "data/benchmarks").parent, params["models"]
    )
    own = by_origin(name, histories, _on_test_dates(forecasts, splits, load_clock(Path(root))))
    facts[name] = ModelFacts()
    question, scoring, tables = _question(params), _scoring(params), chain(tables, [own])
    assumed = assumed_delays(_result(root, "metrics/covariates.json"))
    tried += counted
    lined_up = line_up(question, histories, tables, benchmarks, facts, scoring, tried, assumed)
    return describe(evaluate(lined_up))


def _result(root: str | Path, name: str) -> Path:
    path = _study_file(root).parent / name
    if not path.exists():
        raise StudyError(f"{path} is missing. Run `dvc repro` in the study's folder.")
    return path


def _study_file(root: str | Path) -> Path:
    path = Path(root, "params.yaml")
    if not path.is_file():
        raise StudyError(f"{Path(root).resolve()} has no params.yaml. Pass a study's folder.")
    return path


def _params(root: str | Path) -> dict[str, Any]:
    return read_params(_study_file(root).parent)


def _question(params: dict[str, Any]) -> BaseQuestion:
    question = load_question(partial(value_at, params))
    return replace(question, calendar=value_at(params, "data.calendar"))


def _scoring(params: dict[str, Any]) -> EvaluateSettings:
    return parse(EvaluateSettings, params["evaluate"], "evaluate")


def _require_current(root: Path) -> None:
    """Saved weights mean something only beside the params and the code that made them."""
    for name, code in sources().items():
        own = root / name
        if name.startswith(FORECASTING_CODE) and not (own.is_file() and own.read_bytes() == code):
            raise StudyError(
                f"The study's {name} differs from the one that Python imported. Start Python in "
                "the study's folder, where `import nextclose` finds the study's own code."
            )
    for change in stale_stages(root.resolve(), may_be_absent=[]):
        # Neither the figures nor DVC's spare copy of a result can change a forecast.
        if not change.startswith(("plot", "report")) and not change.endswith("not in cache"):
            raise StudyError(f"The study is out of date ({change}). Run `dvc repro` first.")


def _on_clock(texts: pd.Series, clock: Clock) -> pd.Series:
    """Times with a zone are moved to the study's, if it has one. Others are taken as written."""
    written = texts.str.replace(r"(?<=:\d\d)(Z|[+-]\d\d:?\d\d)$", "", regex=True)
    moments = pd.to_datetime(written, format="ISO8601", errors="coerce")
    if clock.zone is None:
        return moments
    instants = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    return moments.mask(written != texts, instants.dt.tz_convert(clock.zone).dt.tz_localize(None))


def _on_test_dates(forecasts: pd.DataFrame, splits: Splits, clock: Clock | None) -> pd.DataFrame:
    """Earlier forecasts may be in-sample, so they are not even used to size the intervals."""
    table = pd.DataFrame(forecasts)
    table = table.reset_index(drop={"target_date", "origin_date"}.isdisjoint(table.index.names))
    key = "origin_date" if "origin_date" in table and "target_date" not in table else "target_date"
    for column in (key, "forecast"):
        if column not in table:
            found = ", ".join(map(str, table.columns))
            raise StudyError(f"The forecasts have no {column} column, only: {found}. Add it.")

    texts = table[key].astype(str)
    if clock and has_times(splits.train["date"]):
        dates = _on_clock(texts, clock)
    else:
        # A time zone is dropped, not converted: the exchange's own date is the one that counts.
        dates = pd.to_datetime(texts.str[:10], format="%Y-%m-%d", errors="coerce")
    for value in table.loc[dates.isna(), key]:
        raise StudyError(f"{key} has {value!r}. Write dates as in 2020-12-31.")
    first, last = splits.test["date"].min(), splits.test["date"].max()
    if key == "origin_date":
        first = splits.without_test().history()["date"].max()
    table = table.assign(**{key: dates})[dates.between(first, last)]
    if table.empty:
        raise StudyError(
            f"No {key} is a test date. Forecast {write_moment(first)} to {write_moment(last)}."
        )

    for column in table.columns.intersection(["forecast", "horizon"]):
        numbers = pd.to_numeric(table[column], errors="coerce").astype(float)
        good = numbers % 1 == 0 if column == "horizon" else np.isfinite(numbers)
        for date, value in table.loc[~good, [key, column]].to_numpy(object):
            wanted = "a whole number" if column == "horizon" else "a number"
            raise StudyError(f"{column} is {value!r} for {write_moment(date)}. Make it {wanted}.")
        table[column] = numbers
    return table
