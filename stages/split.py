"""Fix the split boundaries, and write each split's rows, with covariates, to a file of its own."""

from stages.runtime import param, raw_param, run

from nextclose.core.files import write_json
from nextclose.core.moments import has_times
from nextclose.core.periods import SPLITS
from nextclose.datasets.covariates import (
    CovariateSettings,
    JoinedColumn,
    join_covariates,
    load_clean,
    save_joined,
)
from nextclose.datasets.membership import load_membership
from nextclose.datasets.spacing import check_calendar
from nextclose.datasets.splits import SplitSettings, boundaries, check_test_length, split_rows
from nextclose.questions.contract import load_question

NAMED = 8


def main() -> None:
    question = load_question(raw_param)
    prices, files = load_clean("data/clean")
    train_end, validation_end = boundaries(prices["date"], param("split", SplitSettings))
    joining = param("covariates", CovariateSettings)
    rows, joined = join_covariates(prices, files, joining, train_end, question.kind)
    rows = question.with_universe(rows, load_membership("data/clean"))
    splits = question.with_columns(split_rows(rows, train_end, validation_end))
    check_calendar(raw_param("data.calendar"), splits.train)
    check_test_length(splits, question.horizon)

    summary = splits.summary()
    splits.save("data/split")
    write_json("metrics/split.json", summary)
    save_joined("metrics/covariates.json", joined)

    for name in SPLITS:
        span = "{first} to {last}  {dates:>7,} dates" if summary[name]["dates"] else "none"
        print(f"{name:<11}{span.format(**summary[name])}")
    for name, why in list(splits.left_out.items())[:NAMED]:
        print(f"Left out {name}: {why}.")
    if len(splits.left_out) > NAMED:
        print(f"... and {len(splits.left_out) - NAMED} more, listed in metrics/split.json.")
    _show_delays(
        [column for column in joined if column.delay_from == "default"], has_times(prices["date"])
    )


def _show_delays(assumed: list[JoinedColumn], timed: bool) -> None:
    """Say which publication delays were assumed, since the files cannot tell."""
    names: dict[tuple[int, str], list[str]] = {}
    for column in assumed:
        if column.file or column.delay_days or (timed and column.rhythm != "intraday"):
            pace = "daily, after this market's close" if column.closes_later else column.rhythm
            names.setdefault((column.delay_days, pace), []).append(column.name)
    for (days, rhythm), own in sorted(names.items()):
        known = {0: "at the close of their date", 1: "a day later"}.get(days, f"{days} days later")
        if timed:
            known = "once their own bar or day has ended" + f", and {known}" * bool(days)
        more = f" and {len(own) - NAMED} more" if len(own) > NAMED else ""
        print(f"Changing {rhythm}, so taken as known {known}: {', '.join(own[:NAMED])}{more}.")
    if names:
        print("Set true delays under covariates.delays; metrics/covariates.json has each column.")


if __name__ == "__main__":
    run(main)
