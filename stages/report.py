"""Put the whole study on one page, report.html."""

from pathlib import Path

from stages.runtime import param, raw_param, run

from nextclose.core.files import read_json, write_text
from nextclose.core.tables import read_csv
from nextclose.reporting.page.report import render
from nextclose.reporting.page.results import DETAILS, Input, Model, Results, simplest
from nextclose.reporting.settings import PlotSettings


def main() -> None:
    ledger, verdicts = read_json("ledger.json"), read_json("metrics/verdicts.json")
    trials, scores = read_csv("metrics/trials.csv"), read_csv("metrics/scores.csv")
    chosen = trials[trials["chosen"]].set_index("model")["candidate"]
    used = {name: block["input"] for name, block in raw_param("models").items()}
    inputs = {name: Input(read_json(f"models/inputs/{name}.json")) for name in set(used.values())}
    models = {
        name: Model(
            record=read_json(f"models/trained/{name}/record.json"),
            chosen=chosen[name],
            recipe=read_json(f"data/forecasts/{name}/facts.json")["input"],
            input=inputs[used[name]],
        )
        for name in verdicts["models"]
        if name not in verdicts["benchmarks"]
    }
    tested = scores.loc[scores["split"] == "test", "series"].unique()
    results = Results(
        seed=param("seed", int),
        provenance=read_json("metrics/provenance.json"),
        cleaning=read_json("metrics/cleaning.json"),
        split=read_json("metrics/split.json"),
        covariates=read_json("metrics/covariates.json"),
        verdicts=verdicts,
        ledger=ledger,
        trials=trials,
        scores=scores,
        next=read_csv("metrics/next.csv"),
        details={name: read_csv(f"metrics/details/{name}.csv") for name in DETAILS},
        models=models,
        sample=read_csv(f"data/windows/{simplest(models)}/sample.csv"),
        plots={
            path.stem: path.read_bytes()
            for folder in ("plots/validation", "plots/test")
            for path in Path(folder).glob("*.png")
        },
        drawn=param("plot", PlotSettings).drawn(tested),
    )
    write_text("report.html", render(results))
    print(verdicts["headline"])
    print("Open report.html for the whole study.")


if __name__ == "__main__":
    run(main)
