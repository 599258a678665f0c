"""Compare each model's candidates on identical validation dates, and freeze the choice."""

from stages.runtime import raw_param, run

import pandas as pd

from nextclose.core.files import prune, read_arrays, read_json, write_json
from nextclose.core.tables import write_csv
from nextclose.datasets.splits import Splits
from nextclose.fitting.choice import Validated, choose, learning_curves
from nextclose.preparing.plans import Plan
from nextclose.questions.contract import BaseQuestion, load_question


def main() -> None:
    blocks, question = read_json("data/models.json"), load_question(raw_param)
    prune("models/trained", blocks)
    histories = Splits.load("data/split", with_test=False).histories()
    models = [
        Validated(
            name,
            read_json(f"models/trained/{name}/record.json"),
            read_arrays(f"models/trained/{name}/validation.npz"),
            Plan.load(f"data/plans/{name}.json").input,
        )
        for name in blocks
    ]
    figures, trials = list(question.headline_figures), {}
    curves = {model.name: learning_curves(model.record) for model in models}
    for name, (choice, table) in choose(question, histories, models).items():
        table[figures] = table[figures].map(lambda score: float(f"{score:.6g}"))
        trials[name] = table

        best = table[table["chosen"]].iloc[0]
        # The choice has a file to itself, so `predict` reruns only when its own model's does.
        write_json(f"models/chosen/{name}.json", choice.model_dump(exclude_unset=True))
        scores = best[[*figures, "lookback"]].dropna()
        write_json(f"metrics/validation/{name}.json", scores.to_dict())
        _show(name, table, question)

    for path, tables in (("metrics/trials.csv", trials), ("metrics/learning_curves.csv", curves)):
        write_csv(path, pd.concat(tables, names=["model"]).reset_index("model"))


def _show(name: str, trials: pd.DataFrame, question: BaseQuestion) -> None:
    is_ratio = question.ratio_name in trials
    figures = trials[question.ratio_name if is_ratio else question.error_name]
    for trial, ratio in zip(trials.itertuples(), figures, strict=True):
        score = f"validation {question.error_name.upper()} {ratio:.4f} times {question.reference}'s"
        score = score if is_ratio else f"validation {question.error_name} {ratio:z.4f}"
        mark = "  <- chosen" if trial.chosen and len(trials) > 1 else ""
        print(f"{name}, {trial.settings}: {'nothing to choose' if pd.isna(ratio) else score}{mark}")


if __name__ == "__main__":
    run(main)
