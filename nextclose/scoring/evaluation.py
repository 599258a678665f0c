"""From rows and forecasts to every score, verdict and sentence of a study, in one pure function."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nextclose.core.errors import StudyError
from nextclose.core.params import is_reserved
from nextclose.reporting.text import wording
from nextclose.scoring import diagnostics, scores, verdicts
from nextclose.scoring.intervals import intervals_of
from nextclose.scoring.settings import EvaluateSettings, Kind
from nextclose.scoring.tracks import Track, benchmark_names, line_up
from nextclose.scoring.trading import trade
from nextclose.scoring.verdicts import Contest, Judgement, Rules


@dataclass(frozen=True)
class Evaluation:
    """The contents of the files under metrics/, by the same names. See docs/statistics.md."""

    verdicts: dict[str, Any]
    scores: pd.DataFrame
    predictions: pd.DataFrame
    test_predictions: pd.DataFrame
    next: pd.DataFrame
    details: dict[str, pd.DataFrame]

    def leaderboard(self) -> dict[str, dict[str, Any]]:
        """The few figures of each forecaster that fit on a line, to so many significant digits."""
        digits = {"mae": 6, "rmse": 6, "rmse_ratio": 6, "p_value": 3, "coverage": 4}
        return {
            name: {
                key: float(f"{own[key]:.{n}g}") for key, n in digits.items() if own[key] is not None
            }
            | {"verdict": own["verdict"]}
            for name, own in self.verdicts["models"].items()
        }


def evaluate(
    rows: Mapping[str, pd.DataFrame],
    forecasts: Mapping[str, pd.DataFrame],
    settings: EvaluateSettings,
    *,
    horizon: int = 1,
    kind: Kind = "price",
    configurations: int = 0,
    outside_range: Mapping[str, Mapping[str, float]] | None = None,
    missing_inputs: Mapping[str, Mapping[str, float]] | None = None,
    twins: Collection[tuple[str, str]] = (),
    explanations: Mapping[str, Mapping[str, Any]] | None = None,
) -> Evaluation:
    """Score each model's forecasts beside the benchmarks, on the dates that all of them cover.

    `rows` holds the tables `train`, `validation` and `test`: series, date, close and perhaps open,
    in date order. `forecasts` holds a table per model: series, origin_date, horizon, forecast and
    perhaps seed_1, seed_2 and so on. Forecasts of test dates are enough. `configurations` is how
    many have been tried on these test dates; the models given here count in any case. `twins`
    are pairs of models that differ only in their input.
    """
    _check_names(list(forecasts))
    benchmarks = benchmark_names(settings)
    names = [*benchmarks, *forecasts]
    rules = Rules(len(benchmarks), max(configurations, len(forecasts)), settings.significance)
    # Sums split among threads would round differently on each machine.
    with threadpool_limits(1):
        tracks = list(line_up(rows, forecasts, settings, horizon, kind))
        tested = [track for track in tracks if len(track.origins)]
        if not tested:
            raise StudyError(
                f"No test date has a one-step forecast from {' and '.join(forecasts)}. "
                "Give forecasts of the test dates, or move split.validation_end earlier."
            )
        intervals = {t.series: intervals_of(t, settings.coverage, kind) for t in tracks}
        table = scores.score_table(tracks, intervals, names, rules, settings.coverage)
        on_test = table[(table["split"] == "test") & table["series"].isin(t.series for t in tested)]
        whole = verdicts.contest(tested)
        judged = verdicts.judge([whole], rules)
        study = _study(tested, benchmarks, settings, rules)
        study["models"] = _figures(tested, names, on_test, whole, judged, rules)

        explanations = explanations or {}
        importance = {model: found["importance"] for model, found in explanations.items()}
        trading, equity = trade(
            tested if kind == "price" else [], list(forecasts), settings.cost_bps
        )
        details = {
            "worst": scores.worst_table(tested, names, kind),
            "pairs": _pairs(tested, names, whole, rules, study),
            "horizons": _horizons(tested, names, on_test, rules),
            "direction": diagnostics.direction_table(tested, names),
            "periods": diagnostics.period_table(tested, names, kind),
            "cumulative_gain": diagnostics.cumulative_gain(tested, names),
            "series": diagnostics.series_table(tracks, intervals, kind),
            "trading": trading,
            "equity": equity,
            "seeds": scores.seed_table(tested),
            "outside_range": diagnostics.feature_table(outside_range or {}, "share"),
            "missing_inputs": diagnostics.feature_table(missing_inputs or {}, "share"),
            "importance": diagnostics.feature_table(importance, "importance"),
            "attention": diagnostics.attention_table(explanations),
        }
    return Evaluation(
        verdicts=_in_words(study, details, twins),
        scores=table,
        predictions=scores.prediction_table(tracks, names),
        test_predictions=scores.tested_table(tested, intervals, names),
        next=scores.next_table(tracks, intervals, names, judged.verdict[0]),
        details=details,
    )


def _check_names(models: Sequence[str]) -> None:
    if not models:
        raise StudyError("There are no forecasts to score. Give those of at least one model.")
    for name in models:
        if is_reserved(name):
            raise StudyError(f"{name} clashes with a benchmark or an output column. Rename it.")


def _study(
    tracks: Sequence[Track], benchmarks: list[str], settings: EvaluateSettings, rules: Rules
) -> dict[str, Any]:
    targets = np.unique(np.concatenate([track.dates[track.origins + 1] for track in tracks]))
    first, last = np.datetime_as_string(targets[[0, -1]], unit="D").tolist()
    return {
        "test": {
            "first": first,
            "last": last,
            "dates": len(targets),
            "series": len(tracks),
            "horizon": tracks[0].tested.shape[1],
        },
        "significance": settings.significance,
        "coverage": settings.coverage,
        "configurations": rules.configurations,
        "detectable_gain": verdicts.smallest_gain(tracks, rules),
        "benchmarks": benchmarks,
    }


def _pooled(on_test: pd.DataFrame, figure: str, by: list[str]) -> pd.Series:
    """The mean of a `figure` over all the forecasts in each group of score rows."""
    sums = on_test.assign(total=on_test[figure] * on_test["dates"]).groupby(by)[["total", "dates"]]
    return sums.sum().pipe(lambda group: group["total"] / group["dates"])


def _figures(
    tracks: Sequence[Track],
    names: Sequence[str],
    on_test: pd.DataFrame,
    whole: Contest,
    judged: Judgement,
    rules: Rules,
) -> dict[str, dict[str, Any]]:
    """Each forecaster's figures over all steps. Errors of different series are never averaged."""
    each = [scores.accuracy(track, track.errors[:, track.tested]) for track in tracks]
    alone = len(tracks) == 1
    bounds = verdicts.ratio_interval(tracks, rules.significance)
    coverage = _pooled(on_test, "coverage", ["model"])
    winkler = _pooled(on_test, "interval_score", ["series", "model"]).unstack()[list(names)]
    own_winkler = winkler.loc[[track.series for track in tracks]].to_numpy()
    winkler_ratios = [t.ratio(own, own[0]) for t, own in zip(tracks, own_winkler, strict=True)]
    against = judged.p_against[0].tolist()
    return {
        name: {
            "verdict": str(judged.verdict[0, i]),
            "mae": float(each[0]["mae"][i]) if alone else None,
            "rmse": float(each[0]["rmse"][i]) if alone else None,
            "rmse_ratio": float(whole.ratios[i]),
            "ratio_low": None if bounds is None else float(bounds[0, i]),
            "ratio_high": None if bounds is None else float(bounds[1, i]),
            "p_value": float(judged.p_value[0, i]),
            "p_worse": float(judged.p_worse[0, i]),
            "p_against": dict(zip(names[: rules.benchmarks], against[i], strict=True)),
            "coverage": float(coverage[name]),
            "interval_score_ratio": float(np.median([ratios[i] for ratios in winkler_ratios])),
            "series_ahead": sum(int(figures["rmse_ratio"][i] < 1) for figures in each),
        }
        for i, name in enumerate(names)
    }


