"""The sentences that only the close question has: direction, trading, prices and intervals."""

import math
from collections.abc import Mapping

import pandas as pd

from nextclose.core.words import counted
from nextclose.reporting.text.phrases import listing, p_text
from nextclose.scoring.close.diagnostics import SUSPECT_UNCHANGED
from nextclose.scoring.close.trading import HOLD
from nextclose.scoring.results import Verdicts


def model_notes(name: str, details: Mapping[str, pd.DataFrame], study: Verdicts) -> dict[str, str]:
    """A sentence on each diagnostic that applies to the model `name`."""
    direction, trading = (
        details[table][details[table]["model"] == name] for table in ("direction", "trading")
    )
    several = study.test.series > 1
    lead = "On the median series, " if several else ""
    notes = {}
    if (moved := direction[direction["moves"] > 0]).size:
        test = "" if several else f" (Pesaran-Timmermann test, {p_text(moved['p_value'].iloc[0])})"
        hits, up = moved["hit_rate"].median(), moved["always_up"].median()
        down = f', and "down" {1 - up:.1%}' if up < 0.5 else ""
        notes["direction"] = (
            f"{lead}{name} called the direction of {hits:.1%} of moves{test}; "
            f'saying "up" every time called {up:.1%}{down}.'
        )
        echo = moved["echo"].median()
        share = "under 1%" if echo > 0.99 else f"{1 - echo:.0%}"
        size = f"{share} of the size of" if echo > 0 else "at least as large as"
        notes["echo"] = f"{lead}{name} forecast moves that were {size} the real ones" + (
            ", so it mostly repeats the last value." if echo > 0.75 else "."
        )
    if len(trading):
        notes["trading"] = _trading_note(name, trading, details["trading"])
    return notes


def _trading_note(name: str, own: pd.DataFrame, trading: pd.DataFrame) -> str:
    hold = trading.loc[trading["model"] == HOLD, "total_return"]
    rule = f"Holding only when {name} forecast a rise, at {own['cost_bps'].iloc[0]:g} bp a trade,"
    outcome = f"returned {own['total_return'].median():+.1%}"
    if len(own) > 1:
        ahead = (own["total_return"].to_numpy() > hold.to_numpy()).sum()
        return (
            f"{rule} {outcome} on the median series against {hold.median():+.1%} for buy and hold, "
            f"and came out ahead on {ahead:,} of {len(own):,}."
        )
    limit = own["break_even_bps"].iloc[0]
    ending = ""
    if limit > 0:
        ending = f"; the two tie at a cost of {limit:,.1f} bp"
    trades = counted(own["trades"].iloc[0], "trade")
    return f"{rule} {outcome} in {trades} against {hold.iloc[0]:+.1%} for buy and hold{ending}."


def warnings(details: Mapping[str, pd.DataFrame], study: Verdicts) -> list[str]:
    """Reasons to distrust the scores or the intervals."""
    found = []
    suspects = details["series"][details["series"]["suspect"]]
    if len(details["series"]) == 1:
        suspects = suspects.assign(series="the series")
    stale = suspects["unchanged_share"] > SUSPECT_UNCHANGED
    if len(smooth := suspects[~stale]):
        found.append(
            f"Returns of {listing(list(smooth['series']))} follow the previous one "
            f"(autocorrelation {smooth['autocorrelation'].median():.2f}), as averaged or stale "
            "prices do. A model can gain from that with no skill that could be traded."
        )
    if len(still := suspects[stale]):
        found.append(
            f"The price of {listing(list(still['series']))} is unchanged on "
            f"{still['unchanged_share'].median():.0%} of dates, so it may be stale."
        )
    # Coverage may fall three standard errors short by chance.
    wanted, independent = study.coverage, study.test.dates / study.test.horizon
    least = wanted - 3 * math.sqrt(wanted * (1 - wanted) / independent)
    return found + [
        f"The {100 * wanted:g}% ranges of {name} held only {held:.0%} of test values."
        for name, own in study.models.items()
        if (held := own.figure("coverage")) < least
    ]
