"""An evaluation as it is printed."""

from collections.abc import Iterator, Sequence

import pandas as pd
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from nextclose.core.words import counted
from nextclose.reporting.outputs import Described, DescribedVerdicts
from nextclose.reporting.text.phrases import amount, p_value, ratio
from nextclose.reporting.text.track_record import latest_outcomes, track_record_sentences
from nextclose.reporting.text.volatility import loss, yearly

WIDTH = 100
SERIES_SHOWN = 3
STYLES = {
    "better": "bold green",
    "suspect": "bold magenta",
    "worse": "bold red",
    "no_evidence": "yellow",
    "benchmark": "dim",
}
WORDS = {"model", "series", "verdict", "date", "origin", "target", "highest", "lowest"}


def _console() -> Console:
    # Markup is off, so that a ticker such as [b] or :x: stays text.
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    return console


def show(result: Described, currency: str | None = None) -> None:
    console = _console()
    unit = f", in {currency}" if currency else ""
    error_unit = unit if result.study.question == "close" else ""
    scores = _rank_ics(result.study) if result.study.universe else _scores(result.study, error_unit)
    parts = [*scores, *_sentences(result)]
    if result.study.universe:
        parts += _latest_ranking(result)
    if result.study.question == "close":
        parts += [*_worst(result), *_next(result, unit)]
    elif result.study.question == "volatility":
        parts += _next_risks(result, unit)
    for part in parts:
        console.print(part)


def show_track_record(
    forecasts: pd.DataFrame, standings: pd.DataFrame, study: DescribedVerdicts
) -> None:
    if forecasts.empty:
        return
    parts: list[RenderableType] = [Text("\nTrack record", "bold")]
    if len(standings):
        parts = [*_track_outcomes(forecasts, study), *_track_standings(standings, study)]
    console = _console()
    for part in [*parts, _bullets(track_record_sentences(forecasts, standings, study))]:
        console.print(part)


def _track_outcomes(forecasts: pd.DataFrame, study: DescribedVerdicts) -> Iterator[RenderableType]:
    table, rows = latest_outcomes(forecasts, 1), []
    for _, row in table[table["series"].isin(table["series"].unique()[:SERIES_SHOWN])].iterrows():
        cells = {"series": row["series"]} if study.test.series > 1 else {}
        cells |= {"model": row["model"], "date": study.moment(row["target_date"])}
        cells |= {key: amount(row[key], row["observed"]) for key in ("forecast", "observed")}
        rows.append(cells | ({"in range": str(row["inside"])} if "inside" in row else {}))
    if rows:
        yield from _table("Track record: the latest outcome, beside the forecasts as issued", rows)


def _track_standings(standings: pd.DataFrame, study: DescribedVerdicts) -> Iterator[RenderableType]:
    error = study.error_name
    size = standings[error].abs().max()
    columns = {
        "model": ("model", str),
        "origins": ("origins", "{:,}".format),
        error: (error.upper().replace("_", " "), lambda value: amount(value, size)),
        f"{error}_ratio": ("ratio", ratio),
        "coverage": ("in range", "{:.1%}".format),
        "p_value": ("p-value", p_value),
        "verdict": ("verdict", str),
    }
    filled = standings.dropna(axis=1, how="all")
    rows = [
        {
            heading: "" if pd.isna(row[key]) else write(row[key])  # type: ignore[operator]
            for key, (heading, write) in columns.items()
            if key in row
        }
        for row in filled.to_dict("records")
    ]
    yield from _table("Track record so far; its p-values allow for a look every day", rows)


def _table(title: str, rows: Sequence[dict[str, str]]) -> Iterator[RenderableType]:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in rows[0]:
        table.add_column(column, justify="left" if column in WORDS else "right", overflow="fold")
    for row in rows:
        cells = [
            Text(cell.replace("_", " "), STYLES[cell]) if column == "verdict" else Text(cell)
            for column, cell in row.items()
        ]
        table.add_row(*cells)
    yield Text(f"\n{title}", "bold")
    yield table


