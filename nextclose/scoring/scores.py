"""The tables of forecasts and of their errors, in price units."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from nextclose.core.periods import SPLITS, TEST
from nextclose.scoring.intervals import Intervals, interval_score
from nextclose.scoring.settings import Kind
from nextclose.scoring.tracks import UNSCORED, Track
from nextclose.scoring.verdicts import Rules, contest, judge, rmse

SCORES = [
    "split", "series", "model", "horizon", "dates", "mae", "mse", "rmse", "rmse_ratio", "p_value",
    "verdict", "coverage", "interval_score",
]  # fmt: skip


def accuracy(track: Track, errors: np.ndarray) -> dict[str, np.ndarray]:
    """The figures of each forecaster, from `errors` (M, N)."""
    mse = (errors**2).mean(axis=1)
    return {
        "dates": np.full(len(errors), errors.shape[1]),
        "mae": np.abs(errors).mean(axis=1),
        "mse": mse,
        "rmse": np.sqrt(mse),
        "rmse_ratio": track.ratio(np.sqrt(mse), np.sqrt(mse[0])),
    }


def per_model(names: Sequence[str], figures: dict[str, np.ndarray], **labels: object) -> list[dict]:
    """A record for each of `names`, holding the `labels` and its own value of each figure."""
    values = zip(names, *(figure.tolist() for figure in figures.values()), strict=True)
    return [labels | dict(zip(["model", *figures], row, strict=True)) for row in values]


def score_table(
    tracks: Sequence[Track],
    intervals: Mapping[str, Intervals],
    names: Sequence[str],
    rules: Rules,
    coverage: float,
) -> pd.DataFrame:
    """A row per split, series, model and horizon. The test rows are corrected as one family."""
    cells = [(t, step) for t in tracks for step in np.flatnonzero(t.tested.any(axis=0)).tolist()]
    judged = judge([contest([track], step + 1) for track, step in cells], rules)
    places = {(track.series, step): place for place, (track, step) in enumerate(cells)}
    records = []
    for code, split in enumerate(SPLITS):
        for track in tracks:
            block = []
            for step in np.flatnonzero((track.scored == code).any(axis=0)).tolist():
                rows = np.flatnonzero(track.scored[:, step] == code)
                observed = track.observed[rows, step]
                figures = accuracy(track, observed - track.forecasts[:, rows, step])
                if code == TEST:
                    lower = intervals[track.series].lower[:, rows - track.start, step]
                    upper = intervals[track.series].upper[:, rows - track.start, step]
                    figures |= {
                        "p_value": judged.p_value[places[track.series, step]],
                        "verdict": judged.verdict[places[track.series, step]],
                        "coverage": ((lower <= observed) & (observed <= upper)).mean(axis=1),
                        "interval_score": interval_score(observed, lower, upper, coverage).mean(1),
                    }
                labels = {"split": split, "series": track.series, "horizon": step + 1}
                block.append(per_model(names, figures, **labels))
            records += [record for of_model in zip(*block, strict=True) for record in of_model]
    return pd.DataFrame(records, columns=SCORES).dropna(subset="mae", ignore_index=True)


def _forecast_columns(
    track: Track, names: Sequence[str], rows: np.ndarray, steps: np.ndarray
) -> dict[str, np.ndarray]:
    return {
        "origin_date": track.dates[rows],
        "target_date": track.dates[rows + steps + 1],
        "horizon": steps + 1,
        "previous_close": track.close[rows],
        "observed_close": track.observed[rows, steps],
        **dict(zip(names, track.forecasts[:, rows, steps], strict=True)),
    }


def _stack(tracks: Sequence[Track], parts: Sequence[dict[str, np.ndarray]]) -> pd.DataFrame:
    """The tracks' columns one after another, led by the name of the series."""
    series = pd.array([track.series for track in tracks], dtype="str")
    lengths = [len(part["horizon"]) for part in parts]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return pd.DataFrame({"series": series.repeat(lengths), **columns}, copy=False)


