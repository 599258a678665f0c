"""The report's tables, as text that is ready to be escaped and laid out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nextclose.core.words import counted
from nextclose.reporting.page import formats as f
from nextclose.reporting.page.results import Json, Model, Results
from nextclose.reporting.text.phrases import amount, listing, ratio

# Beyond this a table names the file that holds the rest, so that a page stays small.
MOST_ROWS = 500
MOST_DECISIONS = 60
WINDOW_ENDS = 6
# A column with a longer text than this gets a line to itself on a phone.
SHORT_TEXT = 24
SPLITS = {"train": "Training", "validation": "Validation", "test": "Test"}

# A heading, and how to write the values under it.
Column = tuple[str, Callable[[Any], str]]
FORECASTER: Column = ("Forecaster", str)
MODEL: Column = ("Model", str)
SERIES: Column = ("Series", str)
VERDICT: Column = ("Verdict", lambda word: word.replace("_", " "))
P_VALUE: Column = ("p-value", f.p_value)
RATIO: Column = ("RMSE ratio", ratio)
STEPS: Column = ("Steps ahead", f.whole)
FORECAST: dict[str, Column] = {
    "forecast": ("Forecast", amount),
    "lower": ("Range from", amount),
    "upper": ("Range to", amount),
}


@dataclass(frozen=True)
class Grid:
    keys: list[str]
    headings: list[str]
    numeric: list[bool]
    rows: list[list[tuple[str, Any]]]  # each cell's text and value; None for a missing one
    omitted: int

    @property
    def wordy(self) -> list[bool]:
        """For each column, whether it holds running text."""
        columns = zip(*self.rows, strict=True)
        return [any(len(text) > SHORT_TEXT for text, _ in column) for column in columns]


def grid(table: pd.DataFrame, columns: Mapping[str, Column], most: int = MOST_ROWS) -> Grid:
    """The `columns` of `table` that have any value."""
    keys = [key for key in columns if key in table and table[key].notna().any()]
    rows = [
        [
            ("", None) if pd.isna(value) else (columns[key][1](value), value)
            for key, value in zip(keys, row, strict=True)
        ]
        for row in table[keys].head(most).itertuples(index=False)
    ]
    numeric = [pd.api.types.is_numeric_dtype(table[key]) for key in keys]
    return Grid(keys, [columns[key][0] for key in keys], numeric, rows, len(table) - len(rows))


def _figures(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        [{"model": name, **own} for name, own in results.verdicts["models"].items()]
    )


def _with_p_values(table: pd.DataFrame) -> pd.DataFrame:
    """`table` without the p-value for a lead wherever its verdict does not rest on one."""
    return table.assign(
        p_value=table["p_value"].mask(table["verdict"].isin(["benchmark", "worse"]))
    )


def scores(results: Results) -> Grid:
    table, series = _with_p_values(_figures(results)), results.verdicts["test"]["series"]
    ahead = table["series_ahead"].where((table["model"] != "persistence") & results.many)
    return grid(
        table.assign(
            series_ahead=ahead, p_worse=table["p_worse"].where(table["verdict"] == "worse")
        ),
        {
            "model": FORECASTER,
            "verdict": VERDICT,
            "rmse": ("RMSE", amount),
            "mae": ("MAE", amount),
            "rmse_ratio": ("Median ratio", ratio) if results.many else RATIO,
            "series_ahead": ("Series ahead", lambda number: f"{f.whole(number)} of {series:,}"),
            "p_value": P_VALUE,
            "p_worse": ("p-value (loss)", f.p_value),
        },
    )


def next_forecasts(results: Results) -> Grid:
    """The first and the last step, for the series that is drawn."""
    table = results.next[results.next["series"] == results.drawn]
    last = table["horizon"].max()
    columns: dict[str, Column] = {"model": FORECASTER, "horizon": STEPS, **FORECAST}
    if last == 1:
        del columns["horizon"]
    return grid(
        table[table["horizon"].isin([1, last])].sort_values("horizon", kind="stable"), columns
    )


def overview(results: Results) -> Grid:
    """A row per series: each model's one-step test error, and any verdict that it earned."""
    table = results.scores.query("split == 'test' and horizon == 1")
    table = table[table["model"].isin(list(results.models))]
    # Model names are lower case, so these capitals cannot clash with one.
    wide = table.pivot(index="series", columns="model", values="rmse_ratio")
    wide["Dates"] = table.groupby("series")["dates"].max()
    settled = table[table["verdict"] != "no_evidence"]
    found = settled["model"] + " " + settled["verdict"]
    wide["Verdicts"] = found.groupby(settled["series"]).agg(", ".join)
    columns: dict[str, Column] = {"series": SERIES, "Dates": ("Test dates", f.whole)}
    columns |= {name: (name, ratio) for name in results.models}
    columns["Verdicts"] = ("Verdicts", str)
    return grid(wide.reset_index(), columns)


