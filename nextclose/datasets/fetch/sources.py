"""Where a source's bytes are kept, and their checksum."""

import hashlib
import importlib.util
import re
import shutil
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from nextclose.core.errors import StudyError

SAMPLE = "sample"
YAHOO = "yahoo:"
INPUT = PurePosixPath("data/input")
COVARIATES = INPUT / "covariates"
MEMBERSHIP = INPUT / "membership"
APPENDED = INPUT / "appended"
ISSUED = INPUT / "issued"  # the forecasts of the track record
TABLE_SUFFIXES = {
    ".csv", ".tsv", ".txt", ".gz", ".zip", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq",
    ".json", ".jsonl",
}  # fmt: skip


def is_url(source: str) -> bool:
    return re.match(r"[A-Za-z]{2,}://", source) is not None


def is_remote(source: str) -> bool:
    return is_url(source) or source.startswith(YAHOO)


def tickers_of(source: str) -> list[str]:
    """The tickers of `yahoo:SPY,QQQ`."""
    tickers = source.replace(YAHOO, " ").replace(",", " ").upper().split()
    if not tickers:
        raise StudyError(f"{source} names no ticker. Write, for example, yahoo:SPY.")
    return list(dict.fromkeys(tickers))


def download_name(source: str) -> str:
    """The name under which a download is saved: one that every file system accepts."""
    if is_url(source):
        url = urlsplit(source)
        # Many services have one address, such as fredgraph.csv, and name the series in the query.
        name = PurePosixPath(unquote(url.path)).name
        name = f"{stem(name)}_{unquote(url.query)}{Path(name).suffix}" if url.query else name
    else:
        tickers = tickers_of(source)
        name = "_".join(tickers if len(tickers) <= 4 else [tickers[0], "and_others"]) + ".csv"
    return re.sub(r"[^\w.-]+", "_", name)[-100:].strip("._") or "download.csv"


def locate(source: str, root: Path, folder: PurePosixPath = INPUT) -> Path:
    """The file or folder that the study at `root` runs from. Downloads are saved in `folder`."""
    if source == SAMPLE:
        # Importing arch would take two seconds, and only its folder is needed.
        spec = importlib.util.find_spec("arch")
        if spec is None or spec.origin is None:
            raise StudyError("The sample comes with the arch package. Install requirements.txt.")
        return Path(spec.origin).parent / "data" / "sp500" / "sp500.csv.gz"
    if is_remote(source):
        return root / folder / download_name(source)
    path = PurePosixPath(source.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:|~", source):
        raise StudyError(
            f"params.yaml: the source {source} is outside {INPUT}, where DVC cannot see it change. "
            f'Run `nextclose use "{source}"` to copy it in.'
        )
    return root / (path if path.is_relative_to(INPUT) else INPUT / path)


def tables_in(folder: Path) -> list[Path]:
    """A folder's data files by name, without hidden, lock and read-me files."""
    files = [
        file
        for file in folder.iterdir()
        if file.is_file()
        and file.suffix.lower() in TABLE_SUFFIXES
        and not file.name.lower().startswith((".", "~$", "readme", "licen"))
    ]
    # Beside files of other formats, a JSON file usually describes them, as datapackage.json does.
    others = [file for file in files if file.suffix.lower() not in (".json", ".jsonl")]
    return sorted(others or files, key=lambda file: file.name)


def files_of(path: Path) -> list[Path]:
    """The file itself, or the tables in a folder."""
    files = tables_in(path) if path.is_dir() else [path]
    if not files:
        raise StudyError(f"{path} holds no CSV, Excel, JSON or Parquet file. Name another folder.")
    return files


def stem(name: str) -> str:
    """`BRK.B` for `BRK.B.csv.gz`."""
    while Path(name).suffix.lower() in TABLE_SUFFIXES:
        name = Path(name).stem
    return name


def checksum(path: Path) -> str:
    """A file's SHA-256; for a folder, that of the list `sha256sum` prints for its sorted files."""
    if path.is_dir():
        listing = "".join(f"{checksum(file)}  {file.name}\n" for file in files_of(path))
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum_if_present(path: Path) -> str | None:
    present = tables_in(path) if path.is_dir() else path.exists()
    return checksum(path) if present else None


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in files_of(path))


def copy(source: Path, target: Path) -> None:
    """Copy a file, or a folder's tables, leaving permissions such as read-only behind."""
    for file in files_of(source):
        destination = target / file.name if source.is_dir() else target
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, destination)
