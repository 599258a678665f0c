"""Each series lined up with every forecast of it, the benchmarks included."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.periods import SPLITS, TEST, TRAIN, VALIDATION
from nextclose.scoring.settings import EvaluateSettings, Kind
from nextclose.scoring.volatility import RECENT, expected_moves, moves_of

UNSCORED = -1
BENCHMARKS = ("persistence", "drift", "seasonal_naive")
# Errors below this share of a series' level are rounding in the arithmetic.
RESOLUTION = 1e-12

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Track:
    """One series of R rows, with M forecasts of H steps from each row. Persistence comes first."""

    series: str
    dates: np.ndarray  # (R,)
    close: np.ndarray  # (R,)
    open: np.ndarray  # (R,) NaN where there is none
    observed: np.ndarray  # (R, H) the close at each step; NaN past the end
    forecasts: np.ndarray  # (M, R, H) NaN where a model made none
    scored: np.ndarray  # (R, H) the split in which a forecast is scored, or UNSCORED
    training_rows: int
    start: int  # the first test origin; the last row if the series ended before the test
    scale: np.ndarray  # (R - start, H) recent volatility at the origin, in price units
    seeds: dict[str, np.ndarray]  # by model, the forecasts it averages: (seeds, R - start, H)

    @cached_property
    def tested(self) -> np.ndarray:
        """Which forecasts from `start` on are scored: (R - start, H)."""
        return self.scored[self.start :] == TEST

    @cached_property
    def errors(self) -> np.ndarray:
        """Observed minus forecast, from `start` on; zero where not scored: (M, R - start, H)."""
        return np.where(
            self.tested, self.observed[self.start :] - self.forecasts[:, self.start :], 0
        )

    @cached_property
    def origins(self) -> np.ndarray:
        """The rows whose one-step forecast is a test forecast."""
        return np.flatnonzero(self.scored[:, 0] == TEST)

    @cached_property
    def level(self) -> float:
        """The mean absolute value, or 1 for a series of zeros."""
        return float(np.abs(self.close).mean()) or 1.0

    def ratio(self, error: np.ndarray, benchmark: np.ndarray) -> np.ndarray:
        """`error / benchmark`, which is 1 when both are nil and finite when the benchmark's is."""
        nil = RESOLUTION * self.level
        return np.maximum(error, nil) / np.maximum(benchmark, nil)


def benchmark_names(settings: EvaluateSettings) -> list[str]:
    return list(BENCHMARKS if settings.season else BENCHMARKS[:2])


def line_up(
    rows: Mapping[str, pd.DataFrame],
    forecasts: Mapping[str, pd.DataFrame],
    settings: EvaluateSettings,
    horizon: int,
    kind: Kind,
) -> Iterator[Track]:
    """A track for each series in `rows`, in the order of their names."""
    offered = {model: _BySeries(table) for model, table in forecasts.items()}
    history = _BySeries(_history(rows))
    for model, table in offered.items():
        if unknown := sorted(table.positions.keys() - history.positions.keys()):
            raise StudyError(
                f"{model} has forecasts for {unknown[0]!r}, which is not a series of this study. "
                "Use the names in the series column of the prices."
            )
    for series in sorted(history.positions):
        made = {model: table.of(series) for model, table in offered.items()}
        yield _track(series, history.of(series), made, settings, horizon, kind)


def by_origin(rows: Mapping[str, pd.DataFrame], table: pd.DataFrame) -> pd.DataFrame:
    """Forecasts listed by `target_date`, listed by `origin_date` instead.

    `table` has `target_date` and `forecast`, `series` if there are several, and `horizon` if not 1.
    """
    history = _history(rows).sort_values(["series", "date"], ignore_index=True)
    names = history["series"].unique()
    if "series" not in table and len(names) > 1:
        raise StudyError(f"The study has {len(names)} series. Give the forecasts a series column.")
    series = table["series"].astype(str) if "series" in table else np.repeat(names[0], len(table))
    steps = table["horizon"].to_numpy(int) if "horizon" in table else np.ones(len(table), int)
    dates = pd.DatetimeIndex(table["target_date"]).as_unit("us")
    known = pd.MultiIndex.from_frame(history[["series", "date"]])
    targets = known.get_indexer(pd.MultiIndex.from_arrays([series, dates]))
    earlier_rows = history.groupby("series").cumcount().to_numpy()[targets]
    if (stray := np.flatnonzero((targets < 0) | (steps < 1) | (earlier_rows < steps))).size:
        raise StudyError(
            f"The forecast for {dates[stray[0]].date()} at horizon {steps[stray[0]]} has no target "
            f"and origin among the dates of {np.asarray(series)[stray[0]]!r}. Leave it out."
        )
    origins = history.iloc[targets - steps][["series", "date"]].reset_index(drop=True)
    return origins.rename(columns={"date": "origin_date"}).assign(
        horizon=steps, forecast=table["forecast"].to_numpy(float)
    )


