"""The layout of data/raw: the price file or folder, and the covariate files in their order."""

from pathlib import Path

from nextclose.core.errors import StudyError


def prices_place(raw: Path, source: Path) -> Path:
    return raw / "series" if source.is_dir() else raw / "prices" / source.name


def covariate_place(raw: Path, position: int, source: Path) -> Path:
    return raw / "covariates" / f"{position:03}" / source.name


def find_prices(raw: Path) -> Path:
    found = [*raw.glob("series"), *_visible(raw, "prices/*")]
    if not found:
        raise StudyError(f"{raw} holds no prices. Run `dvc repro fetch`.")
    return found[0]


def find_covariates(raw: Path) -> list[Path]:
    return sorted(_visible(raw, "covariates/*/*"), key=lambda file: int(file.parent.name))


def _visible(raw: Path, pattern: str) -> list[Path]:
    return [path for path in raw.glob(pattern) if path.name not in (".DS_Store", "Thumbs.db")]
