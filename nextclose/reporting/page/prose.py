"""The report's sentences on the test results. Each is computed from the run it describes."""

from pathlib import PurePosixPath

from nextclose.core.words import counted
from nextclose.reporting.page.descriptions import NAMED
from nextclose.reporting.page.formats import day, percent
from nextclose.reporting.page.results import Results
from nextclose.reporting.text.phrases import amount, listing, ratio


def subject(results: Results) -> str:
    """What is forecast. A series without a name goes by that of its file."""
    if results.many:
        return f"{results.verdicts['test']['series']:,} series"
    if name := results.provenance["ticker"] or (results.drawn != "series" and results.drawn):
        return str(name)
    source = results.provenance["source"]
    if not source.startswith("data/input/"):
        return "this series"
    return f"“{PurePosixPath(source).stem.replace('_', ' ')}”"


def worst_miss(results: Results, unit: str) -> str:
    """The leading model's largest error, beside what persistence made of the same date."""
    worst = results.details["worst"]
    row = worst[worst["model"] == results.leader].iloc[0]
    if row["error"] == 0:
        return f"{results.leader} made no error on any test date."
    move = row["observed_close"] - row["persistence"]
    where = f", in {row['series']}" if results.many else ""
    return (
        f"The worst miss of {results.leader} was on {day(row['target_date'])}{where}. From "
        f"{day(row['origin_date'])} it forecast {amount(row['forecast'])}, and "
        f"{amount(row['observed_close'])} was observed: a miss of {amount(abs(row['error']))} "
        f"({unit}). Persistence "
        + (f"missed the same date by {amount(abs(move))}." if move else "was exactly right.")
    )


def series_verdicts(results: Results) -> str:
    """Which of many series earned a one-step verdict of their own."""
    table = results.scores.query("split == 'test' and horizon == 1")
    found = [
        f"some model did {verdict} than {other} on {listing(names, NAMED)}"
        for verdict, other in (("better", "every benchmark"), ("worse", "persistence"))
        if (names := table.loc[table["verdict"] == verdict, "series"].unique().tolist())
    ]
    outcome = ", and ".join(found) or "no series earns a one-step verdict of its own"
    return f"Once the number of series is allowed for, {outcome}."


def interval(results: Results) -> str | None:
    """The bootstrap interval of the leading model, and what it leaves open."""
    own = results.verdicts["models"][results.leader]
    low, high = own["ratio_low"], own["ratio_high"]
    if low is None:
        return None
    side = "lies below 1" if high < 1 else "lies above 1" if low > 1 else "does not rule out a tie"
    return (
        f"For {results.leader} the interval runs from {ratio(low)} to {ratio(high)}, and so {side}."
    )


def explanation(name: str, results: Results) -> str:
    """What a model that explains itself weighed most."""
    inputs, lags = (
        table[table["model"] == name]
        for table in (results.details["importance"], results.details["attention"])
    )
    top, peak = inputs.iloc[0], lags.loc[lags["attention"].idxmax()]
    if len(inputs) == 1:
        text = f"{name} has one input, {top['feature']}, which therefore gets all the weight."
    else:
        text = (
            f"{name} gave most weight to {top['feature']}: {percent(top['importance'])}, where an "
            f"even share would be {percent(1 / len(inputs))}."
        )
    if any(step["kind"] == "pca" for step in results.models[name].recipe["steps"]):
        text += " Names that start with pc_ are principal components, each a blend of inputs."
    if len(lags) == 1:
        return text
    if peak["attention"] < 1.25 / len(lags) and lags["attention"].min() > 0.75 / len(lags):
        return f"{text} Its attention was spread almost evenly over its window."
    where = f"{counted(int(peak['lag']), 'observation')} before" if peak["lag"] else "at"
    return f"{text} Its attention peaked {where} the origin, with {percent(peak['attention'])}."