def _pairs(
    tracks: Sequence[Track], names: Sequence[str], whole: Contest, rules: Rules, study: dict
) -> pd.DataFrame:
    found = [
        (names[a], names[b], *rest) for a, b, *rest in verdicts.compare_pairs(tracks, whole, rules)
    ]
    table = pd.DataFrame(found, columns=["model", "other", "rmse_ratio", "p_value", "verdict"])
    return table.assign(
        sentence=[wording.pair_sentence(pair, study) for pair in table.to_dict("records")]
    )


def _horizons(
    tracks: Sequence[Track], names: Sequence[str], on_test: pd.DataFrame, rules: Rules
) -> pd.DataFrame:
    steps = sorted(set(on_test["horizon"]))
    contests = [verdicts.contest(tracks, step) for step in steps]
    judged = verdicts.judge(contests, rules)
    coverage = _pooled(on_test, "coverage", ["model", "horizon"])
    records = [
        {
            "model": name,
            "horizon": step,
            "rmse_ratio": contests[place].ratios[i],
            "p_value": judged.p_value[place, i],
            "verdict": str(judged.verdict[place, i]),
            "coverage": coverage[name, step],
        }
        for i, name in enumerate(names)
        for place, step in enumerate(steps)
    ]
    return pd.DataFrame(records)


def _in_words(
    study: dict[str, Any], details: Mapping[str, pd.DataFrame], twins: Collection[tuple[str, str]]
) -> dict[str, Any]:
    """`study` with its sentences added."""
    models = {
        name: {
            "sentence": wording.verdict_sentence(name, own, study),
            **own,
            "notes": {}
            if name in study["benchmarks"]
            else wording.model_notes(name, details, study),
        }
        for name, own in study["models"].items()
    }
    return {
        "headline": wording.headline(study),
        "notes": wording.study_notes(study),
        "inputs_compared": [
            pair.sentence
            for pair in details["pairs"].itertuples()
            if (pair.other, pair.model) in twins
        ],
        "warnings": wording.warnings(details, study),
        **study,
        "models": models,
    }
