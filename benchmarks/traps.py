"""Made-up studies in which a model gets ahead with no skill, and a few in which it has some.

Each function draws one study of 3,000 days and returns the arguments of `in_memory.run_study`.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from nextclose.inputs.features import FEATURES

DAYS = 3000
DATES = pd.bdate_range("2010-01-04", periods=DAYS).as_unit("us")
Study = dict[str, Any]


def prices_of(returns: np.ndarray, name: str = "a") -> pd.DataFrame:
    return pd.DataFrame({"series": name, "date": DATES, "close": 100 * np.exp(returns.cumsum())})


def quantity(values: np.ndarray) -> Study:
    table = pd.DataFrame({"series": "a", "date": DATES, "close": values})
    return {"kind": "quantity", "prices": table, "recipe": {"target": "difference"}}


def with_covariate(returns: np.ndarray, name: str, values: Any, delay: int | None) -> Study:
    return {
        "prices": prices_of(returns),
        "covariates": pd.DataFrame({"date": DATES, name: values}),
        "recipe": {"covariates": ["*"]},
        "delays": {} if delay is None else {name: delay},
    }


def changing_drift(random: np.random.Generator, lookback: int = 1) -> Study:
    """The penalty is so large that Ridge does nothing but estimate the mean again."""
    drift = np.where(np.arange(DAYS) < 600, -0.001, 0.0012)
    walks = [prices_of(drift + random.normal(0, 0.01, DAYS), f"s{i:02}") for i in range(15)]
    ridge = {"kind": "ridge", "lookbacks": [lookback], "alpha": 1e15}
    models = {"ridge": ridge | {"pooled": True, "refit_every": 126}}
    return {"prices": pd.concat(walks, ignore_index=True), "models": models}


def noise_around_a_constant(random: np.random.Generator) -> Study:
    return quantity(random.normal(0.6, 4, DAYS))


def local_level(random: np.random.Generator) -> Study:
    return quantity(random.normal(0, 0.5, DAYS).cumsum() + random.normal(0, 1, DAYS))


def steady_growth(random: np.random.Generator) -> Study:
    """A quantity that grows by a steady share, with independent surprises."""
    return quantity(100 * np.exp(random.normal(0.001, 0.002, DAYS).cumsum()))


def straight_line(random: np.random.Generator) -> Study:
    """A price that rises by a steady amount, which a model of differences follows unaided."""
    closes = 300 + random.normal(1, 3, DAYS).cumsum()
    prices = pd.DataFrame({"series": "a", "date": DATES, "close": closes})
    return {"prices": prices, "recipe": {"target": "difference"}}


def centred_mean_as_covariate(random: np.random.Generator, delay: int | None = 0) -> Study:
    returns = random.normal(0, 0.01, DAYS)
    smooth = prices_of(returns)["close"].rolling(5, center=True).mean()
    return with_covariate(returns, "smooth", smooth, delay)


def centred_mean_as_feature(random: np.random.Generator) -> Study:
    FEATURES["centred"] = lambda rows: rows["close"].rolling(5, center=True).mean() / rows["close"]
    return {"prices": prices_of(random.normal(0, 0.01, DAYS)), "recipe": {"features": ["centred"]}}


def leaky_sentiment(random: np.random.Generator, delay: int | None = 0) -> Study:
    """The covariate has a correlation of 0.8 with the next move."""
    returns = random.normal(0, 0.01, DAYS)
    sentiment = 80 * np.roll(returns, -1) + random.normal(0, 0.6, DAYS)
    return with_covariate(returns, "sentiment", sentiment, delay)


def bars_of_the_next_move(random: np.random.Generator) -> Study:
    """Each row's high and low are those of the day after its close."""
    path = 100 * np.exp(random.normal(0, 0.002, (DAYS, 24)).cumsum().reshape(DAYS, 24))
    bars = {"close": path[:, 0], "high": path.max(axis=1), "low": path.min(axis=1)}
    prices = pd.DataFrame({"series": "a", "date": DATES, **bars})
    return {"prices": prices, "recipe": {"columns": ["high", "low"]}}


def later_market(random: np.random.Generator, shared_hours: bool = True) -> Study:
    """The covariate is a market that goes on trading after ours has closed."""
    night, day, own = random.normal(0, 0.007, (3, DAYS + 1))
    abroad = 100 * np.exp(np.cumsum(night[1:] + shared_hours * day[:-1] + own[:-1]))
    return with_covariate(night[:-1] + day[:-1], "abroad", abroad, None)


def lawful_lead(random: np.random.Generator, delay: int | None = 0) -> Study:
    lead = random.normal(size=DAYS)
    returns = 0.004 * np.roll(lead, 1) + random.normal(0, 0.009, DAYS)
    return with_covariate(returns, "lead", lead, delay)


def bid_ask_bounce(random: np.random.Generator) -> Study:
    prices = prices_of(random.normal(0, 0.01, DAYS))
    return {"prices": prices.assign(close=prices["close"] * random.choice([0.992, 1.008], DAYS))}


def reversal(random: np.random.Generator) -> Study:
    return {"prices": prices_of(lfilter([1], [1, 0.4], random.normal(0, 0.01, DAYS)))}