def next_by_series(results: Results) -> Grid:
    table = results.next
    columns: dict[str, Column] = {
        "series": SERIES,
        "origin_date": ("Origin", f.day),
        "last_close": ("Last value", amount),
    }
    return grid(
        table[(table["model"] == results.leader) & (table["horizon"] == 1)],
        columns | FORECAST,
    )


def decisions(results: Results) -> Grid:
    """What cleaning did or noticed, in the series and then in the covariate files."""
    sources = [("", results.cleaning), *((c["file"], c) for c in results.cleaning["covariates"])]
    table = pd.DataFrame(
        {
            "where": " ".join(filter(None, [file, decision["series"]])) or None,
            "note": decision["note"],
            "count": decision["count"],
            "dates": listing(decision["dates"]) if decision["dates"] else None,
        }
        for file, record in sources
        for decision in record["decisions"]
    )
    columns: dict[str, Column] = {
        "where": ("In", str),
        "note": ("Decision", str),
        "count": ("Count", f.whole),
        "dates": ("Dates", str),
    }
    return grid(table, columns, MOST_DECISIONS)


def covariates(results: Results) -> Grid:
    """Columns from one file that are joined alike share a row."""
    alike = ["file", "rhythm", "delay_days", "delay_from"]
    table = pd.DataFrame(results.covariates, columns=["name", "closes_later", *alike])
    table.loc[table["closes_later"], "rhythm"] = "daily, after this market's close"
    table = table.fillna({"file": "the main file"})
    table["name"] = [row.name.removeprefix(f"{row.file}.") for row in table.itertuples()]
    groups = table.groupby(alike, sort=False, as_index=False)
    return grid(
        groups.agg(names=("name", lambda names: listing(list(names)))),
        {
            "file": ("File", str),
            "names": ("Columns", str),
            "rhythm": ("Changes", str),
            "delay_days": ("Known after", lambda days: counted(int(days), "day")),
            "delay_from": ("Delay", {"default": "assumed", "params": "stated"}.__getitem__),
        },
    )


def window(results: Results) -> Grid:
    """The worked sample with the first of its features; of a long one, both ends."""
    sample, feature = results.sample, results.models[results.worked].record["features"][0]
    table = sample.assign(scaled=sample["scaled_target"].fillna(sample[f"scaled {feature}"]))
    inputs = table.index[table["role"] == "input"]
    if len(skipped := inputs[WINDOW_ENDS : 1 - WINDOW_ENDS]) > WINDOW_ENDS:
        gap = pd.DataFrame({"role": f"{len(skipped):,} more"}, index=skipped[:1])
        table = pd.concat([table.drop(skipped), gap]).sort_index()
    return grid(
        table,
        {
            "date": ("Date", f.day),
            "role": ("Role", str),
            "close": ("Observed", amount),
            "scaled": ("Scaled", "{:z.4f}".format),
        },
    )


def layers(model: Model) -> Grid:
    columns: dict[str, Column] = {
        "name": ("Layer", lambda name: name.replace("_", " ")),
        "kind": ("Kind", str),
        "parameters": ("Parameters", f.whole),
    }
    return grid(pd.DataFrame(model.fit.get("layers", [])), columns)


