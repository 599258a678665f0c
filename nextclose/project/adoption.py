"""What `init` and `use` share once data has arrived: trying it out, and telling the user."""

from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml.comments import CommentedMap

from nextclose.core.params import parse_params
from nextclose.core.settings import parse
from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.cleaning.findings import listed
from nextclose.datasets.cleaning.prices import UNNAMED, read_prices
from nextclose.datasets.cleaning.summary import decision_lines, headline
from nextclose.datasets.settings import PROVENANCE, CleanSettings, DataSettings, OpenQuestion
from nextclose.project import params_file, presets
from nextclose.project.intake import Arrival

NO_PROVENANCE: dict[str, Any] = {"basis": "unknown", **dict.fromkeys(PROVENANCE)}


@dataclass
class Outcome:
    lines: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)

    def show(self, steps: list[str]) -> None:
        print(*self.lines, sep="\n")
        for question in self.questions:
            print(f"\n{question}")
        print("\nOnce you have answered in params.yaml:" if self.questions else "\nNext:")
        print(*(f"  {step}" for step in steps), sep="\n")


def settings_of(params: CommentedMap) -> tuple[DataSettings, CleanSettings]:
    """The two blocks as the stages will see them."""
    values = parse_params(params_file.dump(params))
    return parse(DataSettings, values["data"], "data"), parse(
        CleanSettings, values["clean"], "clean"
    )


def try_out(params: CommentedMap, prices: Arrival, covariates: list[Arrival]) -> Outcome:
    """Read the data as the pipeline will, and put in `params` what the file says of itself.

    Data that cannot be read raises StudyError. A question does not, as params.yaml can settle it.
    """
    data, clean = settings_of(params)
    outcome, series = Outcome(), []
    try:
        cleaned = read_prices(
            prices.path, clean, kind=data.kind, basis=data.basis, ticker=data.ticker
        )
    except OpenQuestion as question:
        outcome.questions.append(str(question))
    else:
        record, series = cleaned.record, list(cleaned.prices["series"].unique())
        outcome.lines += [f"Data: {headline(record)}."]
        outcome.lines += decision_lines(record["decisions"], len(series) > 1)
        if data.basis == "unknown":
            params_file.update(params["data"], {"basis": record["basis"]})
        if len(series) == 1 and series != [UNNAMED]:
            params_file.update(params["data"], {"ticker": series[0]})
    for covariate in covariates:
        try:
            _, about = read_covariate(covariate.path, clean, series)
        except OpenQuestion as question:
            outcome.questions.append(str(question))
        else:
            outcome.lines.append(f"Covariates in {about['file']}: {listed(about['columns'], 5)}.")
    empty = [key for key in PROVENANCE if not params["data"].get(key)]
    if empty := [key for key in empty if key != "ticker" or len(series) < 2]:
        outcome.lines.append(f"Left empty under data in params.yaml: {', '.join(empty)}.")
    return outcome


def fit_models_to_data(params: CommentedMap, new_kind: bool, new_covariates: bool) -> list[str]:
    """Change the inputs and models that the data calls for, and say what was changed."""
    lines = []
    if new_kind and params["data"]["kind"] == "quantity" and presets.forecast_changes(params):
        lines.append("A quantity may be zero or negative, so inputs now have target: difference.")
    if new_covariates and not presets.uses_covariates(params):
        twins = presets.add_covariate_twins(params)
        lines.append(f"Added twins of the models that also see the covariates: {', '.join(twins)}.")
    return lines
