"""The track record in sentences."""

import pandas as pd

from nextclose.core.words import counted
from nextclose.reporting.outputs import DescribedVerdicts
from nextclose.reporting.text.phrases import listing, p_text


def track_record_sentences(
    forecasts: pd.DataFrame, standings: pd.DataFrame, study: DescribedVerdicts
) -> list[str]:
    """What metrics/track_record.csv holds, and what its `standings` show."""
    origins = forecasts["origin_date"]
    span = " to ".join(dict.fromkeys(study.moment(end) for end in (origins.min(), origins.max())))
    lines = [
        f"Forecasts from {counted(origins.nunique(), 'origin')} ({span}) were kept before their "
        "outcomes reached the study."
    ]
    if standings.empty:
        return [*lines, "None has an outcome yet."]
    models = standings[standings["verdict"] != "benchmark"]
    for own in models[models["verdict"] != "no_evidence"].itertuples():
        result = "beaten every benchmark" if own.verdict == "better" else "lost to the reference"
        lines.append(f"On these, {own.model} has {result} ({p_text(own.p_value)}).")
    if not (models["verdict"] == "better").any():
        lines.append("So far, they do not show that any model beats the benchmarks.")
    if len(models) and (changed := list(models.loc[models["configurations"] > 1, "model"])):
        lines.append(
            f"The settings of {listing(changed)} changed along the way, and every forecast counts."
        )
    return lines


def latest_outcomes(forecasts: pd.DataFrame, origins: int) -> pd.DataFrame:
    """The one-step forecasts of the last `origins` that have an outcome, newest first."""
    known = forecasts[(forecasts["horizon"] == 1) & forecasts["observed"].notna()]
    recent = known["origin_date"].isin(known["origin_date"].drop_duplicates().nlargest(origins))
    table = known[recent].sort_values("origin_date", ascending=False, kind="stable")
    if "inside" in table:
        table["inside"] = table["inside"].map({True: "yes", False: "no"})
    return table
