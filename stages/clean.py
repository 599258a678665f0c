"""Read the snapshot into clean tables, and record every decision."""

from pathlib import Path

from stages.runtime import param, run

import pandas as pd

from nextclose.core.files import write_json
from nextclose.core.tables import write_csv, write_table
from nextclose.core.words import counted
from nextclose.datasets.cleaning.answers import AnswerFile
from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.datasets.cleaning.spells import COLUMNS, membership_line, read_membership
from nextclose.datasets.cleaning.summary import decision_lines, headline
from nextclose.datasets.fetch import snapshot
from nextclose.datasets.fetch.sources import stem
from nextclose.datasets.settings import Basis, CleanSettings, Kind

RAW = Path("data/raw")


def main() -> None:
    settings = param("clean", CleanSettings)
    answers = AnswerFile.read(Path())
    try:
        cleaned = read_prices(
            snapshot.find_prices(RAW),
            settings,
            kind=param("data.kind", Kind),  # type: ignore[arg-type]
            basis=param("data.basis", Basis),  # type: ignore[arg-type]
            ticker=param("data.ticker", str | None),  # type: ignore[arg-type]
            answers=answers,
            pieces=snapshot.find_pieces(RAW),
        )
    finally:
        # New rows come only with a question, so a stage that succeeds never changes its input.
        if answers.changed:
            answers.save(Path())
    record = cleaned.record
    write_csv("data/clean/prices.csv", cleaned.prices)
    print(headline(record), *decision_lines(record["decisions"], record["series"] > 1), sep="\n")

    index, records = [], []
    for position, file in enumerate(snapshot.find_covariates(RAW)):
        series, pieces = cleaned.prices["series"].unique(), snapshot.find_pieces(RAW, position)
        table, about = read_covariate(file, settings, series, cleaned, pieces)
        write_table(f"data/clean/covariates/{position}.parquet", table)
        index.append({"name": stem(file.name), "file": f"{position}.parquet"})
        records.append(about)
        columns = counted(len(about["columns"]), "covariate")
        summary = f"{file.name}: {columns} from {about['first']} to {about['last']}"
        print(summary, *decision_lines(about["decisions"], True), sep="\n")
    write_json("data/clean/covariates/index.json", index)

    spells = pd.DataFrame(columns=COLUMNS)
    if membership := snapshot.find_membership(RAW):
        spells, record["membership"] = read_membership(membership, settings, cleaned.prices)
        print(membership_line(record["membership"]))
    write_csv("data/clean/membership.csv", spells)
    write_json("metrics/cleaning.json", record | {"covariates": records})


if __name__ == "__main__":
    run(main)
