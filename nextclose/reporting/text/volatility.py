"""The sentences that only the volatility question has: the measure, and the risk of a loss."""

from collections.abc import Mapping

import pandas as pd

from nextclose.reporting.text.phrases import amount, listing, percent
from nextclose.scoring.results import Verdicts

MEASURES = {
    "given": "the file's own values",
    "realised": "the sum of its squared intraday returns",
    "gap_and_range": "the Garman-Klass estimate from its range, plus the squared opening gap",
    "range": "the Garman-Klass estimate from its range and the previous close",
    "squared_return": "its squared return",
}
# If more rows than this are at the floor, the price is stale or moves in coarse ticks.
OFTEN_STILL = 0.2
# A back-test this far from its level is pointed out.
FAILED = 0.01


def study_notes(details: Mapping[str, pd.DataFrame], study: Verdicts) -> dict[str, str]:
    return {"measure": _measure(details, study)}


def _measure(details: Mapping[str, pd.DataFrame], study: Verdicts) -> str:
    if study.kind == "variance":
        return (
            "The file's values are taken as variances, in its own unit; if they are volatilities, "
            "square them first. It has no returns, so there is no value at risk."
        )
    counts = details["measures"]["measure"].value_counts()
    ways = [
        MEASURES[name] + (f" in {count:,} series" if len(counts) > 1 else "")
        for name, count in counts.items()
    ]
    return f"Each row's variance is measured as {listing(ways)}."


def yearly(volatility: float, study: Verdicts) -> str:
    """A yearly volatility. That of a file of variances is in the root of the file's unit."""
    return percent(volatility) if study.kind == "price" else f"{volatility:.3g}"


def loss(share: float, last_close: float) -> str:
    """A loss in percent and in price."""
    return f"{share:.2%} ({amount(share * last_close, 100 * last_close)})"


def model_notes(name: str, details: Mapping[str, pd.DataFrame], study: Verdicts) -> dict[str, str]:
    own = _at_99(name, details)
    if own.empty:
        return {}
    rejected = (own["kupiec_p"] < study.significance).sum()
    if len(own) > 1:
        test = f"rejects that rate for {rejected:,} of {len(own):,} series"
    else:
        test = "finds that too far from 1%" if rejected else "finds that consistent with 1%"
    return {
        "risk": f"The loss passed the 99% value at risk of {name} on "
        f"{study.models[name].figure('breach_rate'):.2%} of test dates; Kupiec's test {test}."
    }


def warnings(details: Mapping[str, pd.DataFrame], study: Verdicts) -> list[str]:
    """Reasons to distrust the measure or the risk figures."""
    found, measures = [], details["measures"]
    if len(still := measures[measures["floored_share"] > OFTEN_STILL]):
        which = listing(list(still["series"])) if len(measures) > 1 else "The series"
        found.append(
            f"{which} hardly moved on {still['floored_share'].median():.0%} of rows, whose "
            "variance was raised to a floor. If the data is stale, so are the risk figures."
        )
    for name in (name for name in study.models if name not in study.benchmarks):
        own = _at_99(name, details)
        if ((own["kupiec_p"] < FAILED) & (own["breach_rate"] > 0.01)).mean() >= 0.5:
            found.append(
                f"The 99% value at risk of {name} was breached on "
                f"{study.models[name].figure('breach_rate'):.1%} of test dates, so it understates "
                "the risk."
            )
    return found


def _at_99(name: str, details: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    risk = details["risk"]
    return risk[(risk["model"] == name) & (risk["level"] == 0.99)]
