"""Put the whole study on one page, report.html."""

from pathlib import Path

from stages.runtime import param, raw_param, run

import pandas as pd

from nextclose.core.files import read_json, write_text
from nextclose.core.tables import read_csv, read_predictions
from nextclose.datasets.covariates import load_joined
from nextclose.reporting.outputs import DescribedVerdicts, read_details
from nextclose.reporting.page.report import render
from nextclose.reporting.page.results import Input, Model, Results, simplest
from nextclose.reporting.settings import PlotSettings
from nextclose.scoring.ledger.entries import read_ledger


def main() -> None:
    settings = param("plot", PlotSettings)
    verdicts = DescribedVerdicts.model_validate(read_json("metrics/verdicts.json"))
    trials = read_csv("metrics/trials.csv")
    tested = read_predictions("metrics/test_predictions.csv")
    chosen = trials[trials["chosen"]].set_index("model")["candidate"]
    models = {name: _model(name, chosen[name]) for name in raw_param("models")}
    worked = simplest(models)
    results = Results(
        seed=param("seed", int),
        provenance=read_json("metrics/provenance.json"),
        cleaning=read_json("metrics/cleaning.json"),
        split=read_json("metrics/split.json"),
        covariates=load_joined("metrics/covariates.json"),
        verdicts=verdicts,
        ledger=read_ledger(Path("ledger.json")),
        trials=trials,
        scores=read_csv("metrics/scores.csv"),
        tested=tested,
        next=read_csv("metrics/next.csv"),
        details=read_details(Path("metrics")),
        models=models,
        sample=read_csv(f"data/windows/{worked}/sample.csv") if worked else pd.DataFrame(),
        plots={
            path.stem: path.read_bytes()
            for folder in ("plots/validation", "plots/test")
            for path in Path(folder).glob("*.png")
        },
        drawn=settings.drawn(tested["series"].unique()),
        zoom=settings.zoom,
        track_record=read_csv("metrics/track_record.csv"),
    )
    write_text("report.html", render(results))
    print(verdicts.headline)
    print("Open report.html for the whole study.")


def _model(name: str, chosen: int) -> Model:
    facts = read_json(f"data/forecasts/{name}/facts.json")
    used = raw_param(f"models.{name}").get("input")
    return Model(
        record=read_json(f"models/trained/{name}/record.json"),
        chosen=chosen,
        recipe=facts["input"],
        input=Input(read_json(f"models/inputs/{used}.json")) if used else None,
        weights=facts["mixes"][-1]["weights"] if facts["mixes"] else {},
    )


if __name__ == "__main__":
    run(main)
