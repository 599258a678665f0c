"""Every forecaster's table lined up with the outcomes, so that all are scored on the same cases."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import write_moment
from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result, Task
from nextclose.core.periods import TEST, TRAIN, UNUSED, VALIDATION
from nextclose.datasets.history import History
from nextclose.fitting.benchmarking import Benchmarks
from nextclose.fitting.ensembles import combine, with_members_facts
from nextclose.fitting.facts import ModelFacts
from nextclose.fitting.origins import first_benchmark_origins, forecasts_training_dates
from nextclose.questions.contract import BaseQuestion, Lineup
from nextclose.scoring.settings import EvaluateSettings

# A task takes whole series and about this many cases, so that few studies wait for workers.
CASES_PER_TASK = 700_000


@dataclass(frozen=True)
class Scoring:
    """A study that is lined up to be scored."""

    question: BaseQuestion
    histories: Sequence[History]
    benchmarks: Benchmarks
    models: Mapping[str, ModelFacts]
    settings: EvaluateSettings
    assumed_delays: Collection[str]  # the columns whose publication delay was not declared
    configurations: int  # tried on these test dates, the present models included
    first_rows: Sequence[int]  # for each series, the first row that `lineup` has cases from
    lineup: Lineup  # every case from those rows on, scored or not
    seeds: Mapping[str, pd.DataFrame]  # each fit's forecasts, for a model that averages several
    engine: Engine = field(default_factory=Engine)  # where the work on each series runs

    @cached_property
    def tested(self) -> Lineup:
        return self.lineup.where(self.lineup.cases["split"] == TEST)

    @cached_property
    def losses(self) -> Lineup:
        return self.question.losses(self.tested)

    @property
    def one_step(self) -> Lineup:
        return self.tested.where(self.tested.cases["horizon"] == 1)

    def rivals_of(self, model: str) -> list[str]:
        """The benchmarks that a model must beat. An ensemble takes on its members' too."""
        parts = [self.models[name] for name in (model, *self.models[model].members)]
        rivals = {name for part in parts for name in self.benchmarks.rivals_of(part.schedule)}
        return [name for name in self.lineup.values if name in rivals]

    def by_series(self) -> Iterator[tuple[History, int, slice]]:
        """Each series, the first of its rows that `lineup` has, and where its cases are there."""
        start = 0
        for history, first in zip(self.histories, self.first_rows, strict=True):
            stop = start + (len(history) - first) * self.question.horizon
            yield history, first, slice(start, stop)
            start = stop

    def in_parts(self, work: Callable[["Scoring"], Result], label: str) -> list[Result]:
        """The results of `work` on each group of series, as if that group were the whole study."""
        each = list(self.by_series())
        groups = [list(own) for _, own in groupby(each, lambda one: one[2].start // CASES_PER_TASK)]

        def tasks() -> Iterator[Task]:
            for group in groups:
                histories, first_rows, spans = zip(*group, strict=True)
                span = slice(spans[0].start, spans[-1].stop)
                lineup = Lineup(self.lineup.cases.iloc[span], self.lineup.values.iloc[span])
                yield partial(
                    work,
                    replace(
                        self, histories=histories, first_rows=first_rows, lineup=lineup, seeds={}
                    ),
                )

        return self.engine.run(tasks, len(groups), label)


def line_up(
    question: BaseQuestion,
    histories: Sequence[History],
    tables: Iterable[pd.DataFrame],
    benchmarks: Benchmarks,
    models: Mapping[str, ModelFacts],
    settings: EvaluateSettings,
    configurations: int = 0,
    assumed_delays: Collection[str] = (),
) -> Scoring:
    """Line up the forecasts of the `benchmarks` and the `models`, which `tables` hold in any order.

    A model's may be of test dates alone. A case that some forecaster missed is scored for none.
    `configurations` is how many have been tried on these test dates, and `models` count anyway.
    """
    names = [benchmark.name for benchmark in benchmarks.forecasters]
    for name in models:
        question.check_model_name(name, names)
    first_rows = first_benchmark_origins(histories)
    cases = question.weighted_cases(histories, first_rows)
    if not forecasts_training_dates(histories):
        cases.loc[cases["split"] == TRAIN, "split"] = UNUSED
    origins = pd.MultiIndex.from_frame(cases.loc[cases["horizon"] == 1, ["series", "origin_date"]])
    made_elsewhere = [name for name, facts in models.items() if not facts.settings]
    forecasts, seeds = {}, {}
    for table in tables:
        for name, own in table.groupby("forecaster", sort=False, observed=True):
            given = own[["forecast", *(key for key in own if key.startswith("seed_"))]]
            values = np.full((given.shape[1], len(cases)), np.nan)
            values[:, _positions(str(name), own, origins, question.horizon)] = given.to_numpy().T
            if name not in made_elsewhere:
                values = np.array([question.fill_gaps(cases, own) for own in values])
            forecasts[name] = values[0]
            if len(values) > 1:
                seeds[str(name)] = pd.DataFrame(values[1:].T, columns=range(1, len(values)))
    for name in set(names) - forecasts.keys():  # a benchmark may need more rows than there are
        forecasts[name] = question.fill_gaps(cases, np.full(len(cases), np.nan))
    lineup = Lineup(
        cases, pd.DataFrame(forecasts, cases.index, [*names, *models], dtype=float, copy=False)
    )
    models = with_members_facts(models)
    for name in [name for name in models if models[name].mixes]:
        lineup.values[name] = combine(models[name].mixes, lineup)
    cases.loc[_missed(lineup), "split"] = UNUSED
    if not ((cases["split"] == TEST) & (cases["horizon"] == 1)).any():
        raise StudyError(
            f"No test date has a one-step forecast from {' and '.join(models)}. "
            "Give forecasts of the test dates, or move split.validation_end earlier."
        )
    tried = max(configurations, len(models))
    return Scoring(
        question,
        histories,
        benchmarks,
        models,
        settings,
        assumed_delays,
        tried,
        first_rows,
        lineup,
        seeds,
    )


def _positions(name: str, table: pd.DataFrame, origins: pd.MultiIndex, horizon: int) -> np.ndarray:
    """The case that each row of a forecaster's `table` is about."""
    for unknown in sorted(set(table["series"].unique()) - set(origins.levels[0])):
        raise StudyError(
            f"{name} has forecasts for {unknown!r}, which is not a series of this study. "
            "Use the names in the series column of the prices."
        )
    rows = origins.get_indexer(pd.MultiIndex.from_frame(table[["series", "origin_date"]]))
    steps = table["horizon"].to_numpy()
    positions = np.maximum(rows, 0) * horizon + steps.clip(1, horizon) - 1
    faults = {
        "starts from a date that the series does not have": rows < 0,
        f"has a horizon outside 1 to {horizon}": (steps < 1) | (steps > horizon),
        "is not a finite number": ~np.isfinite(table["forecast"].to_numpy()),
        "is given twice": np.bincount(positions)[positions] > 1,
    }
    for fault, found in faults.items():
        if found.any():
            row = table.iloc[found.argmax()]
            raise StudyError(
                f"{name}: the forecast of {row['series']!r} from "
                f"{write_moment(row['origin_date'])} "
                f"{fault}. Correct the model or its table of forecasts."
            )
    return positions


def _missed(lineup: Lineup) -> np.ndarray:
    """The cases for which some forecaster has no forecast.

    One that has none at all for a series' training or validation dates just sits them out.
    """
    series, split = lineup.cases["series"].cat.codes.to_numpy(), lineup.cases["split"].to_numpy()
    missed = np.zeros(len(split), bool)
    for _, forecasts in lineup.values.items():
        absent = forecasts.isna().to_numpy()
        missed |= absent & (split == TEST)
        for code in (TRAIN, VALIDATION):
            inside = split == code
            takes_part = np.bincount(series, inside & ~absent) > 0
            missed |= absent & inside & takes_part[series]
    return missed
