"""The tables and sentences of volatility.html."""

from functools import partial

import pandas as pd

from nextclose.reporting.page import formats as f
from nextclose.reporting.page.grids import FORECASTER, Column, Grid, grid, next_forecasts
from nextclose.reporting.page.results import Results
from nextclose.reporting.text.phrases import amount, p_value, percent
from nextclose.reporting.text.volatility import loss, yearly


def outlook(last: pd.Series, results: Results) -> str:
    """The leading model's next step for one series. `last` is a row of metrics/next.csv."""
    study, table = results.verdicts, results.next
    # A model that was not shown to be better deserves no more trust than the benchmark.
    name = study.leader if study.models[study.leader].verdict == "better" else study.reference
    own = table[(table["series"] == last.name) & (table["model"] == name)].iloc[0]
    subject = f" for {last.name}" if results.many else ""
    opening = (
        f"From {study.moment(own['origin_date'])}, {name} forecasts a yearly volatility of "
        f"{yearly(own['volatility'], study)}{subject} in the next step"
    )
    if study.kind != "price":
        return f"{opening}, in the square root of the file's unit."
    close = own["last_close"]
    return (
        f"{opening}. There is a 1 in 100 chance of losing more than {loss(own['var'], close)} of "
        f"the last close of {amount(close)} ({results.style.unit}), and such a loss would average "
        f"{loss(own['es'], close)}."
    )


def drawn_outlook(results: Results) -> str:
    lasts = results.next.drop_duplicates("series").set_index("series")
    return outlook(lasts.loc[results.drawn], results)


def next_risks(results: Results) -> Grid:
    share = "{:.2%}".format
    columns: dict[str, Column] = {
        "volatility": ("Yearly volatility", partial(yearly, study=results.verdicts)),
        "var_95": ("95% VaR", share),
        "es_95": ("95% ES", share),
        "var": ("99% VaR", share),
        "es": ("99% ES", share),
        "var_price": ("99% VaR in price", lambda value: amount(value, 100 * value)),
    }
    return next_forecasts(results, columns)


def substitutes(results: Results) -> str:
    """How often the measure could not be taken as it is defined."""
    measures, sentences = results.details["measures"], []
    if share := measures["substituted_share"].mean():
        sentences.append(
            f"On {percent(share)} of rows it could not be taken, as when there is no range or the "
            "open only copies a close. The next best estimate stands in there, rescaled by how "
            "the two compare on training rows."
        )
    if share := measures["floored_share"].mean():
        sentences.append(
            f"On {percent(share)} of rows it was raised to a floor of 1% of its training median."
        )
    sentences.append(
        "A yearly volatility is the root of the variance times the series' rows in a year, here "
        f"{'typically ' * results.many}{f.whole(measures['rows_a_year'].median())}."
    )
    return " ".join(sentences)


def back_tests(results: Results, level: float) -> Grid:
    """Over several series: the rate on all their dates, and how many series each test rejects."""
    table, study = results.details["risk"], results.verdicts
    table = table[table["level"] == level]
    tests = {"kupiec_p": "Kupiec", "christoffersen_p": "Christoffersen"}
    columns: dict[str, Column] = {"model": FORECASTER, "breach_rate": ("Breached", "{:.2%}".format)}
    if results.many:
        rejects = table.assign(**{key: table[key] < study.significance for key in tests})
        sums = rejects.groupby("model", sort=False).sum(numeric_only=True)
        table = sums.assign(
            breach_rate=sums["breaches"] / sums["dates"],
            joint_score=sums["joint_score"] / study.test.series,
        ).reset_index()
        of_all = f"{{:,}} of {study.test.series:,}".format
        columns |= {key: (f"{name} rejects", of_all) for key, name in tests.items()}
    else:
        columns |= {key: (f"{name} p-value", p_value) for key, name in tests.items()}
    return grid(table, columns | {"joint_score": ("Joint score", "{:.3f}".format)})
