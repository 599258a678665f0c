"""Hold the plain notebook's test forecasts to the pipeline's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import write_moment
from nextclose.core.tables import read_csv
from nextclose.reporting.notebook.plain import LAYERS, RESULTS, PlainStudy

# Forecasts that involve no random numbers may differ by this share of their size.
EXACT = 1e-6
# A network starts from other random weights in Keras, so only its RMSE is compared. The two may
# differ by this share of persistence's RMSE.
SHARE_OF_PERSISTENCE = 0.1
# A network on levels must extrapolate beyond its training range, and how well it does so depends
# greatly on the seed. One RMSE may be this many times the other.
LEVEL_FACTOR = 3


@dataclass(frozen=True)
class Compared:
    """One forecaster's test RMSE in the notebook and in the pipeline."""

    name: str
    notebook: float
    pipeline: float
    allowed: float | None  # the largest gap in RMSE for a network; None if forecasts must match


def compare(folder: Path, root: Path, study: PlainStudy) -> list[Compared]:
    """Compare the notebook that ran in `folder` with the study at `root`; stop if they disagree."""
    ours = read_csv(root / "metrics/test_predictions.csv")
    names = ["persistence", "drift", *study.models]
    theirs = _read(folder, ["origin_date", "target_date", "observed_close", *names])
    for column in ("origin_date", "target_date"):
        if pd.to_datetime(theirs[column], errors="coerce").tolist() != ours[column].tolist():
            raise _disagreement([f"Its {column} column does not hold the pipeline's test dates."])

    def rmse(forecasts: pd.Series) -> float:
        return float(np.sqrt(np.mean((forecasts - ours["observed_close"]).to_numpy() ** 2)))

    compared, problems = [], _differences("observed_close", theirs, ours)
    persistence = rmse(ours["persistence"])
    for name in names:
        notebook, pipeline, allowed = rmse(theirs[name]), rmse(ours[name]), None
        if study.models.get(name, {}).get("kind") in LAYERS:
            allowed = SHARE_OF_PERSISTENCE * persistence
            if study.inputs[study.models[name]["input"]]["target"] == "level":
                allowed = (LEVEL_FACTOR - 1) * min(notebook, pipeline)
            if not abs(notebook - pipeline) <= allowed:
                problems.append(
                    f"{name} has a test RMSE of {notebook:.5g} in the notebook and {pipeline:.5g} "
                    f"in the pipeline, and may differ by {allowed:.4g}."
                )
        else:
            problems += _differences(name, theirs, ours)
        compared.append(Compared(name, notebook, pipeline, allowed))
    if problems:
        raise _disagreement(problems)
    return compared


def _read(folder: Path, columns: list[str]) -> pd.DataFrame:
    name = f"{RESULTS}/test_predictions.csv"
    try:
        numbers = dict.fromkeys(columns[2:], float)
        return pd.read_csv(folder / name, usecols=columns, dtype=numbers)
    except (FileNotFoundError, ValueError):
        raise _disagreement([f"It must write {name} with {', '.join(columns)}."]) from None


def _differences(column: str, theirs: pd.DataFrame, ours: pd.DataFrame) -> list[str]:
    """A sentence on the first date on which `column` differs, or nothing if there is none."""
    differing = np.flatnonzero(~np.isclose(theirs[column], ours[column], rtol=EXACT, atol=0))
    return [
        f"{column} for {write_moment(ours['target_date'][row])} is "
        f"{theirs[column][row]:.9g} in the "
        f"notebook and {ours[column][row]:.9g} in the pipeline."
        for row in differing[:1]
    ]


def _disagreement(problems: list[str]) -> StudyError:
    remedy = (
        "If you changed the code of the notebook or of the pipeline, make the two agree. "
        "Otherwise, --short-notebook bundles a notebook that only reads the pipeline's results."
    )
    lines = ["The notebook disagrees with the pipeline.", *problems]
    return StudyError("\n  ".join(lines) + f"\n{remedy}")
