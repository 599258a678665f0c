"""Chronos (Ansari et al., 2024 and 2025), a pretrained model that is used as it was published.

It sees the latest `context` values of a series and nothing else. It needs the `chronos` extra.
"""

import hashlib
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from nextclose.core.errors import StudyError
from nextclose.core.forecasters import UntrainedSettings
from nextclose.core.settings import IsoDate
from nextclose.models.contract import Fit, Weights
from nextclose.preparing.windows import Windows

# When weights were published, by their SHA-256. A name would not do, as it can get new weights.
RELEASES = {
    # amazon/chronos-bolt-tiny
    "75068728d376d2bec670379eeef4bfb4d24c0cfe24d957451f8d19b447030a32": "2024-11-26",
    # amazon/chronos-2
    "ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42": "2025-10-20",
}
# Nothing else is downloaded or read, since other formats of weights can run code.
FILES = ("config.json", "model.safetensors")
DECILES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
MEDIAN = DECILES.index(0.5)


class Settings(UntrainedSettings):
    checkpoint: str = "amazon/chronos-2"  # a name on Hugging Face, or a folder
    revision: str | None = None  # a commit or tag there; None for the latest
    released: IsoDate | None = None  # for weights that are not in RELEASES
    context: PositiveInt = 512

    pretrained: ClassVar[bool] = True


def fit(settings: Settings, train: Windows, validation: Windows | None, seed: int) -> Fit:
    """Nothing is learned. The weights returned only identify the checkpoint's."""
    folder, revision = _locate(settings.checkpoint, settings.revision)
    checksum = _checksum(folder)
    count = sum(part.numel() for part in _pipeline(folder, checksum).model.parameters())
    dates = [date for date in (RELEASES.get(checksum), settings.released) if date]
    record = {
        "layers": [{"name": "pretrained", "kind": "Chronos", "parameters": count}],
        "parameters": count,
        "revision": revision,
        "sha256": checksum,
        "released": max(dates, default=None),
    }
    libraries = ", ".join(f"{name} {version(name)}" for name in ("chronos-forecasting", "torch"))
    return Fit({"revision": revision or "", "sha256": checksum, "libraries": libraries}, record)


def predict(settings: Settings, weights: Weights, windows: Windows) -> np.ndarray:
    """The median forecast or, for a variance, the mean of the deciles of its log's forecast."""
    folder, _ = _locate(settings.checkpoint, weights["revision"])
    pipeline, forecasts = _pipeline(folder, weights["sha256"]), np.empty(windows.targets.shape)
    is_variance = windows.loss == "qlike"
    import torch

    # One window at a time, because the last bits of a forecast depend on the rest of its batch.
    for window in range(len(windows)):
        past = windows.past(window)[-settings.context :]
        context = torch.tensor(np.log(past) if is_variance else past).float()
        quantiles, _ = pipeline.predict_quantiles(
            [context], prediction_length=windows.targets.shape[1], quantile_levels=DECILES
        )
        deciles = quantiles[0].double().numpy().reshape(-1, len(DECILES))
        forecasts[window] = np.exp(deciles).mean(axis=1) if is_variance else deciles[:, MEDIAN]
    return forecasts


@cache
def _locate(checkpoint: str, revision: str | None) -> tuple[Path, str | None]:
    """The checkpoint's folder, downloaded if need be, and its commit if it is from Hugging Face."""
    if find_spec("chronos") is None:
        raise StudyError("Chronos is not installed. Run `make chronos`, or remove this model.")
    folder, commit = Path(checkpoint).expanduser(), None
    if not folder.is_dir():
        folder = _download(checkpoint, revision)
        commit = folder.name
    if not all((folder / name).is_file() for name in FILES):
        raise StudyError(
            f"checkpoint is {checkpoint!r}, which lacks {' or '.join(FILES)}. Only safetensors are "
            "loaded, so use a checkpoint that has both."
        )
    return folder, commit


def _download(checkpoint: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(checkpoint, revision=revision, allow_patterns=list(FILES)))
    except (OSError, ValueError) as error:
        raise StudyError(
            f"checkpoint is {checkpoint!r}, which is no folder and could not be downloaded from "
            f"Hugging Face ({type(error).__name__}). Check the name, the revision and the "
            "connection, or give a folder that holds the checkpoint."
        ) from None


def _checksum(folder: Path) -> str:
    with (folder / FILES[1]).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _pipeline(folder: Path, checksum: str) -> Any:
    if _checksum(folder) != checksum:
        raise StudyError(
            f"the weights in {folder} have changed since they were recorded. Put them back, or "
            "delete the model's folder under models/trained and run `dvc repro --no-run-cache`."
        )
    import torch
    from chronos import BaseChronosPipeline, ForecastType
    from safetensors import SafetensorError
    from transformers.utils.logging import disable_progress_bar

    torch.set_num_threads(1)  # The thread count changes rounding.
    disable_progress_bar()
    try:
        pipeline = BaseChronosPipeline.from_pretrained(str(folder), use_safetensors=True)
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        reason = str(error).splitlines()[0]
        raise StudyError(f"{folder} did not load ({reason}). Use a Chronos checkpoint.") from None
    if pipeline.forecast_type != ForecastType.QUANTILES:
        raise StudyError(
            "its checkpoint draws random samples, so its forecasts would not repeat. "
            "Use amazon/chronos-2 or a Chronos-Bolt model."
        )
    return pipeline
