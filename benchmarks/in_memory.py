"""A whole study in one process, through the functions that the stages call, for simulations."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nextclose.core.parallel.engine import Engine
from nextclose.datasets.covariates import CovariateSettings, join_covariates
from nextclose.datasets.splits import SplitSettings, boundaries, split_rows
from nextclose.fitting.benchmarking import run_benchmarks
from nextclose.fitting.choice import Validated, choose
from nextclose.fitting.forecasting import forecast_model
from nextclose.fitting.remembered import Remembered
from nextclose.fitting.training import train_model
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings
from nextclose.models.contract import parse_model
from nextclose.preparing.windowing import make_rows
from nextclose.questions.contract import BaseQuestion
from nextclose.scoring.lineup import Scoring, line_up
from nextclose.scoring.settings import EvaluateSettings

RIDGE = {"kind": "ridge", "lookbacks": [20]}


def run_study(
    question: BaseQuestion,
    prices: pd.DataFrame,
    models: Mapping[str, dict[str, Any]] | None = None,
    recipe: dict[str, Any] | None = None,
    covariates: pd.DataFrame | None = None,
    delays: dict[str, int] | None = None,
    split: dict[str, Any] | None = None,
) -> Scoring:
    """The study of clean `prices`, ready for `evaluate` or `judge_study`, with one input.

    The other arguments are blocks of params.yaml, apart from the one table of `covariates`.
    """
    train_end, validation_end = boundaries(prices["date"], SplitSettings(**split or {}))
    files = [] if covariates is None else [("covariates", covariates)]
    joining = CovariateSettings(delays=delays or {})
    rows, joined = join_covariates(prices, files, joining, train_end, question.kind)
    rows = question.with_universe(rows, None)
    splits = question.with_columns(split_rows(rows, train_end, validation_end))
    wanted = InputSettings(**recipe or {})
    fitted = fit_input("input", wanted, splits.train, question.kind, calendar=question.calendar)

    known, engine, remembered = splits.without_test(), Engine(), Remembered()
    settings, inputs, trained = {}, {}, {}
    for name, block in (models or {"ridge": RIDGE}).items():
        settings[name] = parse_model(
            name, block | ({"input": "input"} if "lookbacks" in block else {})
        )
        inputs[name] = fitted if settings[name].input else None
        rows = make_rows(question, inputs[name], known)
        trained[name] = train_model(name, settings[name], rows, 0, engine, remembered)
    validated = [Validated(n, own.record, own.validation, inputs[n]) for n, own in trained.items()]
    tables, facts = [], {}
    for name, (choice, _) in choose(question, known.histories(), validated).items():
        model = (name, settings[name], trained[name], choice, inputs[name])
        table, facts[name] = forecast_model(question, *model, splits, engine, remembered)
        tables.append(table)

    histories, schedules = splits.histories(), [own.schedule for own in facts.values()]
    benchmarks, free = run_benchmarks(question, histories, schedules, engine)
    assumed = [column.name for column in joined if column.delay_from == "default"]
    return line_up(
        question, histories, [*free, *tables], benchmarks, facts, EvaluateSettings(), 0, assumed
    )
