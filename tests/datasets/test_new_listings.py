"""A ticker that first appears in the latest export has only a row or two."""

import numpy as np
import pandas as pd
import pytest

from nextclose.datasets.cleaning.prices import read_prices
from nextclose.datasets.settings import PieceFile
from nextclose.scoring.ledger.entries import Configuration, merge, record

DAYS = pd.bdate_range("2024-01-01", periods=200, unit="us")


def walk(name, seed):
    moves = np.random.default_rng(seed).normal(0, 0.01, len(DAYS))
    return pd.DataFrame({"ticker": name, "date": DAYS, "close": 100 * np.exp(moves.cumsum())})


def scored(past, prices, key):
    test = prices["date"] >= DAYS[150]
    models = {"ridge": (key, Configuration(name="ridge", settings={}))}
    return record(merge(past), models, prices[~test], prices[test])


@pytest.mark.parametrize("rows", [1, 3])
def test_a_new_listing_enters_the_ledger_and_is_not_taken_for_other_series(save, rows):
    old = pd.concat([walk("AAA", 0), walk("BBB", 1)])
    latest = pd.concat([old[old["date"] >= DAYS[190]], walk("NEW", 2).tail(rows)])
    history = save(old[old["date"] < DAYS[195]].to_csv(index=False))
    piece = PieceFile(save(latest.to_csv(index=False), "latest.csv"), {})
    prices = read_prices(history, pieces=[piece]).prices

    first = scored([], prices, "first")
    assert scored([first], prices, "second").current.configurations == ["first", "second"]
    unrelated = walk("CCC", 3).rename(columns={"ticker": "series"})
    assert scored([first], unrelated, "second").current.configurations == ["second"]
