"""Gradient-boosted trees (LightGBM) on the flattened window and the target date's calendar.

Each step of the horizon has its own trees. They start from a forecast of zero, which is the
question's baseline, and a step whose trees do not help on validation dates keeps none.
"""

from types import ModuleType
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from nextclose.core.errors import StudyError
from nextclose.core.losses import DESCRIPTIONS, training_losses
from nextclose.models.contract import Fit, ModelSettings, Weights
from nextclose.preparing.windows import Windows

# Half of the gamma deviance is QLIKE.
OBJECTIVES = {"squared_error": "l2", "qlike": "gamma"}
# Windows are expanded in blocks of this many numbers, which bounds the memory used.
BLOCK = 20_000_000

Share = Annotated[float, Field(gt=0, le=1)]


class Settings(ModelSettings):
    rounds: NonNegativeInt | list[NonNegativeInt] = 2000  # at most; a list has one for each step
    patience: PositiveInt | None = 50
    learning_rate: PositiveFloat = 0.03
    leaves: Annotated[int, Field(ge=2, le=131072)] = 15
    min_leaf: PositiveInt = 20  # the fewest windows in a leaf
    feature_share: Share = 0.5  # of the columns, drawn afresh for each tree
    window_share: Share = 1.0  # likewise of the windows
    l2: NonNegativeFloat = 1.0
    seeds: PositiveInt = 1

    def seed_count(self) -> int:
        return self.seeds

    def needs_validation(self) -> str | None:
        return None if self.patience is None else "patience"


def fit(settings: Settings, train: Windows, validation: Windows | None, seed: int) -> Fit:
    horizon = train.targets.shape[1]
    limits = settings.rounds if isinstance(settings.rounds, list) else [settings.rounds] * horizon
    if len(limits) != horizon:
        raise StudyError(f"rounds is {limits}, but horizon is {horizon}. Give one number.")
    weights, kept = {}, []
    layers: list[dict[str, Any]] = []
    for step, limit in enumerate(limits):
        text = _boost(settings, train, validation, step, limit, seed) if limit else ""
        trees = [line for line in text.splitlines() if line.startswith("num_leaves=")]
        leaves = sum(int(line.partition("=")[2]) for line in trees)
        weights[f"step {step + 1}"] = text
        layers.append({"name": f"step {step + 1}", "kind": "Trees", "parameters": leaves})
        kept.append(len(trees))
    record = {
        "layers": layers,
        "parameters": sum(layer["parameters"] for layer in layers),
        "loss": DESCRIPTIONS[train.loss],
        "untrained": not any(kept),
    }
    return Fit(weights, record, {"rounds": kept if horizon > 1 else kept[0], "patience": None})


def predict(settings: Settings, weights: Weights, windows: Windows) -> np.ndarray:
    forecasts = np.zeros(windows.targets.shape)
    for step, booster in _boosters(weights).items():
        forecasts[:, step] = _scores(booster, windows, step)
    return forecasts


def explain(settings: Settings, weights: Weights, windows: Windows) -> dict[str, np.ndarray]:
    """Each feature's share of the training loss that splits removed, over all its lags."""
    features, known_ahead = windows.rows.shape[1], windows.ahead.shape[2]
    gains = np.zeros(features)
    for booster in _boosters(weights).values():
        window, ahead = np.split(booster.feature_importance("gain"), [windows.lookback * features])
        gains += window.reshape(-1, features).sum(axis=0)
        if len(ahead):  # The calendar fields are the last features of a row.
            gains[-known_ahead:] += ahead
    return {"importance": gains / gains.sum()} if gains.any() else {}


def lightgbm_parameters(settings: Settings, loss: str, seed: int) -> dict[str, Any]:
    return {
        "objective": OBJECTIVES[loss],
        "boost_from_average": False,
        "learning_rate": settings.learning_rate,
        "num_leaves": settings.leaves,
        "min_data_in_leaf": settings.min_leaf,
        "feature_fraction": settings.feature_share,
        "bagging_fraction": settings.window_share,
        "bagging_freq": 1,
        "lambda_l2": settings.l2,
        "seed": seed,
        # Left to itself, LightGBM times two ways to sum gradients, and these round differently.
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "verbosity": -1,
    }


