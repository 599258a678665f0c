from pathlib import Path

import pandas as pd
import pytest

from nextclose.core.errors import StudyError
from nextclose.core.params import parse_params
from nextclose.core.settings import parse
from nextclose.core.tables import read_csv, write_csv
from nextclose.datasets.splits import SplitSettings
from nextclose.inputs.recipes import InputSettings
from nextclose.models.contract import parse_model
from nextclose.questions.close import Question

PARAMS = (Path(__file__).parents[1] / "params.yaml").read_text(encoding="utf-8")


def complaint(call, *arguments):
    with pytest.raises(StudyError) as error:
        call(*arguments)
    assert "\n" not in str(error.value)
    return str(error.value)


def test_numbers_are_read_as_dvc_reads_them():
    params = parse_params(PARAMS.replace("alpha: auto", "alpha: 1e-3").replace("S&P 500", "ON"))
    assert params["models"]["ridge"]["alpha"] == 0.001
    assert params["data"]["ticker"] == "ON"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("\nhorizon:", "\nhorizn:", "horizn is not a known key. Did you mean horizon?"),
        ("  ridge:", "  my model; rm x:", "the name 'my model; rm x'. Use lower-case"),
        ("format: 2", "format: 3", "format is 3, but this code reads format 2"),
        ("seed: 2026", "seed: [", "not valid YAML"),
    ],
)
def test_a_bad_file_gets_one_line(old, new, expected):
    assert expected in complaint(parse_params, PARAMS.replace(old, new, 1))


@pytest.mark.parametrize("name", ["drift", "lstm_upper", "observed_close", "horizon"])
def test_a_model_cannot_take_the_name_of_a_benchmark_or_a_column(name):
    question = Question()
    assert f"{name} clashes" in complaint(question.check_model_name, name, question.benchmarks())


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"alpah": 1}, "models.m.alpah is not a known key. Did you mean alpha?"),
        ({"alpha": "big"}, "models.m.alpha is 'big'. It should be a valid number or 'auto'."),
        ({"alpha": -1}, "models.m.alpha is -1. It should be greater than or equal to 0"),
        ({"lookbacks": 20}, "models.m.lookbacks is 20. It should be a valid list."),
        ({"lookbacks": [10, 0]}, "models.m.lookbacks.1 is 0. It should be greater than 0."),
        ({"pooled": "yes"}, "models.m.pooled is 'yes'. It should be a valid boolean."),
        ({"kind": "forest"}, "models.m.kind is 'forest'. Use one of arima, chronos,"),
    ],
)
def test_a_bad_model_block_names_the_key_and_value(blocks, change, expected):
    assert expected in complaint(parse_model, "m", blocks["ridge"] | change)


@pytest.mark.parametrize(
    ("kind", "block", "expected"),
    [
        (SplitSettings, {"train_end": "31/12/2020"}, "x.train_end is '31/12/2020'. Write a date"),
        (SplitSettings, {"train_end": 70}, "x.train_end is 70. It should be less than 1"),
        (InputSettings, {"features": ["rsy"]}, "There is no feature 'rsy'"),
        (InputSettings, {"steps": [{"kind": "pca"}]}, "x.steps.0: pca needs k"),
        (InputSettings, {"steps": [{"kind": "zscore", "k": 2}]}, "zscore has no setting called k"),
    ],
)
def test_other_bad_blocks(kind, block, expected):
    assert expected in complaint(parse, kind, block, "x")


def test_csv_keeps_text_as_text_and_every_bit_of_a_number(tmp_path):
    names = ["=1+1", "'=x", "@a", "NA", "7203", 'a,"b"', "-"]
    table = pd.DataFrame({"series": names, "=cmd": [0.1 + 0.2, 1e-300, -1.0, 2, 3, 4, None]})
    write_csv(tmp_path / "t.csv", table)
    cells = pd.read_csv(tmp_path / "t.csv", keep_default_na=False)
    assert not any(str(text).startswith(("=", "@", "-")) for text in [*cells, *cells["series"]])
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv"), table, check_exact=True)
