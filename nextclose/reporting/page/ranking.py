"""The tables of ranking.html."""

import pandas as pd

from nextclose.reporting.page import formats as f
from nextclose.reporting.page.grids import (
    FORECASTER,
    MOST_SERIES,
    SERIES,
    VERDICT,
    Column,
    Grid,
    grid,
    standings,
)
from nextclose.reporting.page.results import Results
from nextclose.reporting.text.phrases import change, p_value, percent, ratio

# How many series at each end of the latest ranking the first screen names.
ENDS = 5
TWO_DECIMALS = "{:z.2f}".format


def latest(results: Results) -> pd.DataFrame:
    """The latest ranking over the whole horizon, by the model that validation picked."""
    table = results.next[results.next["horizon"] == results.style.horizon]
    return table[table["model"] == results.verdicts.picked].sort_values(["rank", "series"])


def ends(results: Results) -> tuple[list[str], list[str]]:
    """The series at the top and at the bottom, each from the extreme inwards."""
    names = list(latest(results)["series"])
    return names[:ENDS], names[::-1][:ENDS]


def whole_ranking(results: Results) -> Grid:
    """A row per series, with the rank that each forecaster gives it."""
    table = results.next[results.next["horizon"] == results.style.horizon]
    ranks = table.pivot(index="series", columns="model", values="rank")
    names = [*results.style.models, *results.style.benchmarks[1:]]
    columns: dict[str, Column] = {"series": SERIES} | {name: (name, f.whole) for name in names}
    return grid(ranks.loc[latest(results)["series"]].reset_index(), columns, MOST_SERIES)


def _ranked(results: Results) -> pd.DataFrame:
    table = standings(results)
    return table[table["model"] != results.style.reference]


def scores(results: Results) -> Grid:
    return grid(
        _ranked(results),
        {
            "model": FORECASTER,
            "verdict": VERDICT,
            "rank_ic": ("Rank IC", ratio),
            "rank_ic_after_wait": ("After the wait", ratio),
            "ic_p_value": ("p (skill)", p_value),
            "p_value": ("p (lead)", p_value),
        },
    )


def intervals(results: Results) -> Grid:
    return grid(
        _ranked(results),
        {
            "model": FORECASTER,
            "ic_low": ("Rank IC from", ratio),
            "ic_high": ("Rank IC to", ratio),
            "ic_ir": ("Information ratio", "{:z.3f}".format),
        },
    )


def quantiles(results: Results) -> Grid:
    table = results.details["quantiles"]
    own = table[table["model"] == results.verdicts.picked]
    return grid(
        own[own["horizon"] == own["horizon"].max()],
        {
            "quantile": ("Quantile", f.whole),
            "mean_return": ("Mean return", _points),
            "excess_return": ("Above average", _points),
            "turnover": ("Members replaced", percent),
        },
    )


def trading(results: Results, portfolio: str, price: str) -> Grid:
    table = results.details["trading"]
    table = table.assign(break_even_bps=table["break_even_bps"].where(lambda cost: cost > 0))
    return grid(
        table[(table["portfolio"] == portfolio) & (table["traded_at"] == price)],
        {
            "model": ("Ranked by", str),
            "total_return": ("Return", change),
            "sharpe_before_costs": ("Gross Sharpe", TWO_DECIMALS),
            "sharpe": ("Net Sharpe", TWO_DECIMALS),
            "deflated_sharpe": ("Deflated", TWO_DECIMALS),
            "max_drawdown": ("Largest fall", percent),
            "turnover": ("Turnover", "{:,.1f}".format),
            "break_even_bps": ("Break-even", "{:,.1f} bp".format),
        },
    )


def _points(share: float) -> str:
    return f"{1e4 * share:z,.1f} bp"
