"""What the ledger counts as a new try, from params and data to the stored files."""

import ast
import importlib.util
import inspect
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nextclose.datasets.calendars import calendar_named
from nextclose.datasets.covariates import CovariateSettings, join_covariates
from nextclose.datasets.spacing import as_days
from nextclose.datasets.splits import SplitSettings, boundaries, split_rows
from nextclose.inputs import features
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings
from nextclose.models import arima, contract, ensemble, ridge
from nextclose.scoring.ledger import journal, own_code
from nextclose.scoring.ledger.configurations import Run
from nextclose.scoring.ledger.entries import configurations_tried, read_ledger
from tests.scoring.studies import table, walk

LONGER = table(walk(1100))
PRICES = LONGER[:1000]
NOISE = LONGER[["date"]].assign(x=np.random.default_rng(1).normal(size=1100))
EVERY = {"covariates": ["*"]}
# Written by release 0.1.0 for PRICES. Its four configurations are those of FORMAT_1_RUNS.
FORMAT_1 = Path(__file__).with_name("ledger_format_1.json")
FORMAT_1_RUNS = [
    {"alpha": 1},
    {"kind": "lstm", "recipe": {"features": ["rsi"], "steps": [{"kind": "winsor"}]}},
    {"recipe": EVERY, "delays": {"x": 3}},
    {"recipe": EVERY},
]


@pytest.fixture(autouse=True)
def empty_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)


def tried(
    *, prices=PRICES, files=NOISE, start=None, split=None, delays=None, recipe=None, models=None,
    question="close", horizon=1, seed=1, calendar=None, end=None, dropped=(), weights=None,
    **keys,
):  # fmt: skip
    """Run the ledger stage with these changes to a small study, and return its count."""
    prices = prices[prices["date"] >= start] if start else prices
    prices = prices[prices["date"] <= end] if end else prices
    prices = prices[~prices["date"].isin(pd.to_datetime(list(dropped)))]
    split, joining = SplitSettings(**split or {}), CovariateSettings(delays=delays or {})
    ends = boundaries(prices["date"], split)
    rows, joined = join_covariates(prices, [("file", files)], joining, ends[0], "price")
    splits = split_rows(rows, *ends)
    block = {"kind": "ridge", "input": "a", "lookbacks": [10, 20]} | keys
    models = models or {"m": contract.parse_model("m", block)}
    fitted = fit_input("a", InputSettings(**recipe or {}), splits.train, None, None, calendar)
    inputs = {block["input"]: fitted}
    journal.enter(
        Run(
            question,
            horizon,
            seed,
            start,
            end,
            None,
            split,
            joining,
            models,
            inputs,
            joined,
            splits,
            dropped,
            {"m": weights} if weights else {},
        )
    )
    return configurations_tried(journal.LEDGER)


def day(row):
    return f"{LONGER['date'][row]:%Y-%m-%d}"


FROZEN = {"train_end": day(699), "validation_end": day(849)}


