"""The report's tables, as text that is ready to be escaped and laid out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nextclose.core.words import counted
from nextclose.reporting.page import formats as f
from nextclose.reporting.page.results import Json, Model, Results
from nextclose.reporting.text.phrases import amount, listing, p_value, ratio

# Beyond this a table names the file that holds the rest, so that a page stays small.
MOST_ROWS = 500
MOST_SERIES = 1000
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
P_VALUE: Column = ("p-value", p_value)
STEPS: Column = ("Steps ahead", f.whole)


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
    """The `columns` of `table` that have any value. A series' amounts share their decimals."""
    keys = [key for key in columns if key in table and table[key].notna().any()]
    shown = table.head(most)
    largest = shown[[key for key in keys if columns[key][1] is amount]].abs().max(axis=1)
    series = shown["series"].fillna("") if "series" in shown else [0] * len(shown)
    sizes = largest.astype(float).groupby(list(series)).transform("median")

    def cell(key: str, value: Any, size: float) -> tuple[str, Any]:
        if pd.isna(value):
            return "", None
        write = columns[key][1]
        return amount(value, size or None) if write is amount else write(value), value

    rows = [
        [cell(key, value, size) for key, value in zip(keys, row, strict=True)]
        for row, size in zip(shown[keys].itertuples(index=False), sizes, strict=False)
    ]
    numeric = [pd.api.types.is_numeric_dtype(table[key]) for key in keys]
    return Grid(keys, [columns[key][0] for key in keys], numeric, rows, len(table) - len(rows))


def standings(results: Results) -> pd.DataFrame:
    """A row per forecaster, with the one p-value that decides its verdict."""
    return pd.DataFrame(
        {"model": name, **dict(own), "p_value": own.deciding_p}
        for name, own in results.verdicts.models.items()
    )


def _errors(results: Results) -> dict[str, Column]:
    """The columns for errors in their own units, which only a single series has, and the ratio."""
    style = results.style
    if style.is_ic:
        return {style.ratio_column: (style.ratio_label, ratio)}
    errors = [key for key in (style.error_name, "mae") if not results.many]
    heading = "Median ratio" if results.many else f"{style.error} ratio"
    return {key: (key.upper(), amount) for key in errors} | {style.ratio_column: (heading, ratio)}


def scores(results: Results) -> Grid:
    table, study = standings(results), results.verdicts
    ahead = table["series_ahead"].where((table["model"] != study.reference) & results.many)
    return grid(
        table.assign(series_ahead=ahead),
        {
            "model": FORECASTER,
            "verdict": VERDICT,
            **_errors(results),
            "series_ahead": ("Series ahead", lambda n: f"{f.whole(n)} of {study.test.series:,}"),
            "p_value": P_VALUE,
        },
    )


def next_forecasts(results: Results, figures: Mapping[str, Column] | None = None) -> Grid:
    """The first and last step of every series, for `picker.pick`. `figures` replace the usual."""
    last = results.style.horizon
    # A benchmark that is pooled or refitted for a model's sake would nearly repeat its plain form.
    variants = [name for name, own in results.verdicts.benchmark_fits.items() if name != own.kind]
    table = results.next[results.next["horizon"].isin([1, last])]
    table = table[~table["model"].isin(variants)]
    columns = {"series": SERIES, "model": FORECASTER} | ({"horizon": STEPS} if last > 1 else {})
    columns["target_date"] = ("Target date", results.verdicts.moment)
    columns |= figures or {
        "forecast": ("Forecast", amount),
        "lower": ("Range from", amount),
        "upper": ("Range to", amount),
    }
    return grid(table.sort_values("horizon", kind="stable"), columns, len(table))


def overview(results: Results) -> Grid:
    """A row per series: each model's test error over all steps, and any verdict that it earned."""
    # Model names are lower case, so these capitals cannot clash with one.
    wide, table = results.ratios_by_series, results.scores[results.scores["split"] == "test"]
    wide["Dates"] = table.groupby("series")["dates"].max()
    settled = table[~table["verdict"].isin(["no_evidence", "benchmark"])]
    found: dict[str, list[str]] = {}
    for (series, model, verdict), own in settled.groupby(["series", "model", "verdict"]):
        steps = f" at step{'s' * (len(own) > 1)} {listing(list(map(str, own['horizon'])), 6)}"
        found.setdefault(series, []).append(
            f"{model} {verdict}{steps * (results.style.horizon > 1)}"
        )
    wide["Verdicts"] = pd.Series({series: "; ".join(each) for series, each in found.items()})
    columns: dict[str, Column] = {"series": SERIES, "Dates": ("Test dates", f.whole)}
    columns |= {name: (name, ratio) for name in results.models}
    columns["Verdicts"] = ("Verdicts", str)
    return grid(wide.reset_index(), columns, MOST_SERIES)


