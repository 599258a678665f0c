"""Look for look-ahead: change the data after a cut date, and see whether anything earlier moves."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json
from nextclose.core.moments import write_moment
from nextclose.core.params import read_params, value_at
from nextclose.core.settings import parse
from nextclose.datasets.covariates import CovariateSettings, join_covariates, load_joined
from nextclose.datasets.splits import Splits, split_rows
from nextclose.preparing.plans import Plan
from nextclose.preparing.windowing import make_rows
from nextclose.project.checking.alteration import CleanData
from nextclose.project.checking.differences import (
    row_differences,
    stage_differences,
    table_differences,
)
from nextclose.project.checking.scratch import Stage, copy_study, error_message, list_stages, run_in
from nextclose.questions.contract import load_question

READING = ("fetch", "clean")
DRAWING = ("plot_validation", "plot", "report")
CHOOSING = ("train", "validate_lookback")
FORECASTING = ("benchmarks", "predict", "ledger", "evaluate")

# While these steps run, the files with later rows are hidden. Altering the data is not enough,
# because a choice among a few candidates could come out the same by luck even if it read them.
WITH_TEST_ROWS = ("data/clean", "data/split/test.parquet")
HIDDEN_FROM = {
    "fit_scaler": (*WITH_TEST_ROWS, "data/split/validation.parquet"),
    **dict.fromkeys(("window", *CHOOSING), WITH_TEST_ROWS),
}


@dataclass
class ScratchStudy:
    """One scratch copy of the study, and the stages that have run in it."""

    root: Path
    done: set[str] = field(default_factory=set)

    def run(self, stage: Stage) -> str | None:
        """Run `stage` unless it has run. Returns why it failed, if it did."""
        if stage.name not in self.done:
            for command in stage.commands:
                process = run_in(self.root, command, DVC_STAGE=stage.name)
                if process.returncode:
                    return error_message(process)
            self.done.add(stage.name)
        return None

    def require(self, stage: Stage) -> None:
        if failure := self.run(stage):
            raise StudyError(f"The study cannot be audited, as {stage.name} fails: {failure}")


def audit_study(root: Path, scratch: Path) -> Iterator[str]:
    """Yield a line for each check that passes, and raise at the first stage that looks ahead."""
    real = ScratchStudy(copy_study(root, scratch / "real"))
    stages = [stage for stage in list_stages(real.root) if stage.builds_on.isdisjoint(DRAWING)]
    for stage in stages:
        if stage.step in (*READING, "split"):
            real.require(stage)
    # From here on the clean tables are the only data, so nothing can read an unaltered value.
    for folder in ("data/input", "data/raw"):
        shutil.rmtree(real.root / folder)
    stages = [stage for stage in stages if stage.step not in READING]

    splits = Splits.load(real.root / "data/split")
    train_end = splits.train["date"].max()
    validation_end = None if splits.validation.empty else splits.validation["date"].max()
    test_dates = splits.test["date"].drop_duplicates().sort_values()
    in_test = test_dates.iloc[(len(test_dates) - 1) // 2]
    joined = load_joined(real.root / "metrics/covariates.json")
    before_news = CleanData.load(real.root / "data/clean").last_bars_before_news(joined, in_test)
    in_test = before_news.max() if len(before_news) else in_test

    _compare(real, stages, train_end, leave_out=(*CHOOSING, *FORECASTING))
    yield (
        f"Cut at the end of training, {write_moment(train_end)}: "
        "the same scalers, steps and inputs."
    )
    count = _compare_inputs(real.root, train_end, validation_end, in_test)
    yield f"Cut at {count} more dates, from the first row on: the same inputs."
    last = validation_end or train_end
    _compare(real, stages, last, leave_out=FORECASTING)
    yield f"Cut just before the test, {write_moment(last)}: the same weights and choices too."
    _compare(real, stages, in_test, leave_out=())
    yield (
        f"Cut inside the test, {write_moment(in_test)}: the same forecasts and intervals up to it."
    )


def _compare(
    real: ScratchStudy, stages: list[Stage], cut: pd.Timestamp, leave_out: tuple[str, ...]
) -> None:
    """Run the pipeline on data altered after `cut`, comparing each stage with the real run."""
    altered = ScratchStudy(copy_study(real.root, real.root.with_name("altered")))
    clean = shutil.copytree(real.root / "data/clean", altered.root / "data/clean")
    data = CleanData.load(clean).altered(cut, load_joined(real.root / "metrics/covariates.json"))
    data.save(clean, read_json(clean / "covariates/index.json"))
    for stage in stages:
        if not stage.builds_on.isdisjoint(leave_out):
            continue
        with (
            ThreadPoolExecutor() as threads,
            _hiding(altered.root, HIDDEN_FROM.get(stage.step, ())),
        ):
            real_run = threads.submit(real.require, stage)
            failure = altered.run(stage)
            real_run.result()
        if failure:
            problem = "reads later rows" if stage.step in HIDDEN_FROM else "fails on altered data"
            _refuse(stage.name, cut, [f"it {problem} ({failure})"])
        choices_made = "train" not in leave_out
        _refuse(
            stage.name,
            cut,
            list(stage_differences(stage, real.root, altered.root, cut, choices_made)),
        )
    shutil.rmtree(altered.root)


def _compare_inputs(
    root: Path, train_end: pd.Timestamp, validation_end: pd.Timestamp | None, in_test: pd.Timestamp
) -> int:
    """Compare model inputs alone, which is quick, at many more cuts.

    A backward fill shows only where the cut falls in a gap: in an indicator's warm-up, before a
    late covariate starts, or on some days of the week.
    """
    params = read_params(root)
    data = CleanData.load(root / "data/clean")
    joined = load_joined(root / "metrics/covariates.json")
    # Delays are learned from training rows, like scalers, so a cut inside training would change
    # them. They are fixed here, and the cut at the end of training checks how they are found.
    settings = parse(CovariateSettings, params["covariates"], "covariates").model_copy(
        update={"delays": {column.name: column.delay_days for column in joined}}
    )
    # All models of an input get the same rows, so only its first model is checked.
    users = {model.get("input"): name for name, model in reversed(params["models"].items())}
    plans = {model: Plan.load(root / f"data/plans/{model}.json") for model in users.values()}

    # The rules of a question's own columns are fixed in the same way.
    question, real = load_question(partial(value_at, params)), Splits.load(root / "data/split")

    def prepared(clean: CleanData) -> Splits:
        kind = params["data"]["kind"]
        rows, _ = join_covariates(clean.prices, clean.covariates, settings, train_end, kind)
        rows = question.with_universe(rows, clean.membership)
        return question.with_columns(split_rows(rows, train_end, validation_end), fitted_on=real)

    splits = prepared(data)
    history = splits.history()
    rows = {model: make_rows(question, plan.input, splits) for model, plan in plans.items()}
    dates = history["date"].drop_duplicates().sort_values()
    early = np.geomspace(1, len(dates) - 1, 8).astype(int) - 1
    cuts = dates.iloc[np.union1d(early, np.arange(len(dates))[-8:-1])]
    cuts = pd.concat(
        [cuts, data.last_bars_before_news(joined, train_end), pd.Series([in_test])]
    ).drop_duplicates()
    for cut in cuts:
        altered = prepared(data.altered(cut, joined))
        _refuse("split", cut, list(table_differences(history, altered.history(), "date", cut)))
        for model, plan in plans.items():
            after = make_rows(question, plan.input, altered)
            differences = row_differences(rows[model], after, plan.lookbacks, cut)
            _refuse(f"window@{model}", cut, list(differences))
    return len(cuts)


@contextmanager
def _hiding(root: Path, patterns: tuple[str, ...]) -> Iterator[None]:
    paths = [path for pattern in patterns for path in root.glob(pattern)]
    moved = {path: path.rename(root.with_name(f"hidden-{i}")) for i, path in enumerate(paths)}
    try:
        yield
    finally:
        for path, hidden in moved.items():
            hidden.rename(path)


def _refuse(stage: str, cut: pd.Timestamp, differences: list[str]) -> None:
    if differences:
        raise StudyError(
            f"Look-ahead in stage {stage}. With only the values after {write_moment(cut)} changed, "
            f"{'; '.join(differences[:3])}. Make its code use nothing from after the origin."
        )
