"""Fix the split boundaries, and write each split's rows, with covariates, to a file of its own."""

from typing import Any

from stages.runtime import param, raw_param, run

from nextclose.core.files import write_json
from nextclose.core.periods import SPLITS
from nextclose.datasets.covariates import CovariateSettings, join_covariates, load_clean
from nextclose.datasets.splits import SplitSettings, boundaries, split_rows

NAMED = 8


def main() -> None:
    prices, files = load_clean("data/clean")
    train_end, validation_end = boundaries(prices["date"], param("split", SplitSettings))
    joining = param("covariates", CovariateSettings)
    rows, joined = join_covariates(prices, files, joining, train_end, raw_param("data.kind"))
    splits = split_rows(rows, train_end, validation_end)

    summary = splits.summary()
    splits.save("data/split")
    write_json("metrics/split.json", summary)
    write_json("metrics/covariates.json", joined)

    for name in SPLITS:
        span = "{first} to {last}  {dates:>7,} dates" if summary[name]["dates"] else "none"
        print(f"{name:<11}{span.format(**summary[name])}")
    for name, why in list(splits.left_out.items())[:NAMED]:
        print(f"Left out {name}: {why}.")
    if len(splits.left_out) > NAMED:
        print(f"... and {len(splits.left_out) - NAMED} more, listed in metrics/split.json.")
    _show_delays([entry for entry in joined if entry["delay_from"] == "default"])


def _show_delays(assumed: list[dict[str, Any]]) -> None:
    """Say which publication delays were assumed, since the files cannot tell."""
    names: dict[tuple[int, str], list[str]] = {}
    for entry in assumed:
        if entry["file"] or entry["delay_days"]:
            names.setdefault((entry["delay_days"], entry["rhythm"]), []).append(entry["name"])
    for (days, rhythm), own in sorted(names.items()):
        known = {0: "at the close of their date", 1: "a day later"}.get(days, f"{days} days later")
        more = f" and {len(own) - NAMED} more" if len(own) > NAMED else ""
        print(f"Changing {rhythm}, so taken as known {known}: {', '.join(own[:NAMED])}{more}.")
    if names:
        print("Set true delays under covariates.delays; metrics/covariates.json has each column.")


if __name__ == "__main__":
    run(main)
