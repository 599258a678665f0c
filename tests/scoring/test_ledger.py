import json

import numpy as np
import pandas as pd
import pytest

from nextclose.core.errors import StudyError
from nextclose.scoring.ledger.entries import (
    Configuration,
    configurations_tried,
    merge,
    read_ledger,
    record,
    write_ledger,
)
from tests.scoring.studies import table, walk

PRICES = table(walk(1000))


def enter(past, prices, *alphas, test_from=800):
    early = prices["date"] < PRICES["date"][test_from]
    models = {
        f"m{alpha}": (str(alpha), Configuration(name="m", settings={"alpha": alpha}))
        for alpha in alphas
    }
    return record(merge(past), models, prices[early], prices[~early])


def count(ledger):
    return len(ledger.current.configurations)


FIRST = enter([], PRICES, 1, 2)


def test_changes_add_up_and_undoing_one_takes_nothing_away():
    changed = enter([FIRST], PRICES, 1, 3)
    assert [count(ledger) for ledger in (FIRST, changed, enter([changed], PRICES, 1, 2))] == [
        2,
        3,
        3,
    ]


def test_the_same_run_changes_no_byte():
    assert enter([FIRST, FIRST], PRICES, 1, 2).model_dump_json() == FIRST.model_dump_json()


def test_ledgers_of_two_branches_merge_either_way():
    left, right = enter([FIRST], PRICES, 3), enter([FIRST], PRICES, 4)
    assert merge([left, right]) == merge([right, left])
    assert count(enter([left, right], PRICES, 1)) == 4


def with_close(close):
    return PRICES.assign(close=close)


SAME = {
    "renamed": PRICES.assign(series="other"),
    "dividends": with_close((PRICES["close"] * 0.99 ** ((999 - PRICES.index) // 63)).round(2)),
    "corrected": with_close(PRICES["close"].mask(PRICES.index == 900, 1.0)),
    "appended": table(walk(1400)),
    "shortened": PRICES[300:830],
    "a few dates missing": PRICES.drop([850, 851, 920]),
    "joined by another": pd.concat([PRICES, table(walk(1000, 1), "b")]),
}


@pytest.mark.parametrize("change", SAME)
def test_it_is_still_the_same_series(change):
    assert count(enter([FIRST], SAME[change], 3)) == 3


def test_another_series_starts_at_zero_and_the_first_is_remembered():
    correlated = with_close(PRICES["close"] ** 0.9 * walk(1000, 99) ** 0.436)
    for other in (correlated, *(table(walk(1000, seed)) for seed in range(1, 20))):
        ledger = enter([FIRST], other, 3)
        assert count(ledger) == 1
    assert count(enter([ledger], PRICES, 4)) == 3


def test_series_that_only_rise_or_share_a_rhythm_are_told_apart():
    noise = np.random.default_rng(0).uniform(size=(2, 1000))
    for pair in (noise.cumsum(axis=1), noise + np.tile([0, 5, 5, 5, 5], 200)):
        assert count(enter([enter([], table(pair[0]), 1)], table(pair[1]), 2)) == 1


@pytest.mark.parametrize("close", [np.zeros(1000), walk(1000) - 100], ids=["zeros", "crosses zero"])
def test_awkward_series_are_recognised(close):
    assert count(enter([enter([], table(close), 1)], table(close * 3), 2)) == 2


def test_a_short_series_survives_a_correction():
    short = PRICES[775:805]
    corrected = short.assign(close=short["close"].mask(short.index == 802, 1.0))
    assert count(enter([enter([], short, 1)], corrected, 2)) == 2


def test_one_series_picked_from_a_universe_keeps_its_count():
    universe = [table(walk(1000, seed), f"s{seed}") for seed in range(5)]
    assert count(enter([enter([], pd.concat(universe), 1, 2)], universe[3], 3)) == 3


def test_only_overlapping_test_periods_count():
    old = enter([], PRICES[:900], 1)
    assert [count(enter([old], PRICES, 2, test_from=day)) for day in (899, 900)] == [2, 1]


def test_appending_days_does_not_grow_the_file():
    ledger = enter([], PRICES[:990], 1, 2)
    size = len(ledger.model_dump_json())
    for rows in range(991, 1000):
        ledger = enter([ledger], PRICES[:rows], 1, 2, test_from=rows - 190)
    assert (count(ledger), len(ledger.model_dump_json())) == (2, size)


def test_a_ledger_from_a_later_release_is_not_called_damaged(tmp_path):
    (tmp_path / "ledger.json").write_text('{"format": 3, "other": []}', encoding="utf-8")
    with pytest.raises(StudyError, match="has format 3, but this code reads formats up to 2"):
        read_ledger(tmp_path / "ledger.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: "{}",
        lambda text: text[:200],
        lambda text: "<<<<<<< HEAD\n" + text,
        lambda text: text.replace('"format": 2', '"format": 0'),
        lambda text: json.dumps(json.loads(text) | {"scored": []}),
    ],
)
def test_a_damaged_ledger_is_an_error(damage, tmp_path):
    path = tmp_path / "ledger.json"
    write_ledger(path, FIRST)
    assert read_ledger(path) == FIRST
    path.write_text(damage(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(StudyError, match=r"ledger\.json is damaged"):
        read_ledger(path)


@pytest.mark.slow
def test_the_count_survives_git_and_experiments(study):
    def tried():
        study.repro("evaluate")
        study.commit()
        verdicts = json.loads((study / "metrics/verdicts.json").read_bytes())
        assert verdicts["configurations"] == configurations_tried(study / "ledger.json")
        return verdicts["configurations"]

    assert tried() == 1

    study.set({"models.ridge.alpha": 1}).repro("evaluate")
    study.run("git", "checkout", ".")
    assert tried() == 2

    study.dvc("exp", "run", "evaluate", "-S", "models.ridge.alpha=2")
    study.run("git", "stash")
    assert tried() == 3

    study.dvc("exp", "run", "evaluate", "--temp", "-S", "models.ridge.alpha=3")
    assert study.run("git", "status", "--porcelain") == ""
    assert tried() == 4

    before = (study / "ledger.json").read_bytes()
    (study / "ledger.json").write_bytes(before[:100])
    assert "ledger.json is damaged" in study.dvc("repro", "evaluate", fails=True)
    for lost in ("ledger.json", ".nextclose/journal-2.json"):
        (study / lost).unlink()
        study.repro("--force", "--single-item", "ledger")
        assert (study / "ledger.json").read_bytes() == before