def _scores(study: DescribedVerdicts, unit: str) -> Iterator[RenderableType]:
    test, reference, error, rows = study.test, study.reference, study.error_name, []
    size = study.models[reference].figure(error)
    for name, own in study.models.items():
        row = {"model": f"{name} (untrained)" if own.untrained == 1 else name}
        if test.series == 1:
            errors = [key for key in ("mae", error) if key in study.figures]
            row |= {key.upper(): amount(own.figure(key), size) for key in errors}
        else:
            row["ahead on"] = "" if name == reference else f"{own.series_ahead:,}"
        row["ratio"] = ratio(own.ratio)
        if own.ratio_low is not None and own.ratio_high is not None:
            bounds = f"{ratio(own.ratio_low)} to {ratio(own.ratio_high)}"
            row[f"{100 * (1 - study.significance):g}% interval"] = (
                "" if name == reference else bounds
            )
        row["p-value"] = "" if own.deciding_p is None else p_value(own.deciding_p)
        if "coverage" in study.figures:
            row["coverage"] = f"{own.figure('coverage'):.1%}"
        if (breached := own.figure("breach_rate")) is not None:
            row["99% breached"] = f"{breached:.2%}"
        rows.append(row | {"verdict": own.verdict})
    steps = f" at steps 1 to {test.horizon}" if test.horizon > 1 else ""
    title = f"Test errors{steps}{unit}; the ratio is {error.upper()} over {reference}'s"
    if test.series > 1:
        title = f"Test errors{steps} of {test.series:,} series; median ratio to {reference}'s"
    yield from _table(title, rows)
    yield Text(f"A p-value under {study.significance:g} makes luck an unlikely explanation.", "dim")


def _rank_ics(study: DescribedVerdicts) -> Iterator[RenderableType]:
    rows, interval = [], f"{100 * (1 - study.significance):g}% interval"
    for name, own in study.models.items():
        if name == study.reference:
            continue
        row = {"model": name, "rank IC": ratio(own.figure("rank_ic"))}
        if own.ratio_low is not None:
            row[interval] = f"{ratio(own.figure('ic_low'))} to {ratio(own.figure('ic_high'))}"
        row["p(skill)"] = p_value(own.figure("ic_p_value"))
        row["p(lead)"] = "" if own.deciding_p is None else p_value(own.deciding_p)
        rows.append(row | {"verdict": own.verdict})
    steps = f" at steps 1 to {study.test.horizon}" if study.test.horizon > 1 else ""
    yield from _table(f"Mean test rank IC{steps}; a random order has 0", rows)
    yield Text(f"A p-value under {study.significance:g} makes luck an unlikely explanation.", "dim")


def _latest_ranking(result: Described) -> Iterator[RenderableType]:
    study, rows = result.study, []
    table = result.next[result.next["horizon"] == study.test.horizon]
    for name, own in table[~table["model"].isin(study.benchmarks)].groupby("model", sort=False):
        names = list(own["series"]) if own["rank"].max() > 1 else ["all tie"]
        ends = {"highest": names[:SERIES_SHOWN], "lowest": names[::-1][:SERIES_SHOWN]}
        rows.append({"model": str(name)} | {key: ", ".join(own) for key, own in ends.items()})
    yield _bullets([study.models[study.picked].notes["trading"]])
    origin, target = (study.moment(table[key].iloc[0]) for key in ("origin_date", "target_date"))
    yield from _table(f"Latest ranking, from {origin} to {target}", rows)
    yield Text("metrics/next.csv has the rank of every series.", "dim")


def _sentences(result: Described) -> Iterator[RenderableType]:
    study, pairs = result.study, result.details["pairs"]
    yield Text(f"\n{study.headline}", "bold")
    models = [own for own in study.models.values() if own.verdict != "benchmark"]
    decided = [
        pair.sentence
        for pair in pairs.itertuples()
        if pair.verdict != "no_evidence" and (pair.model, pair.other) not in study.twins
    ]
    lines = [own.sentence for own in models]
    lines += [] if "confidence_set" in study.notes else decided[: len(models)]
    lines += [own.notes["seeds"] for own in models if "seeds" in own.notes]
    if "risk" in (notes := study.models[study.leader].notes):
        lines.append(notes["risk"])
    lines += [note for note in study.notes.values() if note not in " ".join(study.caveats)]
    yield _bullets(lines, [*study.caveats, *study.warnings])
    if study.inputs_compared:
        yield Text("\nDoes the input matter? Models that differ in nothing else", "bold")
        yield _bullets(study.inputs_compared)


