"""The `nextclose` command. Each subcommand imports its own code, so that `--help` is quick."""

import runpy
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nextclose.core.errors import StudyError

VERSION = "0.1.0"
INSIDE_A_STUDY = ("use", "audit", "check", "bundle")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Kind = StrEnum("Kind", "price quantity")
Basis = StrEnum("Basis", "adjusted split_adjusted unadjusted unknown")
DateOrder = StrEnum("DateOrder", "day_first month_first year_first")
Decimal = StrEnum("Decimal", "point comma")


def _option(description: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, show_default=False)


SOURCES = "A file, a folder of files, an https URL, yahoo:SPY or yahoo:SPY,QQQ."
# The options that `init` and `use` share. Each sets the param of its name.
Covariates = Annotated[
    list[str] | None,
    _option("Other variables to forecast from; a source like any other. Repeatable.", "SOURCE"),
]
Sha256 = Annotated[str | None, _option("The checksum that the data must have.", "HEX")]
KindOption = Annotated[Kind | None, _option("A quantity may be negative and has no splits.")]
BasisOption = Annotated[Basis | None, _option("What the prices are adjusted for.")]
Ticker = Annotated[str | None, _option("The name of the series.")]
Market = Annotated[str | None, _option("Where it trades.")]
Currency = Annotated[str | None, _option("The unit of its values, such as USD.")]
Url = Annotated[
    str | None, _option("The page that the data came from.", None, "--url", "--source-url")
]
Retrieved = Annotated[str | None, _option("When it was downloaded.", "YYYY-MM-DD")]
Licence = Annotated[str | None, _option("Its terms of use.", None, "--licence", "--license")]
DateColumn = Annotated[str | None, _option("The column of dates.", "NAME")]
PriceColumn = Annotated[
    list[str] | None, _option("The column to forecast. Repeat it for several series.", "NAME")
]
SeriesColumn = Annotated[str | None, _option("The column of tickers.", "NAME")]
DateOrderOption = Annotated[DateOrder | None, _option("How to read 01/02/03.")]
DecimalOption = Annotated[Decimal | None, _option("The decimal mark.")]
SheetOption = Annotated[str | None, _option("The sheet of a workbook.", "NAME")]
Start = Annotated[str | None, _option("Leave out earlier dates.", "YYYY-MM-DD")]
End = Annotated[str | None, _option("Leave out later dates.", "YYYY-MM-DD")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"nextclose {VERSION}")
        raise typer.Exit


@app.callback()
def nextclose(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Does a model forecast the next close better than "tomorrow equals today"?

    Start with `nextclose init my-study --data prices.csv`, then run `dvc repro` in that folder.
    """


@app.command()
def init(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    data: Annotated[list[str] | None, _option(f"{SOURCES} Default: a sample.", "SOURCE")] = None,
    preset: Annotated[
        str, _option("daily (default), coursework, monthly, ohlcv, covariates or demand.", "NAME")
    ] = "daily",
    covariate: Covariates = None,
    sha256: Sha256 = None,
    kind: KindOption = None,
    basis: BasisOption = None,
    ticker: Ticker = None,
    market: Market = None,
    currency: Currency = None,
    url: Url = None,
    retrieved: Retrieved = None,
    licence: Licence = None,
    date_column: DateColumn = None,
    price_column: PriceColumn = None,
    series_column: SeriesColumn = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    sheet: SheetOption = None,
    start: Start = None,
    end: End = None,
) -> None:
    """Make a self-contained study in DIR."""
    from nextclose.project.init import init
    from nextclose.project.request import Request

    init(directory, preset, Request.of(data, covariate, context.params))


@app.command()
def use(
    context: typer.Context,
    source: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]", help=f"{SOURCES} Default: where the data came from."),
    ] = None,
    covariate: Covariates = None,
    sha256: Sha256 = None,
    kind: KindOption = None,
    basis: BasisOption = None,
    ticker: Ticker = None,
    market: Market = None,
    currency: Currency = None,
    url: Url = None,
    retrieved: Retrieved = None,
    licence: Licence = None,
    date_column: DateColumn = None,
    price_column: PriceColumn = None,
    series_column: SeriesColumn = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    sheet: SheetOption = None,
    start: Start = None,
    end: End = None,
) -> None:
    """Switch this study's data, or refresh it."""
    from nextclose.project.request import Request
    from nextclose.project.use import use

    use(_study(), Request.of(source, covariate, context.params))


@app.command()
def audit() -> None:
    """Look for look-ahead in this study."""
    from nextclose.project.audit import audit

    audit(_study())


@app.command()
def check() -> None:
    """Check that this study reproduces its results."""
    from nextclose.project.check import check

    check(_study())


@app.command()
def bundle(
    with_data: Annotated[bool, _option("Include the data itself.", None, "--with-data")] = False,
    output: Annotated[Path | None, _option("Where to write the ZIP file.", "FILE")] = None,
) -> None:
    """Pack this study for others to check and rerun."""
    from nextclose.project.bundle import bundle

    bundle(_study(), output, with_data)


def _study() -> Path:
    here = Path.cwd().resolve()
    for folder in (here, *here.parents):
        if all((folder / name).is_file() for name in ("dvc.yaml", "nextclose/__main__.py")):
            return folder
    raise StudyError("This folder is not in a study. Go to one, or make one with `nextclose init`.")


def _hand_over(root: Path) -> None:
    """Run the command with the code of the study at `root`, which may be older or edited."""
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
