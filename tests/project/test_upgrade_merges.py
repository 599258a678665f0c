"""The merges of params.yaml and of features.py, on small texts."""

from pathlib import Path

import pytest

from nextclose.core.params import FORMAT, load_yaml
from nextclose.project import params_file
from nextclose.project.upgrading import params
from nextclose.project.upgrading.python import merge_definitions
from nextclose.project.upgrading.text import Conflict

OLD = """\
format: 0
data:
  source: sample
  ticker: S&P 500
inputs:
  returns:
    scaler: standard
models:
  ridge:
    kind: ridge
    alpha: auto
"""
NEW = """\
format: 0
question: close  # what is forecast
data:
  source: sample
  ticker: S&P 500
  calendar: null  # an exchange

risk:  # a new section
  levels: [0.95]

inputs:
  returns:
    scaler: standard
    lags: []
models:
  ridge:
    kind: ridge
    alpha: auto
    solver: svd  # or lsqr
  trees:
    kind: trees
"""


@pytest.fixture
def migrate(monkeypatch, tmp_path):
    monkeypatch.setattr(
        params, "parse_params", load_yaml
    )  # These texts have sections of their own.
    monkeypatch.setattr(params, "RULES", {})
    return lambda text, version="0.1.0": params.migrate(text, version, OLD, NEW, tmp_path)


def test_new_keys_are_added_and_all_else_stays_as_written(migrate):
    text, _ = migrate("""\
# My study.
format: 0   # leave
models:
    first: &shared
        kind: ridge
        alpha:
            - 1.0e+3   # tuned

    # The same again.
    second: *shared
    third: {kind: ridge}
    own: {kind: analogue}
data:
    source: >
        a long
        name
# My inputs.
inputs:
    mine:
        scaler:
""")
    expected = f"""\
# My study.
format: {FORMAT}   # leave
question: close  # what is forecast
models:
    first: &shared
        kind: ridge
        alpha:
            - 1.0e+3   # tuned
        solver: svd  # or lsqr

    # The same again.
    second: *shared
    third: {{solver: "svd", kind: ridge}}
    own: {{kind: analogue}}
data:
    source: >
        a long
        name
    calendar: null  # an exchange

risk:  # a new section
  levels: [0.95]
# My inputs.
inputs:
    mine:
        scaler:
        lags: []
"""
    assert text == expected
    assert migrate(text) == (text, [])


def test_a_rule_applies_to_studies_older_than_its_release(migrate):
    def rule(values, root):
        params_file.update(values["data"], {"calendar": "NYSE"})
        return "Set the calendar."

    params.RULES["0.10.0"] = [rule]
    text, notes = migrate(OLD, "0.9.0")
    assert (load_yaml(text)["data"]["calendar"], notes[-1]) == ("NYSE", "Set the calendar.")
    assert load_yaml(migrate(OLD, "0.10.0")[0])["data"]["calendar"] is None


def test_any_key_of_the_real_params_can_be_added():
    text = (Path(__file__).parents[2] / "params.yaml").read_text(encoding="utf-8")
    old = params_file.load(text)
    for block in (old["clean"], old["plot"], old["inputs"]["returns"], old["models"]["lstm"]):
        del block[next(reversed(block))]
    del old["seed"], old["evaluate"], old["clean"]["date_column"]
    old = params_file.dump(old)
    assert load_yaml(params.migrate(old, "99.0.0", old, text, Path())[0]) == load_yaml(text)


BASE = '''\
"""Features."""

import math

from old import change


def first(x):
    return math.log(x)


def middle(x):
    return x


def last(x):
    return change(x)
'''
ADDED = "\n\ndef added(x):\n    return x\n"
RELEASE = (
    BASE.replace("import math\n\n", "").replace("math.log", "abs").replace("old", "new") + ADDED
)
MINE = "# Why I need it.\ndef mine(x):\n    return x + 1\n"


@pytest.mark.parametrize(
    "user",
    [
        f"{BASE}\n\n{MINE}",
        f"{BASE}{MINE}".rstrip(),
        BASE.replace("def first", f"{MINE}\ndef first"),
        BASE.replace("def last", f"{MINE}\n\ndef last"),
    ],
)
def test_a_function_is_kept_wherever_it_was_put(user):
    assert merge_definitions(BASE, user, RELEASE) == f"{RELEASE}\n\n{MINE}"


def test_a_function_keeps_its_imports_and_constants():
    user = BASE.replace("import change", "import change, other\nimport registers_things")
    user += "\n\nN = 3\n\n\ndef mine(x):\n    return math.exp(other(x)) * N\n"
    merged = merge_definitions(BASE, user, RELEASE)
    assert [line for line in merged.splitlines() if "import" in line] == [
        "from new import change",
        "import math",
        "from old import other",
        "import registers_things",
    ]
    assert merged.endswith(user[user.index("N = 3") :])


def test_an_edit_to_a_released_function_merges_or_conflicts():
    user = BASE.replace("return x\n", "return -x\n") + MINE
    assert "return -x" in merge_definitions(BASE, user, RELEASE)
    with pytest.raises(Conflict, match="same lines"):
        merge_definitions(BASE, BASE.replace("math.log", "math.log2"), RELEASE)


def test_a_function_that_the_user_calls_may_not_vanish():
    release = RELEASE.replace("def middle(x):\n    return x\n\n\n", "")
    with pytest.raises(Conflict, match="`middle`"):
        merge_definitions(BASE, BASE + MINE.replace("x + 1", "middle(x)"), release)