def _bullets(lines: Sequence[str], warnings: Sequence[str] = ()) -> Table:
    bullets = Table.grid(padding=(0, 1))
    for line in lines:
        bullets.add_row("-", Text(line))
    for line in warnings:
        bullets.add_row(Text("!", "bold yellow"), Text(line, "yellow"))
    return bullets


def _labels(row: pd.Series, result: Described) -> dict[str, str]:
    """The model, with the series and the step where a study has more than one."""
    labels = {"series": row["series"]} if result.next["series"].nunique() > 1 else {}
    labels["model"] = row["model"]
    if result.study.test.horizon > 1:
        labels["step"] = str(row["horizon"])
    return labels


def _worst(result: Described) -> Iterator[RenderableType]:
    worst, rows = result.details["worst"], []
    for _, row in worst[~worst["model"].isin(result.study.benchmarks)].iterrows():
        values = row[["observed_close", "forecast", "persistence", "error"]]
        amounts = (amount(value, values.abs().max()) for value in values)
        cells = dict(zip(["observed", "forecast", "persistence", "error"], amounts, strict=True))
        rows.append(
            _labels(row, result) | {"date": result.study.moment(row["target_date"])} | cells
        )
    yield from _table("Worst miss in the test", rows)


def _next_rows(result: Described) -> list[pd.Series]:
    """The next forecasts that are printed: of a few series, at the first and last step."""
    table, horizon = result.next, result.study.test.horizon
    # Series that are still running come first.
    series = table.sort_values("origin_date", ascending=False, kind="stable")["series"].unique()
    shown = series[: SERIES_SHOWN if horizon == 1 else 1]
    others = [name for name in result.study.benchmarks if name != result.study.reference]
    wanted = table["series"].isin(shown) & table["horizon"].isin([1, horizon])
    return [row for _, row in table[wanted & ~table["model"].isin(others)].iterrows()]


def _next(result: Described, unit: str) -> Iterator[RenderableType]:
    rows = []
    for row in _next_rows(result):
        values = row[["last_close", "forecast", "lower", "upper"]]
        last, forecast, lower, upper = (
            amount(value, row["last_close"] or row["upper"]) for value in values
        )
        cells = {
            "origin": result.study.moment(row["origin_date"]),
            "target": result.study.moment(row["target_date"]),
            "last": last,
            "forecast": forecast,
            f"{100 * result.study.coverage:g}% range": f"{lower} to {upper}",
            "verdict": row["verdict"],
        }
        rows.append(_labels(row, result) | cells)
    origin = "the origin"
    # An origin that all rows share goes into the title, so that a row with times fits on a line.
    if len({row["origin"] for row in rows}) == 1:
        origin, *_ = [row.pop("origin") for row in rows]
    yield from _next_table(f"Next close after {origin}", unit, rows, result)


def _next_risks(result: Described, unit: str) -> Iterator[RenderableType]:
    rows, is_price = [], result.study.kind == "price"
    for row in _next_rows(result):
        cells = {"volatility": yearly(row["volatility"], result.study)}
        if is_price:
            cells["99% value at risk"] = loss(row["var"], row["last_close"])
            cells["99% shortfall"] = loss(row["es"], row["last_close"])
        target = {"target": result.study.moment(row["target_date"])}
        rows.append(_labels(row, result) | target | cells | {"verdict": row["verdict"]})
    title = "Yearly volatility" + ", and the loss from the last close" * is_price
    yield from _next_table(title, unit * is_price, rows, result)


def _next_table(
    title: str, unit: str, rows: Sequence[dict[str, str]], result: Described
) -> Iterator[RenderableType]:
    series, horizon = result.next["series"].nunique(), result.study.test.horizon
    yield from _table(title + unit * (series == 1), rows)
    if series > len({row.get("series") for row in rows}) or horizon > 2:
        extent = f"{counted(series, 'series')} and {counted(horizon, 'step')}"
        yield Text(f"metrics/next.csv has every forecast: {extent}.", "dim")
