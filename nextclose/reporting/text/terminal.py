"""An evaluation as it is printed."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from nextclose.reporting.text.phrases import count
from nextclose.scoring.evaluation import Evaluation

WIDTH = 100
SERIES_SHOWN = 3
STYLES = {"better": "bold green", "worse": "bold red", "no_evidence": "yellow", "benchmark": "dim"}
WORDS = {"model", "series", "verdict", "date", "origin"}


def show(result: Evaluation, currency: str | None = None) -> None:
    # Markup is off, so that a ticker such as [b] or :x: stays text.
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    unit = f", in {currency}" if currency else ""
    for part in (
        *_scores(result, unit),
        *_sentences(result),
        *_worst(result),
        *_next(result, unit),
    ):
        console.print(part)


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


def _amount(value: float, size: float | None = None) -> str:
    """`value` with the decimals that show six digits of `size`, which is itself by default."""
    size = abs(value if size is None else size) or 1.0
    if not 1e-4 <= size < 1e12:
        return f"{value:.4e}"
    return f"{value:,.{max(5 - math.floor(math.log10(size)), 0)}f}"


def _ratio(ratio: float) -> str:
    return f"{ratio:.4f}" if ratio < 1000 else f"{ratio:.1e}"


def _scores(result: Evaluation, unit: str) -> Iterator[RenderableType]:
    study, rows = result.verdicts, []
    test, size = study["test"], study["models"]["persistence"]["rmse"]
    for name, own in study["models"].items():
        row = {"model": name}
        if test["series"] == 1:
            row |= {"MAE": _amount(own["mae"], size), "RMSE": _amount(own["rmse"], size)}
        else:
            row["ahead on"] = "" if name == "persistence" else f"{own['series_ahead']:,}"
        row["ratio"] = _ratio(own["rmse_ratio"])
        if own["ratio_low"] is not None:
            bounds = f"{_ratio(own['ratio_low'])} to {_ratio(own['ratio_high'])}"
            level = f"{100 * (1 - study['significance']):g}% interval"
            row[level] = "" if name == "persistence" else bounds
        p = "<0.001" if own["p_value"] < 0.001 else f"{own['p_value']:.3f}"
        row["p(better)"] = "" if own["verdict"] == "benchmark" else p
        rows.append(row | {"coverage": f"{own['coverage']:.1%}", "verdict": own["verdict"]})
    steps = f" at steps 1 to {test['horizon']}" if test["horizon"] > 1 else ""
    title = f"Test errors{steps}{unit}; the ratio is RMSE over persistence's"
    if test["series"] > 1:
        title = f"Test errors{steps} of {test['series']:,} series; median RMSE ratio to persistence"
    yield from _table(title, rows)


def _sentences(result: Evaluation) -> Iterator[RenderableType]:
    study = result.verdicts
    yield Text(f"\n{study['headline']}", "bold")
    models = [own for own in study["models"].values() if own["verdict"] != "benchmark"]
    pairs = result.details["pairs"]
    lines = [own["sentence"] for own in models]
    decided = pairs.loc[pairs["verdict"] != "no_evidence", "sentence"]
    lines += list(decided[~decided.isin(study["inputs_compared"])][: len(models)])
    lines += [own["notes"]["seeds"] for own in models if "seeds" in own["notes"]]
    bullets = Table.grid(padding=(0, 1))
    for line in (*lines, *study["notes"].values()):
        bullets.add_row("-", Text(line))
    for line in study["warnings"]:
        bullets.add_row(Text("!", "bold yellow"), Text(line, "yellow"))
    yield bullets
    if study["inputs_compared"]:
        yield Text("\nDoes the input matter? Models that differ in nothing else", "bold")
        compared = Table.grid(padding=(0, 1))
        for line in study["inputs_compared"]:
            compared.add_row("-", Text(line))
        yield compared


def _labels(row: pd.Series, result: Evaluation) -> dict[str, str]:
    """The model, with the series and the step where a study has more than one."""
    labels = {"series": row["series"]} if len(result.details["series"]) > 1 else {}
    labels["model"] = row["model"]
    if result.verdicts["test"]["horizon"] > 1:
        labels["step"] = str(row["horizon"])
    return labels


def _worst(result: Evaluation) -> Iterator[RenderableType]:
    worst, rows = result.details["worst"], []
    for _, row in worst[~worst["model"].isin(result.verdicts["benchmarks"])].iterrows():
        values = row[["observed_close", "forecast", "persistence", "error"]]
        amounts = (_amount(value, values.abs().max()) for value in values)
        cells = dict(zip(["observed", "forecast", "persistence", "error"], amounts, strict=True))
        rows.append(_labels(row, result) | {"date": str(row["target_date"].date())} | cells)
    yield from _table("Worst test date", rows)


def _next(result: Evaluation, unit: str) -> Iterator[RenderableType]:
    table, horizon = result.next, result.verdicts["test"]["horizon"]
    # Series that are still running come first.
    series = table.sort_values("origin_date", ascending=False, kind="stable")["series"].unique()
    shown = series[: SERIES_SHOWN if horizon == 1 else 1]
    wanted = table["series"].isin(shown) & table["horizon"].isin([1, horizon])
    rows = []
    for _, row in table[wanted & (table["model"] != "drift")].iterrows():
        values = row[["last_close", "forecast", "lower", "upper"]]
        last, forecast, lower, upper = (
            _amount(value, row["last_close"] or row["upper"]) for value in values
        )
        cells = {
            "origin": str(row["origin_date"].date()),
            "last": last,
            "forecast": forecast,
            f"{100 * result.verdicts['coverage']:g}% range": f"{lower} to {upper}",
            "verdict": row["verdict"],
        }
        rows.append(_labels(row, result) | cells)
    yield from _table(f"Next close after the origin{unit if len(series) == 1 else ''}", rows)
    if len(series) > len(shown) or horizon > 2:
        extent = f"{count(len(series), 'series')} and {count(horizon, 'step')}"
        yield Text(f"metrics/next.csv has every forecast: {extent}.", "dim")