class _BySeries:
    """A long table, handed out one series at a time as arrays."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.positions = table.groupby("series", sort=False).indices
        self.columns = {name: table[name].to_numpy() for name in table if name != "series"}

    def of(self, series: str) -> Columns:
        positions = self.positions.get(series, np.empty(0, int))
        return {name: column[positions] for name, column in self.columns.items()}


def _history(rows: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    parts = [
        rows[split].reindex(columns=["series", "date", "close", "open"]).assign(split=np.int8(code))
        for code, split in enumerate(SPLITS)
        if split in rows and len(rows[split])
    ]
    return pd.concat(parts, ignore_index=True)


def _track(
    series: str,
    history: Columns,
    made: Mapping[str, Columns],
    settings: EvaluateSettings,
    horizon: int,
    kind: Kind,
) -> Track:
    dates, close, split = history["date"], history["close"].astype(float), history["split"]
    training_rows = int(np.sum(split == TRAIN))
    start = max(int(np.sum(split != TEST)) - 1, 0)
    if settings.season and settings.season > start + 1 and split[-1] == TEST:
        raise StudyError(
            f"params.yaml: evaluate.season is {settings.season}, but {series!r} has "
            f"{start + 1} rows before the test dates. Use a shorter season or more data."
        )
    grids = {model: _grids(model, series, dates, made[model], horizon) for model in made}
    benchmarks = _benchmarks(close, training_rows, settings.season, horizon, kind)
    forecasts = np.stack([*benchmarks, *(grid[0] for grid in grids.values())])
    return Track(
        series=series,
        dates=dates,
        close=close,
        open=history["open"].astype(float),
        observed=_ahead(close, horizon, np.nan),
        forecasts=forecasts,
        scored=_scored(split, forecasts),
        training_rows=training_rows,
        start=start,
        scale=expected_moves(close, training_rows, RECENT, kind, horizon)[start:].copy(),
        seeds={model: grid[1:, start:].copy() for model, grid in grids.items() if len(grid) > 1},
    )


def _ahead(values: np.ndarray, horizon: int, beyond: float) -> np.ndarray:
    """The `horizon` values after each row: (R, H)."""
    padded = np.append(values[1:], np.full(horizon, beyond, values.dtype))
    return np.lib.stride_tricks.sliding_window_view(padded, horizon)


def _benchmarks(
    close: np.ndarray, training_rows: int, season: int | None, horizon: int, kind: Kind
) -> list[np.ndarray]:
    steps, last = np.arange(1, horizon + 1), close[:, None]
    trend = steps * (moves_of(close[:training_rows], kind).mean() if training_rows > 1 else 0.0)
    benchmarks = [
        last.repeat(horizon, 1),
        last * np.exp(trend) if kind == "price" else last + trend,
    ]
    if season:
        # The latest known row that is a whole number of seasons before the target.
        source = np.arange(len(close))[:, None] - (-steps % season)
        benchmarks.append(np.where(source >= 0, close[np.maximum(source, 0)], np.nan))
    return benchmarks


def _grids(model: str, series: str, dates: np.ndarray, made: Columns, horizon: int) -> np.ndarray:
    """A model's forecast, then that of each of its seeds, by origin and step: (1 + seeds, R, H)."""
    origins, steps = made["origin_date"], made["horizon"]
    values = np.array([made["forecast"], *(v for k, v in made.items() if k.startswith("seed_"))])
    rows = np.searchsorted(dates, origins).clip(max=len(dates) - 1)
    cells = rows * horizon + steps.clip(1, horizon) - 1
    faults = {
        "starts from a date that the series does not have": dates[rows] != origins,
        f"has a horizon outside 1 to {horizon}": (steps < 1) | (steps > horizon),
        "is not a finite number": ~np.isfinite(values).all(axis=0),
        "is given twice": np.bincount(cells)[cells] > 1,
    }
    for fault, found in faults.items():
        if found.any():
            origin = origins[found.argmax()].astype("datetime64[D]")
            raise StudyError(
                f"{model}: the forecast of {series!r} from {origin} {fault}. "
                "Correct the model or its table of forecasts."
            )
    grids = np.full((len(values), len(dates) * horizon), np.nan)
    grids[:, cells] = values
    return grids.reshape(len(values), len(dates), horizon)


def _scored(split: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
    """The split of each target, if the origin's first target shares it and no model is missing.

    A model that has no forecast at all in an earlier split sits that split out.
    """
    target = _ahead(split, forecasts.shape[2], UNSCORED)
    scored = np.full_like(target, UNSCORED)
    made = ~np.isnan(forecasts)
    for code in (TRAIN, VALIDATION, TEST):
        inside = (target == code) & (target[:, :1] == code)
        taking_part = (made & inside).any(axis=(1, 2)) | (code == TEST)
        scored[inside & made[taking_part].all(axis=0)] = code
    return scored
