"""The report's sentences on the test results. Each is computed from the run it describes."""

import re
from pathlib import PurePosixPath

from nextclose.core.words import counted
from nextclose.reporting.page.descriptions import NAMED
from nextclose.reporting.page.results import Results
from nextclose.reporting.text.phrases import amount, listing, percent, ratio

# A file's type, and that of any archive around it: .csv or .csv.gz.
ENDINGS = re.compile(r"(\.(csv|tsv|txt|xlsx?|parquet|json))?\.\w+$", re.IGNORECASE)
PAIRS = (
    "Two models are compared on each series before the median is taken, so their order can "
    "differ from that of their own median ratios."
)


def subject(results: Results) -> str:
    """What is forecast. A series without a name goes by that of its file."""
    if results.many:
        return f"{results.verdicts.test.series:,} series"
    if name := results.provenance["ticker"] or (results.drawn != "series" and results.drawn):
        return str(name)
    source = results.provenance["source"]
    if not source.startswith("data/input/"):
        return "this series"
    name = PurePosixPath(source).name
    return f"“{ENDINGS.sub('', name).replace('_', ' ')}”"


def extremes(results: Results) -> str:
    """The lowest and highest value of a study's only series, to the same decimals."""
    ends = results.cleaning["lowest"], results.cleaning["highest"]
    small, large = sorted(map(abs, ends))
    return " and ".join(amount(end, min(large, 1000 * small or large)) for end in ends)


def series_verdicts(results: Results) -> str:
    """Which of many series earned a verdict of their own, at any step."""
    table, style = results.scores[results.scores["split"] == "test"], results.style
    outcomes = {
        "better": "did better than every benchmark",
        "suspect": "had a suspect win",
        "worse": f"did worse than {style.reference}",
    }
    found = [
        f"some model {words} on {listing(names, NAMED)}"
        for verdict, words in outcomes.items()
        if (names := table.loc[table["verdict"] == verdict, "series"].unique().tolist())
    ]
    outcome = ", and ".join(found) or "no series earns a verdict of its own"
    tests = "series and steps" if style.horizon > 1 else "series"
    return f"Tested one by one, with a correction for the number of {tests}, {outcome}."


def interval(results: Results) -> str | None:
    """The bootstrap interval of the leading model, and what it leaves open."""
    leader = results.verdicts.leader
    low, high = (
        results.verdicts.models[leader].ratio_low,
        results.verdicts.models[leader].ratio_high,
    )
    if low is None or high is None:
        return None
    side = "lies below 1" if high < 1 else "lies above 1" if low > 1 else "does not rule out a tie"
    return f"For {leader} the interval runs from {ratio(low)} to {ratio(high)}, and so {side}."


def explanation(name: str, results: Results) -> str:
    """What a model that explains itself weighed most."""
    inputs, lags = (
        table[table["model"] == name]
        for table in (results.details["importance"], results.details["attention"])
    )
    top = inputs.iloc[0]
    if len(inputs) == 1:
        text = f"{name} has one input, {top['feature']}, which therefore gets all the weight."
    else:
        text = (
            f"{name} gave most weight to {top['feature']}: {percent(top['importance'])}, where an "
            f"even share would be {percent(1 / len(inputs))}."
        )
    if any(step["kind"] == "pca" for step in results.models[name].recipe["steps"]):
        text += " Names that start with pc_ are principal components, each a blend of inputs."
    if len(lags) < 2:
        return text
    peak = lags.loc[lags["attention"].idxmax()]
    if peak["attention"] < 1.25 / len(lags) and lags["attention"].min() > 0.75 / len(lags):
        return f"{text} Its attention was spread almost evenly over its window."
    where = f"{counted(int(peak['lag']), 'observation')} before" if peak["lag"] else "at"
    return f"{text} Its attention peaked {where} the origin, with {percent(peak['attention'])}."
