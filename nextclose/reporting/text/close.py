"""The sentences that only the close question has: direction, trading, prices and intervals."""

import math
from collections.abc import Mapping

import pandas as pd

from nextclose.reporting.text.phrases import change, listing
from nextclose.scoring.close.diagnostics import SUSPECT_UNCHANGED
from nextclose.scoring.close.trading import BEST_CASE, HOLD
from nextclose.scoring.results import Verdicts


def study_notes(details: Mapping[str, pd.DataFrame], study: Verdicts) -> dict[str, str]:
    """A study of prices that finds nothing says what can be forecast instead."""
    won = any(own.verdict in ("better", "suspect") for own in study.models.values())
    if won or study.kind != "price" or study.too_short:
        return {}
    return {
        "instead": "The size of the next move can usually be forecast, even where its direction "
        "cannot: try nextclose init with --preset volatility."
    }


def model_notes(name: str, details: Mapping[str, pd.DataFrame], study: Verdicts) -> dict[str, str]:
    """A sentence on each diagnostic that applies to the model `name`."""
    direction, trading = (
        details[table][details[table]["model"] == name] for table in ("direction", "trading")
    )
    several = study.test.series > 1
    lead = "On the median series, " if several else ""
    notes = {}
    if (moved := direction[direction["moves"] > 0]).size:
        hits, up = moved["hit_rate"].median(), moved["always_up"].median()
        down = f', and "down" {1 - up:.1%}' if up < 0.5 else ""
        notes["direction"] = (
            f"{lead}{name} called the direction of {hits:.1%} of moves; "
            f'saying "up" every time called {up:.1%}{down}.'
        )
        if not several and moved["p_value"].iloc[0] < study.significance:
            notes["direction"] += (
                " Its calls and the moves were related (Pesaran-Timmermann test, with no "
                "correction for the models tried)."
            )
        echo = moved["echo"].median()
        share = "under 1%" if echo > 0.99 else f"{1 - echo:.0%}"
        size = f"{share} of the size of" if echo > 0 else "at least as large as"
        notes["echo"] = f"{lead}{name} forecast moves that were {size} the real ones" + (
            ", so it mostly repeats the last value." if echo > 0.75 else "."
        )
    if len(trading):
        notes["trading"] = _trading_note(name, details["equal_stakes"], several)
    return notes


def _trading_note(name: str, stakes: pd.DataFrame, several: bool) -> str:
    """`stakes` is metrics/details/equal_stakes.csv, which the report's table also shows."""
    returns = stakes.pivot(index="traded_at", columns="model", values="total_return")
    if len(returns) < 2:
        return f"The test is too short to trade on the forecasts of {name}."
    best, real = returns.loc[BEST_CASE], returns.drop(BEST_CASE).iloc[0]
    lead, kept = best[name] - best[HOLD], real[name] - real[HOLD]
    if lead <= 0:
        outcome = "So it had no lead on the dates that it forecast."
    else:
        share = "None" if kept <= 0 else "All" if kept >= lead else f"About {kept / lead:.0%}"
        outcome = f"{share} of its lead over buy and hold survives the wait."
    return (
        f"{'With equal stakes in each series, holding' if several else 'Holding'} only when "
        f"{name} forecast a rise, at {stakes['cost_bps'].iloc[0]:g} bp a trade, returned "
        f"{change(real[name])} at the {real.name}, the first price that could be had, against "
        f"{change(real[HOLD])} for buy and hold. Filled at the origin's close (the best case), it "
        f"returned {change(best[name])} against {change(best[HOLD])}. {outcome}"
    )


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