def decisions(results: Results) -> Grid:
    """What cleaning did or noticed, in the series and then in the covariate files."""
    sources = [("", results.cleaning), *((c["file"], c) for c in results.cleaning["covariates"])]
    # Series that had the same decision on the same dates share a line.
    alike: dict[tuple[Any, ...], list[str]] = {}
    for file, record in sources:
        for own in record["decisions"]:
            key = (file, own["note"], own["count"], tuple(own["dates"]))
            alike.setdefault(key, []).extend(filter(None, [own["series"]]))
    table = pd.DataFrame(
        {
            "where": " ".join(filter(None, [file, listing(series) if series else None])) or None,
            "note": note,
            "count": count,
            "dates": listing(dates) if dates else None,
        }
        for (file, note, count, dates), series in alike.items()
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
    table = pd.DataFrame(map(dict, results.covariates), columns=["name", "closes_later", *alike])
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
    sample, feature = results.sample, results.models[str(results.worked)].record["features"][0]
    table = sample.assign(scaled=sample["scaled_target"].fillna(sample[f"scaled {feature}"]))
    inputs = table.index[table["role"] == "input"]
    if len(skipped := inputs[WINDOW_ENDS : 1 - WINDOW_ENDS]) > WINDOW_ENDS:
        gap = pd.DataFrame({"role": f"{len(skipped):,} more"}, index=skipped[:1])
        table = pd.concat([table.drop(skipped), gap]).sort_index()
    return grid(
        table,
        {
            "date": ("Date", results.verdicts.moment),
            "role": ("Role", str),
            "close": ("Observed", amount),
            "variance": ("Variance", "{:.3g}".format),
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
            **_errors(results),
        },
    )


def ratios_by_split(results: Results) -> Grid:
    """One-step ratios; the median over series."""
    table, style = results.scores, results.style
    table = table[(table["horizon"] == 1) & (table["model"] != style.reference)]
    wide = table.pivot_table(style.ratio_column, "model", "split", "median", sort=False)
    columns = {split: (name + style.first_step, ratio) for split, name in SPLITS.items()}
    return grid(wide.reset_index(), {"model": FORECASTER} | columns)


def horizons(results: Results) -> Grid:
    table = results.details["horizons"]
    deciding = table["p_value"].mask(table["verdict"] == "worse", table["p_worse"])
    return grid(
        table.assign(p_value=deciding)[table["verdict"] != "benchmark"],
        {"model": MODEL, "verdict": VERDICT, "horizon": STEPS}
        | _errors(results)
        | {"p_value": ("Step's p-value", p_value)},
    )


def ledger(results: Results) -> Grid:
    """Each configuration that counts; an earlier one with what sets it apart from today's."""
    current, known = results.ledger.current, results.ledger.configurations
    assert current is not None
    rows: list[Json] = []
    for key in current.configurations:
        name, own = known[key].name, _flat(known[key].settings)
        if names := [model for model, used in current.models.items() if used == key]:
            rows.append({"name": listing(names), "status": "in this report"})
            continue
        today = _flat(known[current.models[name]].settings) if name in results.models else {}
        differing = [k for k in own if today.get(k) != own[k]] if today else ["kind", "lookbacks"]
        settings = ", ".join(f"{k}: {f.setting(own[k])}" for k in differing if k in own)
        rows.append({"name": name, "status": "tried earlier", "settings": settings or None})
    return grid(
        pd.DataFrame(rows).sort_values(["status", "name"], kind="stable"),
        {"name": ("Name", str), "status": ("Status", str), "settings": ("It had", str)},
    )


def _flat(settings: Json) -> dict[str, Any]:
    inputs = {f"input.{key}": value for key, value in (settings["input"] or {}).items()}
    rest = {key: value for key, value in settings.items() if key not in ("model", "input")}
    return settings["model"] | inputs | rest
