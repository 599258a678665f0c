"""What the volatility question adds to the results: the measure, yearly figures and risk."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nextclose.core.parallel.tasks import Result
from nextclose.core.periods import TEST
from nextclose.datasets.history import History, next_values
from nextclose.datasets.spacing import Spacing
from nextclose.questions.measures import fit_measure
from nextclose.scoring.lineup import Scoring
from nextclose.scoring.results import Evaluation
from nextclose.scoring.volatility.risk import LEVELS, back_test, value_at_risk

# In a year, by how many days a week a market opens.
TRADING_DAYS = {5: 252.0, 7: 365.25}
# The columns of next.csv, in the order in which `value_at_risk` gives their figures.
LOSSES = ["var_95", "var", "es_95", "es"]
NEXT_KEYS = ["series", "model", "horizon"]
RISK_COLUMNS = [
    "series", "model", "level", "dates", "breaches", "breach_rate", "kupiec_p", "christoffersen_p",
    "joint_score",
]  # fmt: skip


def add_volatility_details(result: Evaluation, scoring: Scoring) -> None:
    parts = [part.arrays for part in scoring.in_parts(_tables, "value at risk")]
    keys = dict.fromkeys(key for part in parts for key in part)
    tables = {
        key: pd.concat([part[key] for part in parts if key in part], ignore_index=True)
        for key in keys
    }
    measures = tables["measures"]
    rows_a_year = result.next["series"].map(measures.set_index("series")["rows_a_year"])
    added = pd.DataFrame(np.nan, range(len(result.next)), LOSSES)
    next_losses = tables.pop("next", None)
    result.details |= {"risk": pd.DataFrame(columns=RISK_COLUMNS)} | tables
    if next_losses is not None:
        added = result.next[NEXT_KEYS].merge(next_losses, "left", NEXT_KEYS)
        at_99 = result.details["risk"].query("level == 0.99").groupby("model")
        for name, totals in at_99[["breaches", "dates"]].sum().iterrows():
            result.verdicts.models[str(name)].add(breach_rate=totals["breaches"] / totals["dates"])

    columns = {"volatility": np.sqrt(result.next["forecast"] * rows_a_year)}
    for key in ("var", "es", "var_95", "es_95"):
        columns[key] = added[key].to_numpy()
        columns[f"{key}_price"] = columns[key] * result.next["last_close"]
    for key, values in columns.items():
        result.next.insert(result.next.columns.get_loc("verdict"), key, values)


def _tables(scoring: Scoring) -> Result:
    kind = scoring.question.kind
    tables = {"measures": pd.DataFrame(_describe_measure(own, kind) for own in scoring.histories)}
    # A file of variances has no returns, and so no distribution of losses.
    if kind == "price":
        tables |= {"next": _next_losses(scoring)} | _back_tests(scoring)
    return Result(tables, {})


def _describe_measure(history: History, kind: str) -> dict[str, object]:
    """How a series' variance was measured. The rules are fitted again, on the same rows."""
    measure = fit_measure(history, kind)
    return {
        "series": history.name,
        "measure": measure.name,
        "substituted_share": measure.estimates(history, kind)[measure.name][1:].isna().mean(),
        "floor": measure.floor,
        "floored_share": np.mean(measure.values(history, kind) == measure.floor),
        "rows_a_year": _rows_a_year(history, kind),
    }


def _rows_a_year(history: History, kind: str) -> float:
    """A return spans any days that the file skips, but a day's variance is of that day alone."""
    years = (history.dates[-1] - history.dates[0]) / np.timedelta64(1, "D") / 365.25
    rows, spacing = float((len(history) - 1) / years), Spacing.of(history.dates)
    usual = TRADING_DAYS.get(spacing.weekdays.count("1"), 0) if spacing.days == 1 else 0
    return usual if kind == "variance" and rows < 0.95 * usual else rows


def _returns(history: History, horizon: int) -> np.ndarray:
    """The simple return from each row to each step: (R, H)."""
    return next_values(history.close, horizon) / history.close[:, None] - 1


def _standardised(
    scoring: Scoring, history: History, first: int, cases: slice
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each forecaster's name, standard deviations (R, H), and returns divided by them (R, H).

    The rows are those of `history` from `first` on.
    """
    steps, table = scoring.question.horizon, scoring.lineup.values.iloc[cases]
    returns = _returns(history, steps)[first:]
    deviations = {
        str(name): np.sqrt(own.to_numpy().reshape(-1, steps) * np.arange(1, steps + 1))
        for name, own in table.items()
    }
    for name, own in deviations.items():
        divisors = own.copy()
        if name in scoring.models:
            # A model was fitted to these returns, which would make their tails look too thin.
            divisors[: history.training.stop - 1 - first] = np.nan
        divisors = np.where(np.isnan(divisors), deviations[scoring.question.reference], divisors)
        yield name, own, returns / divisors


def _next_losses(scoring: Scoring) -> pd.DataFrame:
    """The losses over each number of steps from the last known date."""
    found = {}
    for history, first, cases in scoring.by_series():
        for name, deviations, standardised in _standardised(scoring, history, first, cases):
            for step, own in enumerate(zip(deviations.T, standardised.T, strict=True), start=1):
                found[history.name, name, step] = value_at_risk(
                    *own, len(deviations) - 1, step
                ).ravel()
    return pd.DataFrame(
        found.values(), pd.MultiIndex.from_tuples(found, names=NEXT_KEYS), LOSSES
    ).reset_index()


def _back_tests(scoring: Scoring) -> dict[str, pd.DataFrame]:
    """The one-step tests at each level, and each test return beside its 99% value at risk."""
    steps, tests, paths = scoring.question.horizon, [], []
    for history, first, cases in scoring.by_series():
        one_step = scoring.lineup.cases.iloc[cases].iloc[::steps]
        tested = one_step[one_step["split"] == TEST]
        if tested.empty:
            continue
        origins = tested["row"].to_numpy()
        returns, lines = _returns(history, 1)[origins, 0], {}
        for name, deviations, standardised in _standardised(scoring, history, first, cases):
            losses = value_at_risk(deviations[:, 0], standardised[:, 0], origins[0] - first, 1)
            var, es = losses[origins - origins[0]].transpose(1, 2, 0)
            for level, own_var, own_es in zip(LEVELS, var, es, strict=True):
                labels = {"series": history.name, "model": name, "level": level}
                tests.append(labels | back_test(returns, own_var, own_es, level))
            lines[name] = var[-1]
        dates = tested[["series", "origin_date", "target_date"]].astype({"series": str})
        paths.append(dates.join(pd.DataFrame({"observed_return": returns} | lines, dates.index)))
    if not paths:  # All of these series ended before the test.
        return {}
    return {"risk": pd.DataFrame(tests), "value_at_risk": pd.concat(paths, ignore_index=True)}
