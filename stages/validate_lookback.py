"""Compare each model's candidates on identical validation dates, and freeze the choice."""

from stages.runtime import raw_param, run

import pandas as pd

from nextclose.core.files import prune, read_arrays, read_json, write_json
from nextclose.core.tables import write_csv
from nextclose.fitting.choice import compare_candidates, learning_curves

SCORES = ["mae", "rmse", "rmse_ratio"]


def main() -> None:
    names = list(raw_param("models"))
    prune("models/trained", names)
    trials, curves = {}, {}
    for name in names:
        record = read_json(f"models/trained/{name}/record.json")
        table = compare_candidates(record, read_arrays(f"models/trained/{name}/validation.npz"))
        table[SCORES] = table[SCORES].map(lambda score: float(f"{score:.6g}"))
        trials[name], curves[name] = table, learning_curves(record)

        best = table[table["chosen"]].iloc[0]
        # The choice has a file to itself, so `predict` reruns only when its own model's does.
        write_json(f"models/chosen/{name}.json", best[["candidate", "settings"]].to_dict())
        write_json(
            f"metrics/validation/{name}.json", best[[*SCORES, "lookback"]].dropna().to_dict()
        )
        _show(name, table)

    for path, tables in (("metrics/trials.csv", trials), ("metrics/learning_curves.csv", curves)):
        write_csv(path, pd.concat(tables, names=["model"]).reset_index("model"))


def _show(name: str, trials: pd.DataFrame) -> None:
    for trial in trials.itertuples():
        score = f"validation RMSE {trial.rmse_ratio:.4f} times persistence's"
        outcome = "nothing to choose" if pd.isna(trial.rmse_ratio) else score
        mark = "  <- chosen" if trial.chosen and len(trials) > 1 else ""
        print(f"{name}, {trial.settings}: {outcome}{mark}")


if __name__ == "__main__":
    run(main)
