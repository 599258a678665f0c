"""The one training loop that every network shares: epochs, early stopping, and the record."""

from typing import Any

import numpy as np

from nextclose.core import progress
from nextclose.core.errors import StudyError
from nextclose.core.forecasters import Fit, Weights
from nextclose.core.losses import DESCRIPTIONS, training_losses
from nextclose.neural.backend import keras, raising_memory_error, tf
from nextclose.neural.batches import shuffled_batches
from nextclose.neural.compiled import Compiled, compiled
from nextclose.neural.kinds import Build
from nextclose.neural.settings import NetworkSettings
from nextclose.preparing.windows import Windows

# XLA takes a second to compile and then saves about a fifth of the time. It is used for fits that
# are certain to make this many updates, since a process usually reuses one compilation for many.
XLA_UPDATES = 1000


@raising_memory_error()
def fit_network(
    build: Build, settings: NetworkSettings, train: Windows, validation: Windows | None, seed: int
) -> Fit:
    """Train the network that `build` makes, and keep the weights of its best epoch.

    The untrained network is epoch 0 and competes like any other, so one that learns nothing
    forecasts the baseline. Without `patience` the last epoch is kept.
    """
    model = compiled(build, settings, train)
    random = np.random.default_rng(seed)
    weights_seed, dropout_seed = random.integers(2**30, size=2).tolist()
    patience = None if validation is None else settings.patience
    certain_epochs = min(settings.epochs, patience or settings.epochs)
    certain_updates = certain_epochs * len(train) / settings.batch_size
    shards = model.network.shards_for(settings.batch_size, settings.pooled)
    # XLA would run the shards one after another.
    xla = model.network.suits_xla and shards == 1 and certain_updates >= XLA_UPDATES
    target_count = int(np.count_nonzero(~np.isnan(train.targets)))

    history: list[dict[str, Any]] = []
    best_epoch = 0
    with model.lock:
        model.optimiser.reset(model.initial_weights(weights_seed), settings, dropout_seed)
        for epoch in range(settings.epochs + 1):
            train_loss = None
            if epoch:
                run = model.network.training_run
                batches = shuffled_batches(train, settings.batch_size, run, random)
                train_loss = model.train(train, batches, xla, shards) / target_count
            weights = model.current_weights()
            loss = None if validation is None else _loss(model, weights, validation)
            history.append({"epoch": epoch, "train_loss": train_loss, "validation_loss": loss})
            _check_finite(history[-1], weights, settings, train, validation)
            progress.report(_describe(history[-1], settings.epochs))
            if patience is None or not epoch or loss < history[best_epoch]["validation_loss"]:
                best_epoch, best_weights = epoch, model.named(weights)
            elif epoch - best_epoch >= patience:
                break

    record = _record(model, settings, patience)
    record |= {"best_epoch": best_epoch, "seed": int(seed), "history": history}
    return Fit(best_weights, record, frozen={"epochs": best_epoch, "patience": None})


@raising_memory_error()
def predict_network(
    build: Build, settings: NetworkSettings, weights: Weights, windows: Windows
) -> np.ndarray:
    """Forecasts, (N, H)."""
    if not len(windows):
        return np.empty(windows.targets.shape, np.float32)
    model = compiled(build, settings, windows)
    return model.outputs(model.flat(weights), windows, "forecast")["forecast"]


def _loss(model: Compiled, weights: Any, windows: Windows) -> float:
    forecasts = model.outputs(weights, windows, "forecast")["forecast"].astype(float)
    losses = training_losses(model.loss, forecasts, windows.targets)
    return float(np.mean(losses[~np.isnan(windows.targets)]))


def _check_finite(
    entry: dict[str, Any],
    weights: Any,
    settings: NetworkSettings,
    train: Windows,
    validation: Windows | None,
) -> None:
    losses = [loss for loss in entry.values() if loss is not None]
    if np.isfinite(losses).all() and np.isfinite(weights).all():
        return
    used = [train] if validation is None else [train, validation]
    problem = f"the loss stopped being a number in epoch {entry['epoch']}"
    if any(np.isinf(w.targets).any() or not _rows_finite(w) for w in used):
        raise StudyError(
            f"{problem}, because its input holds missing or infinite values. "
            f"Check the features and steps of inputs.{settings.input} in params.yaml."
        )
    raise StudyError(
        f"{problem}, because training diverged at learning_rate {settings.learning_rate:g}. "
        f"In params.yaml, lower it, or add a winsor step to inputs.{settings.input}."
    )


def _rows_finite(windows: Windows) -> bool:
    bad_before = np.concatenate([[0], np.cumsum(~np.isfinite(windows.rows).all(axis=1))])
    ends = windows.origins + 1
    return bool((bad_before[ends] == bad_before[ends - windows.lookback]).all())


def _describe(entry: dict[str, Any], epochs: int) -> str:
    losses = [
        f"{key.replace('_', ' ')} {entry[key]:.4f}"
        for key in ("train_loss", "validation_loss")
        if entry[key] is not None
    ]
    return ", ".join([f"epoch {entry['epoch']} of {epochs}", *losses])


def _record(model: Compiled, settings: NetworkSettings, patience: int | None) -> dict[str, Any]:
    layers = [
        {"name": block.name, "kind": type(block).__name__, "parameters": block.count_params()}
        for block in model.network.blocks()
    ]
    if patience is None:
        rule = f"Train for exactly {settings.epochs} epochs and keep the last weights."
    else:
        rule = (
            f"Stop after {patience} {'epoch' if patience == 1 else 'epochs'} without a lower "
            "validation loss, and restore the best weights; the untrained network counts as "
            "epoch 0."
        )
    return {
        "layers": layers,
        "parameters": sum(layer["parameters"] for layer in layers),
        "loss": DESCRIPTIONS[model.loss],
        "optimiser": "AdamW" if settings.weight_decay else "Adam",
        "learning_rate": settings.learning_rate,
        "epoch_limit": settings.epochs,
        "stopping_rule": rule,
        "versions": {"tensorflow": tf.__version__, "keras": keras.__version__},
    }
