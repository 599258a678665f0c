"""Studies scored in memory, from forecasts whose quality is known."""

import os
import shutil
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from nextclose.datasets.splits import SplitSettings, boundaries, split_rows
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings
from nextclose.reporting.outputs import Described
from nextclose.reporting.page.results import Input, Model, Results
from nextclose.reporting.plots.catalogue import figures_of
from nextclose.reporting.style import Style
from nextclose.scoring.ledger.entries import Configuration, Current, Ledger
from nextclose.scoring.settings import EvaluateSettings
from tests.scoring.studies import evaluate

RECIPE = {
    "target": "log_return", "scaler": "standard", "columns": [], "covariates": [], "features": [],
    "calendar": [], "steps": [],
}  # fmt: skip
SETTINGS = {
    "kind": "ridge", "lookbacks": [3], "pooled": False, "refit_every": None, "refit_window": None,
}  # fmt: skip


def forecast_table(prices, horizon, foresight):
    """Forecasts that go the share `foresight` of the way from the origin to the true value."""
    closes = prices.groupby("series")["close"]
    return pd.concat(
        prices[["series"]].assign(
            origin_date=prices["date"],
            horizon=step,
            forecast=prices["close"]
            + foresight * (closes.shift(-step) - prices["close"]).fillna(0),
        )
        for step in range(1, horizon + 1)
    ).sort_values(["series", "origin_date", "horizon"], ignore_index=True)


def sample_of(prices):
    return prices.head(4)[["series", "date", "close"]].assign(
        role=["input", "input", "origin", "target"],
        scaled_target=[np.nan, np.nan, np.nan, 0.5],
        **{"scaled log_return": [0.1, 0.2, 0.3, np.nan]},
    )


def model_of(prices, settings=None, fits=({},), name="returns", **recipe):
    """A trained model, with an input that is really fitted to `prices`."""
    wanted = InputSettings(**recipe)
    fitted = fit_input(name, wanted, prices, None).model_dump(exclude_unset=True)
    candidate = {"lookback": 3, "searched": {}}
    record = {
        "settings": SETTINGS | (settings or {}),
        "features": ["log_return"],
        "versions": {"numpy": np.__version__},
        "candidates": [candidate | {"fits": [{"series": None, "seed": 1} | fit for fit in fits]}],
    }
    return Model(record, 0, wanted.model_dump(), Input(fitted))


@dataclass
class Scored:
    prices: pd.DataFrame
    split: dict
    result: Described
    style: Style
    kind: str

    def figures(self, zoom=60):
        first = self.prices["series"].iloc[0]
        return figures_of(self.result, self.prices, self.split, self.style, first, zoom)

    @cached_property
    def plot_names(self):
        return list(self.figures())

    def results(self, **changes):
        """What the report is given. It never looks inside a plot, so they are left blank."""
        prices, names = self.prices, self.style.models
        settings = {"model": {"kind": "ridge", "lookbacks": [3]}, "input": RECIPE, "horizon": 1}
        provenance = dict.fromkeys(["ticker", "market", "currency", "url", "retrieved", "licence"])
        fields = {
            "seed": 1,
            "provenance": provenance
            | {"currency": self.style.currency}
            | {"source": "prices.csv", "sha256": "0" * 64, "kind": self.kind, "covariates": []},
            "cleaning": {
                "rows": len(prices),
                "series": prices["series"].nunique(),
                "first": str(prices["date"].min().date()),
                "last": str(prices["date"].max().date()),
                "lowest": prices["close"].min(),
                "highest": prices["close"].max(),
                "rhythm": "daily",
                "basis": "adjusted",
                "files": [],
                "decisions": [],
                "covariates": [],
            },
            "split": self.split,
            "covariates": [],
            "verdicts": self.result.study,
            "ledger": Ledger.model_construct(
                current=Current.model_construct(
                    models={n: n for n in names}, configurations=list(names)
                ),
                configurations={n: Configuration(name=n, settings=settings) for n in names},
            ),
            "trials": pd.DataFrame({"model": names}).assign(
                settings="lookback 3",
                rmse_ratio=1.0 if self.split["validation"]["dates"] else np.nan,
                chosen=True,
            ),
            "scores": self.result.scores,
            "tested": self.result.test_predictions,
            "zoom": 60,
            "next": self.result.next,
            "details": self.result.details,
            "models": dict.fromkeys(names, model_of(prices)),
            "sample": sample_of(prices),
            "plots": dict.fromkeys(self.plot_names, b""),
            "drawn": self.result.test_predictions["series"].iloc[0],
        }
        return Results(**fields | changes)


@pytest.fixture(scope="session")
def scored():
    """`scored(prices, {model: foresight})`; a foresight of 0 is persistence and 1 is perfect.

    The forecasts of the models in `noisy` get a little noise, so that series differ.
    """

    def score(prices, models=None, *, horizon=1, kind="price", unit=None, ends=(0.7, 0.85), **more):
        models = models or {"ridge": 0.0}
        settings = SplitSettings(train_end=ends[0], validation_end=ends[1])
        splits = split_rows(prices, *boundaries(prices["date"], settings))
        forecasts = {name: forecast_table(prices, horizon, s) for name, s in models.items()}
        for name in more.pop("noisy", ()):
            noise = np.random.default_rng(0).normal(0, 0.001, len(forecasts[name]))
            forecasts[name]["forecast"] *= 1 + noise
        result = evaluate(
            splits.tables(), forecasts, EvaluateSettings(), horizon=horizon, kind=kind, **more
        )
        return Scored(prices, splits.summary(), result, Style.of(result.study, unit), kind)

    return score


@pytest.fixture(scope="session")
def model(prices):
    """`model(settings, fits, rows=..., **recipe)` is a trained model, as the report sees one."""

    def make(*arguments, rows=None, **options):
        return model_of(prices(10) if rows is None else rows, *arguments, **options)

    return make


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """`visit(study)` opens its report. Errors, dialogs and outside requests fail the test."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def open_report(study):
        page.goto((study / "report.html").as_uri())
        return page

    yield open_report
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url.partition("#")[0]]
    page.close()