def prediction_table(tracks: Sequence[Track], names: Sequence[str]) -> pd.DataFrame:
    """One-step forecasts of every scored date."""
    parts = []
    for track in tracks:
        rows = np.flatnonzero(track.scored[:, 0] != UNSCORED)
        columns = _forecast_columns(track, names, rows, np.zeros_like(rows))
        parts.append(columns | {"split": track.scored[rows, 0]})
    table = _stack(tracks, parts)
    table.insert(0, "split", pd.array(SPLITS, dtype="str").take(table.pop("split").to_numpy()))
    return table


def tested_table(
    tracks: Sequence[Track], intervals: Mapping[str, Intervals], names: Sequence[str]
) -> pd.DataFrame:
    """Every test forecast, with its interval."""
    parts = []
    for track in tracks:
        rows, steps = np.nonzero(track.tested)
        columns = _forecast_columns(track, names, rows + track.start, steps)
        bounds = intervals[track.series]
        for name, lower, upper in zip(names, bounds.lower, bounds.upper, strict=True):
            columns |= {f"{name}_lower": lower[rows, steps], f"{name}_upper": upper[rows, steps]}
        parts.append(columns)
    return _stack(tracks, parts)


def next_table(
    tracks: Sequence[Track],
    intervals: Mapping[str, Intervals],
    names: Sequence[str],
    verdict: np.ndarray,
) -> pd.DataFrame:
    """The forecasts from the last known date of each series."""
    parts = []
    for track in tracks:
        models, steps = np.nonzero(~np.isnan(track.forecasts[:, -1]))
        parts.append(
            {
                "model": np.array(names)[models],
                "origin_date": track.dates[-1].repeat(len(models)),
                "horizon": steps + 1,
                "last_close": track.close[-1].repeat(len(models)),
                "forecast": track.forecasts[models, -1, steps],
                "lower": intervals[track.series].lower[models, -1, steps],
                "upper": intervals[track.series].upper[models, -1, steps],
                "verdict": verdict[models],
            }
        )
    return _stack(tracks, parts)


def worst_table(tracks: Sequence[Track], names: Sequence[str], kind: Kind) -> pd.DataFrame:
    """Each forecaster's largest test error. Across series, size is relative to the level."""
    records = []
    for track in tracks:
        level = track.close[track.start :, None] if kind == "price" else track.level
        relative = track.errors / level
        sizes = np.where(track.tested, np.abs(relative if len(tracks) > 1 else track.errors), -1)
        for model, name in enumerate(names):
            offset, step = np.unravel_index(sizes[model].argmax(), track.tested.shape)
            row = track.start + offset
            records.append(
                {
                    "series": track.series,
                    "model": name,
                    "origin_date": track.dates[row],
                    "target_date": track.dates[row + step + 1],
                    "horizon": step + 1,
                    "observed_close": track.observed[row, step],
                    "forecast": track.forecasts[model, row, step],
                    "persistence": track.close[row],
                    "error": track.errors[model, offset, step],
                    "relative_error": relative[model, offset, step],
                }
            )
    table = pd.DataFrame(records)
    largest = table["relative_error"].abs().groupby(table["model"], sort=False).idxmax()
    return table.loc[largest].reset_index(drop=True)


def seed_table(tracks: Sequence[Track]) -> pd.DataFrame:
    """The test RMSE that each seed would have had alone."""
    records = []
    for track in tracks:
        for model, forecasts in track.seeds.items():
            errors = (track.observed[track.start :] - forecasts)[:, track.tested]
            for seed, error in enumerate(np.sqrt((errors**2).mean(axis=1)), start=1):
                ratio = float(track.ratio(error, rmse(track)[0]))
                records.append((track.series, model, seed, error, ratio))
    return pd.DataFrame(records, columns=["series", "model", "seed", "rmse", "rmse_ratio"])