def _boost(
    settings: Settings, train: Windows, validation: Windows | None, step: int, limit: int, seed: int
) -> str:
    """The trees for one step, in LightGBM's text format. It is empty if none is worth keeping."""
    lightgbm, parameters = _lightgbm(), lightgbm_parameters(settings, train.loss, seed)
    data = _dataset(train, step, parameters)
    if validation is None or settings.patience is None:
        return str(lightgbm.train(parameters, data, limit).model_to_string())

    held_out = _dataset(validation, step, parameters, reference=data)
    stop = lightgbm.early_stopping(settings.patience, verbose=False)
    booster = lightgbm.train(parameters, data, limit, [held_out], callbacks=[stop])
    scores = _scores(booster, validation, step)
    baseline, own = (
        training_losses(train.loss, forecasts, validation.targets[:, step].astype(float))
        for forecasts in (0.0, scores)
    )
    gain = baseline - own
    # The best of many rounds is usually ahead of the baseline by chance, but seldom by this much.
    return booster.model_to_string() if gain.mean() > gain.std() / np.sqrt(len(gain)) else ""


def _scores(booster: Any, windows: Windows, step: int) -> np.ndarray:
    scores = np.empty(len(windows))
    for block in windows.blocks(BLOCK):
        columns = _columns(windows.take(block), step)
        own = booster.predict(columns, raw_score=True, num_threads=1)
        # LightGBM would take a broken input for a missing one, and forecast all the same.
        scores[block] = np.where(np.isfinite(columns).all(axis=1), own, np.nan)
    return scores


def _columns(windows: Windows, step: int) -> np.ndarray:
    """A row per window. The origin's own row already holds the calendar of the first step."""
    columns = windows.values().reshape(len(windows), -1)
    return np.hstack([columns, windows.ahead[windows.origins, step]]) if step else columns


def _dataset(windows: Windows, step: int, parameters: dict[str, Any], reference: Any = None) -> Any:
    """The windows sorted into LightGBM's bins, which are those of `reference` if that is given."""
    lightgbm, labels = _lightgbm(), _labels(windows, step)
    first, *others = windows.blocks(BLOCK)
    if not others:
        return lightgbm.Dataset(_columns(windows, step), labels, reference, params=parameters)

    class Reader(lightgbm.Sequence):  # type: ignore[name-defined]
        batch_size = first.stop

        def __len__(self) -> int:
            return len(windows)

        def __getitem__(self, which: int | slice) -> np.ndarray:
            if isinstance(which, slice):
                return _columns(windows.take(which), step)
            # LightGBM reads a sample of single rows to place its bins, and wants them as doubles.
            return self[which : which + 1][0].astype(float)

    # Binning so many windows takes longer than boosting, and its result is the same on two threads.
    threads = {"num_threads": 2}
    return lightgbm.Dataset(Reader(), labels, reference, params=parameters | threads).construct()


def _labels(windows: Windows, step: int) -> np.ndarray:
    """Under QLIKE a target is the log of a ratio, and the gamma objective takes the ratio."""
    targets = windows.targets[:, step].astype(float)
    return np.exp(targets) if windows.loss == "qlike" else targets


def _boosters(weights: Weights) -> dict[int, Any]:
    """The trees of each step that has any, counting steps from 0."""
    texts = {step: weights[f"step {step + 1}"] for step in range(len(weights))}
    return {step: _lightgbm().Booster(model_str=text) for step, text in texts.items() if text}


def _lightgbm() -> ModuleType:
    """LightGBM needs the system's OpenMP library, so only a study with trees imports it."""
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise StudyError(
            f"LightGBM did not load ({str(error).splitlines()[0]}). Run `make install`, and "
            "install OpenMP: `brew install libomp` on macOS, or `apt install libgomp1` on Debian."
        ) from None
    return lightgbm
