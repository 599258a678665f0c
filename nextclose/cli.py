"""The `nextclose` command. Each subcommand imports its own code, so that `--help` is quick."""

import runpy
import sys
from enum import StrEnum
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from nextclose.core.errors import StudyError
from nextclose.project.version import VERSION, is_older, study_version

INSIDE_A_STUDY = ("use", "audit", "check", "bundle")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _help(description: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, show_default=False)


def _option(kind: Any, description: str, metavar: str | None = None, *names: str) -> Any:
    """The annotation of an option that may be left out."""
    return Annotated[kind | None, _help(description, metavar, *names)]


def _choice(values: str, description: str) -> Any:
    return _option(StrEnum("Choice", values), description)


SOURCES = "A file, a folder of files, an https URL, yahoo:SPY or yahoo:SPY,QQQ."
DATE = "YYYY-MM-DD"
# The options that `init` and `use` share. Each sets the `data` or `clean` param of its name.
DATA_OPTIONS = {
    "covariate": _option(list[str], "Other variables to forecast from. Repeatable.", "SOURCE"),
    "membership": _option(str, "For a ranking: a file of ticker, start date, end date.", "SOURCE"),
    "sha256": _option(str, "The checksum that the data must have.", "HEX"),
    "kind": _choice("price quantity variance", "A quantity may be negative; only a price splits."),
    "basis": _choice("adjusted split_adjusted unadjusted unknown", "What prices are adjusted for."),
    "calendar": _option(str, "The exchange or country of its holidays: NYSE, DE.", "CODE"),
    "ticker": _option(str, "The name of the series."),
    "market": _option(str, "Where it trades."),
    "currency": _option(str, "The unit of its values, such as USD."),
    "url": _option(str, "The page that the data came from.", None, "--url", "--source-url"),
    "retrieved": _option(str, "When it was downloaded.", DATE),
    "licence": _option(str, "Its terms of use.", None, "--licence", "--license"),
    "date_column": _option(str, "The column of dates.", "NAME"),
    "price_column": _option(list[str], "The column to forecast; one for each series.", "NAME"),
    "series_column": _option(str, "The column of tickers.", "NAME"),
    "date_order": _choice("day_first month_first year_first", "How to read 01/02/03."),
    "date_origin": _option(str, "Day 0, if dates are counts of days.", DATE),
    "time_zone": _option(str, "The exchange's time zone.", "ZONE"),
    "decimal": _choice("point comma", "The decimal mark."),
    "sheet": _option(str, "The sheet of a workbook.", "NAME"),
    "start": _option(str, "Leave out earlier dates.", DATE),
    "end": _option(str, "Leave out later dates.", DATE),
    "resample": _choice("hourly daily weekly monthly", "Merge the rows into longer bars."),
}


def _with_data_options(command: Any) -> Any:
    """Replace the `**options` of `command` with DATA_OPTIONS in the signature that Typer reads."""
    *own, _ = signature(command).parameters.values()
    shared = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in DATA_OPTIONS.items()
    ]
    command.__signature__ = Signature([*own, *shared])
    return command


def _show_version(asked: bool) -> None:
    if asked:
        print(f"nextclose {VERSION}")
        raise typer.Exit


_version = typer.Option(
    "--version", help="Show the version.", callback=_show_version, is_eager=True
)


@app.callback()
def nextclose(version: Annotated[bool, _version] = False) -> None:
    """Does a model beat the free forecasts of the close, its volatility or the best stocks?

    Start with `nextclose init my-study --data prices.csv`, then run `dvc repro` in that folder.
    """


@app.command()
@_with_data_options
def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    data: Annotated[list[str] | None, _help(f"{SOURCES} Default: a sample.", "SOURCE")] = None,
    preset: Annotated[
        str,
        _help(
            "daily (default), coursework, monthly, ohlcv, covariates, demand, shootout, "
            "volatility or ranking.",
            "NAME",
        ),
    ] = "daily",
    **options: Any,
) -> None:
    """Make a self-contained study in DIR."""
    from nextclose.project.init import init
    from nextclose.project.request import Request

    init(directory, preset, Request.of(data, options))


@app.command()
@_with_data_options
def use(
    source: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]", help=f"{SOURCES} Default: where the data came from."),
    ] = None,
    append: Annotated[
        bool, _help("Join exports of the latest rows to the end of the data.", None, "--append")
    ] = False,
    **options: Any,
) -> None:
    """Switch this study's data, refresh it, or append to it."""
    from nextclose.project import appending
    from nextclose.project.request import Request
    from nextclose.project.use import use

    (appending.append if append else use)(_checked_study(), Request.of(source, options))


@app.command()
def audit() -> None:
    """Look for look-ahead in this study."""
    from nextclose.project.audit import audit

    audit(_checked_study())


@app.command()
def check() -> None:
    """Check that this study reproduces its results."""
    from nextclose.project.check import check

    check(_checked_study())


@app.command()
def bundle(
    with_data: Annotated[bool, _help("Include the data itself.", None, "--with-data")] = False,
    with_pipeline: Annotated[
        bool, _help("Add the whole pipeline to a coursework ZIP.", None, "--with-pipeline")
    ] = False,
    short_notebook: Annotated[
        bool, _help("Use the notebook that only reads results.", None, "--short-notebook")
    ] = False,
    output: Annotated[Path | None, _help("Where to write the ZIP file.", "FILE")] = None,
) -> None:
    """Pack this study for others to check and rerun."""
    from nextclose.project.bundle import bundle

    bundle(_checked_study(), output, with_data, with_pipeline, short_notebook)


@app.command()
def upgrade() -> None:
    """Bring this study up to the installed release, in one Git commit."""
    from nextclose.project.upgrade import upgrade

    upgrade(_study())


@app.command(hidden=True)
def check_params() -> None:
    """Explain a mistake in params.yaml. `make` runs this before DVC, which may not explain it."""
    _checked_study()


def _checked_study() -> Path:
    from nextclose.core.params import read_params

    root = _study()
    read_params(root)
    return root


def _study() -> Path:
    here = Path.cwd().resolve()
    for folder in (here, *here.parents):
        if all((folder / name).is_file() for name in ("dvc.yaml", "nextclose/__main__.py")):
            return folder
    raise StudyError("This folder is not in a study. Go to one, or make one with `nextclose init`.")


def _hand_over(root: Path) -> None:
    """Run the command with the code of the study at `root`, which may be older or edited."""
    version = study_version(root)
    if version and is_older(version, VERSION):
        print(
            f"note: This study runs release {version}. `nextclose upgrade` brings it to {VERSION}.",
            file=sys.stderr,
        )
    for name in [name for name in sys.modules if name.partition(".")[0] == "nextclose"]:
        del sys.modules[name]
    sys.path.insert(0, str(root))
    runpy.run_module("nextclose", run_name="__main__")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace", line_buffering=True)  # type: ignore[union-attr]
    arguments = sys.argv[1:]
    try:
        if arguments and arguments[0] in INSIDE_A_STUDY and {"-h", "--help"}.isdisjoint(arguments):
            root = _study()
            if not Path(__file__).parent.samefile(root / "nextclose"):
                _hand_over(root)
        app(prog_name="nextclose")
    except StudyError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error}. Put that right, then try again.")
    except MemoryError:
        sys.exit("error: This machine ran out of memory. Close other programs, or use less data.")
