"""Which series will do better than the others over the next `h` dates?

A forecast is a score, and only its rank among the series of its date counts. It is judged by its
rank IC: Spearman's correlation, on one origin date, between the scores and the returns that follow.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.forecasters import ModelSettings
from nextclose.core.periods import TRAIN, UNUSED
from nextclose.datasets.columns import IN_UNIVERSE
from nextclose.datasets.history import History, next_values, rows_from
from nextclose.datasets.membership import in_universe
from nextclose.datasets.panel import FEWEST_SERIES, Panel, centred_ranks
from nextclose.datasets.splits import Splits
from nextclose.questions.contract import BaseQuestion, Lineup, OwnPast, Scale, by_model

# A rank IC belongs to all series together, so tables of scores have this one name for them.
UNIVERSE = "universe"
# Real factors have a mean rank IC of a few hundredths. None is this far ahead of the free ones.
IMPLAUSIBLE_GAIN = 0.2
# Months, weeks, trading days and calendar days.
USUAL_YEARS = (12, 52, 252, 365)


class Question(BaseQuestion):
    """The loss is 1 less the rank IC. That of `random` is 1, so a ratio is 1 less the IC too."""

    outcome_name = "return"
    error_name = "rank_ic"
    reference = "random"

    @property
    def headline_figures(self) -> tuple[str, ...]:
        return ("rank_ic",)

    # Who is ranked

    def with_universe(self, rows: pd.DataFrame, membership: pd.DataFrame | None) -> pd.DataFrame:
        if self.kind != "price":
            raise StudyError(
                f"params.yaml: data.kind is {self.kind}, but the question ranking compares the "
                "returns of prices. Use prices, or another question."
            )
        return rows.assign(**{IN_UNIVERSE: in_universe(rows, membership)})

    def with_columns(self, splits: Splits, fitted_on: Splits | None = None) -> Splits:
        """Nothing is added here, but each split must have a date with enough series to rank."""
        for name, table in splits.tables().items():
            most = table.groupby("date")[IN_UNIVERSE].sum().max()
            if most < FEWEST_SERIES:
                remedy = "Use data with more tickers"
                if not table[IN_UNIVERSE].all():
                    remedy += ", check the dates in data.membership"
                raise StudyError(
                    f"params.yaml: question is ranking, which needs {FEWEST_SERIES} series on a "
                    f"date, but no date of the {name} split has more than {most:.0f}. {remedy}, "
                    "or ask another question."
                )
        return splits

    def check_model(self, name: str, settings: ModelSettings) -> None:
        if settings.member_names():
            return
        if settings.input is None:
            raise StudyError(
                f"params.yaml: models.{name}.kind is {settings.kind}, which forecasts each series "
                "alone and cannot rank them. Use a kind that takes an input, such as ridge."
            )
        if not settings.always_pooled():
            raise StudyError(
                f"params.yaml: models.{name}.pooled is false, but the question ranking needs one "
                "fit for all series. Set it to true in every model, or start from "
                "`nextclose init --preset ranking`, which also has the usual factors."
            )

    # What is forecast

    def scale(self, history: History, own: OwnPast) -> Scale:
        """A model's output is its score as it stands."""
        shape = (len(history), self.horizon)
        return Scale(np.zeros(shape), np.ones(shape))

    def targets(self, histories: Sequence[History], scale: Scale) -> np.ndarray:
        """Each return's rank within its origin date, with mean 0 and a variance of about 1."""
        panel = Panel.of(histories)
        returns = np.where(panel.ranked[:, None], panel.returns(self.horizon), np.nan)
        ranks = [centred_ranks(panel.wide(step)) for step in returns.T]
        return np.column_stack([panel.long(step) for step in ranks])

    def cases(
        self, histories: Sequence[History], first_rows: Sequence[int] | None = None
    ) -> pd.DataFrame:
        """Steps are counted in the dates that the series share, whatever gaps one of them has.

        `ranked` says whether the series was in the universe at the origin. Nothing later decides.
        """
        panel, steps = Panel.of(histories), self.horizon
        kept = rows_from(histories, first_rows or [0] * len(histories))
        date, ranked = panel.date[kept], panel.ranked[kept]
        row = np.concatenate([np.arange(len(own), dtype=np.int32) for own in histories])[kept]
        split = next_values(panel.split, steps, UNUSED)
        split = np.where(split == split[:, :1], split, UNUSED)[date]
        target_dates = next_values(panel.dates, steps, np.datetime64("NaT"))  # type: ignore[arg-type]
        names = [history.name for history in histories]
        columns = {
            "series": pd.Categorical.from_codes(panel.series[kept].repeat(steps), names),
            "row": row.repeat(steps),
            "origin_date": panel.dates[date].repeat(steps),
            "target_date": target_dates[date].ravel(),
            "horizon": np.tile(np.arange(1, steps + 1, dtype=np.int32), len(date)),
            "split": np.where(ranked[:, None], split, UNUSED).ravel(),
            "previous_close": panel.close[kept].repeat(steps),
            "observed": panel.returns(steps)[kept].ravel(),
            "ranked": ranked.repeat(steps),
        }
        return pd.DataFrame(columns, copy=False)

    # What must be beaten

    def with_season(self, histories: Sequence[History]) -> Self:
        """The season is the number of rows in a year, which sizes the benchmarks' windows."""
        dates = np.unique(np.concatenate([own.dates[own.split == TRAIN] for own in histories]))
        year = (len(dates) - 1) * np.timedelta64(8766, "h") / (dates[-1] - dates[0])
        usual = min(USUAL_YEARS, key=lambda rows: abs(rows / year - 1))
        return replace(self, season=usual if abs(usual / year - 1) < 0.1 else max(round(year), 2))

    def benchmarks(self) -> list[str]:
        return ["random", "momentum", "reversal"]

    def check_model_name(self, name: str, benchmarks: Sequence[str], where: str = "") -> None:
        super().check_model_name(name, [*benchmarks, "ranked", "portfolio", "traded_at"], where)

    # How a forecast is scored

    def fill_gaps(self, cases: pd.DataFrame, forecasts: np.ndarray) -> np.ndarray:
        """A series that is too young for a forecaster gets that forecaster's median score."""
        ranked = cases["ranked"].to_numpy()
        gaps = ranked & np.isnan(forecasts)
        if not gaps.any():
            return forecasts
        scores = pd.Series(np.where(ranked, forecasts, np.nan), cases.index)
        medians = scores.groupby([cases["origin_date"], cases["horizon"]]).transform("median")
        return np.where(gaps, medians.fillna(0.0), forecasts)

    def losses(self, forecasts: Lineup) -> Lineup:
        """One case for each origin date and step. Its `ranked` counts the series."""
        if not forecasts.cases["ranked"].all():
            forecasts = forecasts.where(forecasts.cases["ranked"])
        cases = forecasts.cases
        group = cases.groupby(["origin_date", "horizon"]).ngroup().to_numpy()
        _, first, counts = np.unique(group, return_index=True, return_counts=True)
        places = (group, cases["series"].cat.codes.to_numpy())

        def ranks(values: pd.Series) -> np.ndarray:
            table = np.full((len(first), len(cases["series"].cat.categories)), np.nan)
            table[places] = values.to_numpy()
            return centred_ranks(table)

        observed = ranks(cases["observed"])
        ics = {name: _correlation(ranks(own), observed) for name, own in forecasts.values.items()}
        dates = cases.iloc[first].drop(columns=["row", "previous_close", "observed"])
        dates = dates.assign(series=UNIVERSE, weight=1.0, ranked=counts)
        losses = Lineup(dates, 1 - pd.DataFrame(ics, dates.index, forecasts.values.columns))
        # Where all returns are equal there is no order to forecast.
        has_order = (counts >= FEWEST_SERIES) & (np.nansum(observed**2, axis=1) > 0)
        return losses.where(pd.Series(has_order, dates.index))

    def is_too_good(self, ratio_to_best_benchmark: Any) -> Any:
        return ratio_to_best_benchmark < 1 - IMPLAUSIBLE_GAIN

    def figures(self, forecasts: Lineup, by: Sequence[str]) -> pd.DataFrame:
        """The mean rank IC, and its information ratio: that mean over the spread between dates."""
        losses = self.losses(forecasts)
        ics = Lineup(losses.cases, 1 - losses.values)
        by_date = ics.grouped([*by, "origin_date"]).mean().groupby(list(by))
        means, spreads = ics.grouped(by).mean(), by_date.std()
        columns = {"dates": by_date.count(), "rank_ic": means, "ic_ir": means / spreads}
        return pd.DataFrame({name: by_model(table) for name, table in columns.items()})

    def summary(self, forecasts: Lineup) -> pd.DataFrame:
        table = super().summary(forecasts)
        return table.assign(**{self.ratio_name: 1 - table["rank_ic"]})


def _correlation(ranks: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Of the centred ranks in each row. It is 0 for scores that all tie, and NaN for no scores."""
    spread = np.sqrt(np.nansum(ranks**2, axis=1) * np.nansum(observed**2, axis=1))
    correlation = np.nansum(ranks * observed, axis=1) / np.where(spread > 0, spread, 1.0)
    return np.where(np.isnan(ranks).all(axis=1), np.nan, correlation)