def trials(results: Results) -> Grid:
    table = results.trials
    marked = table["settings"].mask(table["chosen"], table["settings"] + " (chosen)")
    return grid(
        table.assign(settings=marked),
        {
            "model": MODEL,
            "settings": ("Candidate", str),
            "rmse": ("RMSE", amount),
            "mae": ("MAE", amount),
            "rmse_ratio": RATIO,
        },
    )


def ratios_by_split(results: Results) -> Grid:
    """One-step RMSE ratios; the median over series."""
    table = results.scores.query("horizon == 1 and model != 'persistence'")
    wide = table.pivot_table("rmse_ratio", "model", "split", "median", sort=False)
    columns = {split: (name, ratio) for split, name in SPLITS.items()}
    return grid(wide.reset_index(), {"model": FORECASTER} | columns)


def errors(results: Results, split: str) -> Grid:
    """One-step errors of a study's only series."""
    table = results.scores[(results.scores["horizon"] == 1) & (results.scores["split"] == split)]
    columns = {key: (key.upper(), amount) for key in ("mae", "mse", "rmse")}
    return grid(table, {"model": (SPLITS[split], str)} | columns)


def ranges(results: Results) -> Grid:
    return grid(
        _figures(results),
        {
            "model": FORECASTER,
            "coverage": ("Inside the range", f.percent),
            "interval_score_ratio": ("Interval score ratio", ratio),
        },
    )


def horizons(results: Results) -> Grid:
    table = results.details["horizons"]
    return grid(
        _with_p_values(table[table["verdict"] != "benchmark"]),
        {
            "model": MODEL,
            "horizon": STEPS,
            "verdict": VERDICT,
            "rmse_ratio": RATIO,
            "p_value": P_VALUE,
        },
    )


def worst(results: Results) -> Grid:
    return grid(
        results.details["worst"],
        {"model": FORECASTER}
        | ({"series": SERIES} if results.many else {})
        | {
            "target_date": ("Target date", f.day),
            "observed_close": ("Observed", amount),
            "forecast": ("Forecast", amount),
            "persistence": ("Persistence", amount),
            "error": ("Error", amount),
        },
    )


def trading(results: Results) -> Grid:
    """Medians over series. A break-even cost is given for a single series only."""
    table = results.details["trading"].groupby("model", sort=False).median(numeric_only=True)
    limit = table["break_even_bps"]
    return grid(
        table.assign(break_even_bps=limit.where((limit > 0) & (not results.many))).reset_index(),
        {
            "model": ("Rule", str),
            "total_return": ("Return", f.change),
            "sharpe": ("Sharpe ratio", "{:z.2f}".format),
            "max_drawdown": ("Largest fall", f.percent),
            "time_in_market": ("Time invested", "{:.0%}".format),
            "turnover": ("Trades a year", "{:,.1f}".format),
            "break_even_bps": ("Break-even cost", "{:,.1f} bp".format),
        },
    )


def ledger(results: Results) -> Grid:
    """Each configuration that counts; an earlier one with what sets it apart from today's."""
    current, known = results.ledger["current"], results.ledger["configurations"]
    rows: list[Json] = []
    for key in current["configurations"]:
        name, own = known[key]["name"], _flat(known[key]["settings"])
        if names := [model for model, used in current["models"].items() if used == key]:
            rows.append({"name": listing(names), "status": "in this report"})
            continue
        today = _flat(known[current["models"][name]]["settings"]) if name in results.models else {}
        differing = [k for k in own if today.get(k) != own[k]] if today else ["kind", "lookbacks"]
        settings = ", ".join(f"{k}: {f.setting(own[k])}" for k in differing)
        rows.append({"name": name, "status": "tried earlier", "settings": settings or None})
    return grid(
        pd.DataFrame(rows).sort_values(["status", "name"], kind="stable"),
        {"name": ("Name", str), "status": ("Status", str), "settings": ("It had", str)},
    )


def _flat(settings: Json) -> dict[str, Any]:
    inputs = {f"input.{key}": value for key, value in (settings["input"] or {}).items()}
    rest = {key: value for key, value in settings.items() if key not in ("model", "input")}
    return settings["model"] | inputs | rest
