"""Stop an input that looks ahead on training rows, and say which settings to change."""

import json
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.words import listed
from nextclose.datasets.columns import MARKET_COLUMNS, in_form, label, relative_change
from nextclose.datasets.look_ahead import bars_hold_the_next_move, foresight
from nextclose.inputs.sources import FeatureSource, uses_later_rows, uses_latest_range

RANGE = {"high", "low"}


class LookAheadError(StudyError):
    """An input holds something that was not known at its origin."""


def refuse_look_ahead(
    key: str,
    series: Mapping[str, pd.DataFrame],
    foreseeing: Iterable[tuple[str, Mapping[str, np.ndarray]]],
    sources: Mapping[str, FeatureSource],
    kind: str,
) -> None:
    """Raise if the input at `key` of params.yaml holds something from after its origin.

    `series` has each series' training rows, and `sources` the source of each feature. `foreseeing`
    gives the name and features of each series for which `shows_foresight` holds.
    """
    longest = max(series.values(), key=len).reset_index(drop=True)
    everything = list(dict.fromkeys(sources.values()))

    def refuse(culprits: list[FeatureSource], evidence: str, other_remedy: str) -> StudyError:
        names = listed([_describe(source) for source in culprits], 8)
        return LookAheadError(
            f"params.yaml: {key} uses {names}, which is look-ahead: {evidence}. "
            f"{_removal(key, culprits, everything)}{other_remedy}."
        )

    functions = [source for source in everything if source.key == "features"]
    if culprits := [source for source in functions if uses_later_rows(source.name, longest)]:
        raise refuse(
            culprits,
            "a feature's earlier values change when later rows are taken away",
            ", or make its function use only a row and those before it",
        )

    if ranged := [source for source in everything if RANGE & set(source.columns)]:
        early = (n for n, rows in series.items() if _bars_are_stamped_early(rows, len(series)))
        if (name := next(early, None)) is not None and (
            culprits := [
                source
                for source in ranged
                if source.key != "features" or uses_latest_range(source.name, series[name])
            ]
        ):
            raise refuse(
                culprits,
                f"on training rows, the high and low of {name} cover the period after each close "
                "and not the one before it",
                ", or use a file whose bars end at their close",
            )

    suspects, culprits, evidence = _suspects(sources), [], ""
    for name, table in foreseeing:
        # The search goes on without each culprit, so that one change of settings removes them all.
        while suspects:
            owners, columns = _regressors(series[name], table, suspects)
            if not (found := foresight(series[name], columns, kind, len(series))):
                break
            culprits += dict.fromkeys(owners[position] for position in found.columns)
            suspects = {f: source for f, source in suspects.items() if source not in culprits}
            evidence = evidence or (
                f"on training rows that it was not fitted on, a regression on the input forecasts "
                f"the next move of {name} with {1 - found.error_ratio:.0%} less error than the "
                "series' own past allows"
            )
    if culprits:
        read = {column for source in culprits for column in source.columns}
        delay = ", or give the true delay in covariates.delays" * bool(read - set(MARKET_COLUMNS))
        quantity = ". If this is no traded price, set data.kind to quantity" * (kind == "price")
        raise refuse(culprits, evidence, delay + quantity)


def shows_foresight(
    rows: pd.DataFrame,
    table: Mapping[str, np.ndarray],
    sources: Mapping[str, FeatureSource],
    kind: str,
    series_count: int,
) -> bool:
    """Whether the features in `table`, made from one series' `rows`, hold its next move."""
    if not (suspects := _suspects(sources)):
        return False
    return foresight(rows, _regressors(rows, table, suspects)[1], kind, series_count) is not None


def _suspects(sources: Mapping[str, FeatureSource]) -> dict[str, FeatureSource]:
    """A feature that uses only past closes cannot leak, however well it forecasts."""
    return {feature: source for feature, source in sources.items() if source.columns}


def _bars_are_stamped_early(rows: pd.DataFrame, series_count: int) -> bool:
    return "high" in rows and "low" in rows and bars_hold_the_next_move(rows, series_count)


def _regressors(
    rows: pd.DataFrame, table: Mapping[str, np.ndarray], sources: Mapping[str, FeatureSource]
) -> tuple[list[FeatureSource], np.ndarray]:
    """The source of each column to search for look-ahead, and those columns as one array.

    Beside the features there is what a model could work out from a window of them: each feature's
    change, and each data column's change and distance from the close. A centred average, for
    example, reveals the next move only in its second difference.
    """
    features = np.column_stack([table[feature] for feature in sources])
    direct = [source for source in sources.values() if source.key != "features"]
    close, *columns = (rows[name].to_numpy(float) for name in ["close", *(s.name for s in direct)])
    raw = np.reshape(columns, (len(direct), len(rows))).T
    parts = [
        features,
        in_form(features, "difference"),
        in_form(raw, "difference"),
        relative_change(raw, close[:, None]),
    ]
    return [*sources.values(), *sources.values(), *direct, *direct], np.hstack(parts)


def _describe(source: FeatureSource) -> str:
    if source.key != "features":
        return repr(label(source.name))
    read = listed([repr(label(column)) for column in source.columns], 4)
    return f"the feature {source.name}" + (f" (made from {read})" if source.columns else "")


def _removal(key: str, culprits: list[FeatureSource], everything: list[FeatureSource]) -> str:
    """The change to the input's lists that leaves the `culprits` out."""
    changes = []
    for setting in dict.fromkeys(source.key for source in culprits):
        names = [label(source.name) for source in culprits if source.key == setting]
        if setting == "features":
            changes.append(f"remove {', '.join(names)} from {key}.features")
        elif all(source in culprits for source in everything if source.key == setting):
            changes.append(f"set {key}.{setting} to []")
        else:
            patterns = ", ".join(json.dumps(f"!{name}", ensure_ascii=False) for name in names)
            changes.append(f"add {patterns} to the end of {key}.{setting}")
    return f"To leave it out, {' and '.join(changes)}"