def test_what_is_the_same_configuration():
    dividends = PRICES["close"] * 0.99 ** ((999 - PRICES.index) // 63)
    for same in (
        {},
        {"input": "renamed"},
        {"alpha": "auto", "pooled": False, "recipe": {"scaler": "standard"}},
        {"lookbacks": [20, 10]},
        {"seed": 2},
        {"delays": {"x": 3}},
        {"start": "2001-01-01"},
        {"prices": PRICES.assign(close=dividends)},
        {"prices": LONGER[:1010]},
        {"prices": LONGER[20:1020]},
    ):
        assert tried(**same) == 1, same
    assert tried(search={"alpha": [100]}) == tried(search={"alpha": [100.0]}) == 2


def test_dropping_a_test_date_that_was_scored_is_another_try():
    assert tried(split=FROZEN) == tried(split=FROZEN, dropped=[day(300)]) == 1
    # A wrong row among the appended days has never been scored.
    assert tried(prices=LONGER, split=FROZEN, dropped=[day(1050)]) == 1
    assert tried(prices=LONGER, split=FROZEN, dropped=[day(900), day(1050)]) == 2
    assert tried(prices=LONGER, split=FROZEN, dropped=[day(1050), day(950)]) == 3
    for repeated in ([day(1050)], [day(1050), day(900)]):
        assert tried(prices=LONGER, split=FROZEN, dropped=repeated) == 3


def test_a_dropped_row_may_pass_out_of_the_test_as_days_are_appended():
    assert tried(dropped=[day(860)]) == tried(prices=LONGER, dropped=[day(860)]) == 1


def test_restoring_a_dropped_test_row_is_another_try():
    runs = [(PRICES, []), (LONGER, [day(1050)]), (LONGER, []), (LONGER, [day(1050)]), (LONGER, [])]
    assert [tried(prices=own, split=FROZEN, dropped=rows) for own, rows in runs] == [1, 1, 2, 2, 2]


def test_other_pretrained_weights_under_one_name_are_another_try():
    assert [tried(weights=own) for own in ("aaa", "bbb", "aaa")] == [1, 2, 2]


def test_a_calendar_counts_only_where_it_changes_the_input():
    closed = calendar_named("NYSE").is_holiday(as_days(PRICES["date"]))
    trading, weekday = PRICES[~closed], {"calendar": ["weekday"]}
    assert tried(prices=trading) == tried(prices=trading, calendar="NYSE") == 1
    assert tried(prices=trading, recipe=weekday) == 2
    # The series has rows on Japan's holidays, so none is skipped.
    assert tried(prices=trading, recipe=weekday, calendar="JP") == 2
    assert tried(prices=trading, recipe=weekday, calendar="NYSE") == 3
    assert tried(prices=trading, recipe=weekday, calendar="xnys") == 3
    holidays = {"calendar": ["holidays"]}
    assert tried(prices=trading, recipe=holidays, calendar="NYSE") == 4
    assert tried(prices=trading, recipe=holidays, calendar="JP") == 5


def test_what_is_a_new_configuration_and_counts_only_once():
    variants = [
        {},
        {"alpha": 1.0},
        {"search": {"alpha": [1, 2], "pooled": [True]}},
        {"search": {"alpha": [1, 2]}},
        {"horizon": 2},
        {"question": "volatility"},
        {"recipe": {"scaler": "robust"}},
        {"recipe": {"steps": [{"kind": "winsor"}]}},
        {"recipe": {"steps": [{"kind": "winsor", "lower": 0.1}]}},
        {"kind": "lstm"},
        {"kind": "lstm", "seed": 2},
        {"recipe": EVERY},
        {"recipe": EVERY, "files": NOISE.assign(y=NOISE["x"] ** 2)},
        {"recipe": EVERY, "delays": {"x": 3}},
        {"split": FROZEN, "start": day(100)},
        {"split": FROZEN, "start": day(200)},
        {"split": FROZEN | {"train_end": day(600)}},
        {"split": FROZEN | {"validation_end": day(860)}},
        {"split": {"train_end": day(849), "validation_end": None}},
        {"split": {"train_end": 0.5}},
    ]
    assert [tried(**variant) for variant in variants] == list(range(1, len(variants) + 1))
    assert {tried(**variant) for variant in variants} == {len(variants)}


def test_cutting_off_scored_test_dates_counts_and_giving_them_back_does_not():
    ends = [None, day(950), day(930), day(970), None]
    assert [tried(split=FROZEN, end=end) for end in ends] == [1, 2, 3, 3, 3]


def test_freezing_shares_as_dates_while_days_are_appended_adds_nothing():
    assert tried(prices=LONGER[:990], recipe=EVERY) == tried(recipe=EVERY) == 1
    sizes = set()
    for rows in (1001, 1002, 1100):
        assert tried(prices=LONGER[:rows], split=FROZEN, recipe=EVERY) == 1
        sizes.add(journal.LEDGER.stat().st_size)
    assert len(sizes) == 1


def test_a_delay_counts_only_if_it_changes_a_row():
    assert tried(recipe=EVERY) == tried(recipe=EVERY, delays={"*": 0}, prices=LONGER) == 1
    fridays = NOISE[NOISE["date"].dt.day_of_week == 4].rename(columns={"x": "weekly"})
    # One to three days after a Friday, the next close is Monday's.
    counts = [tried(recipe=EVERY, files=fridays, delays={"weekly": n}) for n in (1, 3, 4)]
    assert counts == [2, 2, 3]


def test_a_delay_counts_for_a_column_of_the_price_file_and_through_a_feature(monkeypatch):
    own = {"prices": PRICES.assign(cpi=NOISE["x"]), "recipe": {"columns": ["cpi"]}}
    assert [tried(**own, delays={"cpi": days}) for days in (0, 45)] == [1, 2]
    monkeypatch.setitem(features.FEATURES, "rsi", lambda rows: rows["covariate:x"])
    assert [tried(recipe={"features": ["rsi"]}, delays={"x": days}) for days in (0, 45)] == [3, 4]


def test_a_new_settings_key_counts_only_away_from_its_default():
    class Later(ridge.Settings):
        shrink: float = 0.5

    def later(**keys):
        return {"m": Later(kind="ridge", input="a", lookbacks=[10, 20], **keys)}

    counts = [tried(), *(tried(models=later(**k)) for k in ({}, {"shrink": 0.5}, {"shrink": 1.0}))]
    assert counts == [1, 1, 1, 2]


def test_an_ensemble_changes_with_its_members_and_not_with_their_names():
    def models(name, alpha, order=1):
        linear = ridge.Settings(kind="ridge", input="a", lookbacks=[5], alpha=alpha)
        both = ensemble.Settings(kind="ensemble", members=[name, "other"][::order])
        return {name: linear, "other": arima.Settings(kind="arima"), "both": both}

    counts = [tried(models=models(*keys)) for keys in (("a", 1.0), ("z", 1.0, -1), ("a", 2.0))]
    assert counts == [3, 3, 5]


def test_a_seed_counts_for_trees_but_not_for_arima_or_chronos():
    blocks = [
        {"kind": "arima"},
        {"kind": "chronos"},
        {"kind": "trees", "input": "a", "lookbacks": [5]},
    ]
    models = {block["kind"]: contract.parse_model("m", block) for block in blocks}
    assert [tried(models=models, seed=seed) for seed in (1, 2)] == [3, 4]


@pytest.fixture
def load(tmp_path, monkeypatch):
    """`load(name, code)` makes `code` the module `name`, as if a user had saved the file."""

    def load(name, code):
        path = tmp_path / f"{len(list(tmp_path.glob('*.py')))}.py"
        path.write_text(code, encoding="utf-8")
        spec = importlib.util.spec_from_file_location(name, path)
        monkeypatch.setitem(sys.modules, name, importlib.util.module_from_spec(spec))
        spec.loader.exec_module(sys.modules[name])
        return sys.modules[name]

    return load


FEATURE = """
SPAN = 60

def highest(rows):
    return rows["close"].rolling(SPAN).max()

@feature
def drawdown(rows):
    return rows["close"] / highest(rows) - 1
"""


def test_editing_your_own_feature_counts(load, monkeypatch):
    def after(old, new):
        code = inspect.getsource(features) + FEATURE
        assert old in code
        edited = load("edited", code.replace(old, new))
        monkeypatch.setitem(features.FEATURES, "drawdown", edited.drawdown)
        return tried(recipe={"features": ["rsi", "drawdown"]})

    assert after("", "") == 1
    assert after("def drawdown(rows):", 'def drawdown( rows ):  # Mine.\n    """Words."""') == 1
    assert after("SPAN = 60", "import math\nSPAN = 60\ndef unused(): pass") == 1
    assert after("return 100 *", "return 1e2 *") == 1  # as an upgrade rewrites a built-in one
    assert after("(rows) - 1", "(rows) - 2") == 2
    assert after("SPAN = 60", "SPAN = 30") == 3
    assert after("(SPAN).max()", "(SPAN).mean()") == 4
    assert after("", "") == 4


def test_editing_your_own_model_counts(load):
    def after(code, helper="LIMIT = 1"):
        load("nextclose.models.helper", helper)
        load("nextclose.models.mine", f"from nextclose.models.helper import LIMIT\n{code}")
        return tried(models={"m": ridge.Settings(kind="mine", input="a", lookbacks=[5])})

    assert after("def fit(): return 1") == 1
    assert (
        after('"""Mine."""\nimport nextclose.models.ridge\ndef fit():\n  return (1)  # One.') == 1
    )
    assert after("def fit(): return 2") == 2
    assert after("def fit(): return 2", "LIMIT = 2") == 3


@pytest.mark.parametrize(
    ("module", "line"),
    [
        ("nextclose.neural.my_network", "from nextclose.neural.my_network import WIDTH"),
        ("nextclose.models.helper", "from .helper import WIDTH"),
        ("nextclose.models.helper", "from . import helper"),
    ],
)
def test_editing_a_file_that_your_own_model_imports_counts(load, module, line):
    load("nextclose.models.mine", f"def build():\n    {line}\n    from nextclose.neural import tft")
    models = {"m": ridge.Settings(kind="mine", input="a", lookbacks=[5])}
    for width, count in ((8, 1), (16, 2), (8, 2)):
        load(module, f"WIDTH = {width}")
        assert tried(models=models) == count


def test_all_built_in_code_is_listed_so_that_an_upgrade_counts_for_nothing():
    statements = ast.parse(inspect.getsource(features)).body
    assert set().union(*map(own_code.names_defined, statements)) <= own_code.BUILT_IN["features"]
    for folder in ("models", "neural"):
        files = (Path(contract.__file__).parents[1] / folder).glob("[a-z]*.py")
        assert {file.stem for file in files} <= own_code.BUILT_IN[folder]


def test_a_format_1_ledger_is_migrated_whole(tmp_path):
    assert not journal.migrate(tmp_path)
    shutil.copy(FORMAT_1, journal.LEDGER)
    assert [journal.migrate(tmp_path), journal.migrate(tmp_path)] == [True, False]
    expected = json.loads(FORMAT_1.read_bytes()) | {"format": 2}
    for configuration in expected["configurations"].values():
        configuration["choices"] = {}
    assert json.loads(journal.LEDGER.read_bytes()) == expected
    assert configurations_tried(journal.LEDGER) == 4


@pytest.mark.parametrize("path", [journal.LEDGER, journal.FORMAT_1_JOURNAL])
def test_a_format_1_file_keeps_its_count_and_goes_on_counting(path):
    path.parent.mkdir(exist_ok=True)
    shutil.copy(FORMAT_1, path)
    assert tried(recipe=EVERY, delays={"x": 0}) == 4
    keys = set()
    for run in FORMAT_1_RUNS:
        assert tried(**run) == 4
        keys.add(read_ledger(journal.LEDGER).current.models["m"])
    assert keys == read_ledger(FORMAT_1).configurations.keys()
    assert tried(alpha=1, split={"train_end": 0.5}) == 5
    assert tried(recipe=EVERY, delays={"x": 7}) == 6


def test_the_format_1_journal_is_left_for_the_code_that_a_revert_brings_back():
    journal.FORMAT_1_JOURNAL.parent.mkdir()
    shutil.copy(FORMAT_1, journal.FORMAT_1_JOURNAL)
    assert tried(alpha=2) == 5
    assert journal.FORMAT_1_JOURNAL.read_bytes() == FORMAT_1.read_bytes()
    shutil.copy(FORMAT_1, journal.LEDGER)
    assert tried(alpha=1) == 5


def test_hourly_bars_are_the_same_series_as_their_daily_closes():
    hours = [PRICES.assign(date=PRICES["date"] + pd.Timedelta(hours=hour)) for hour in (10, 16)]
    hours[0]["close"] *= 1 + 0.005 * NOISE["x"]
    hourly = pd.concat(hours).sort_values("date", ignore_index=True)
    assert [tried(), tried(prices=hourly, alpha=1), tried(prices=hourly, alpha=1)] == [1, 2, 2]
