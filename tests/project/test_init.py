import hashlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from nextclose.core.errors import StudyError
from nextclose.core.params import parse_params
from nextclose.datasets.settings import PROVENANCE, CleanSettings, DataSettings
from nextclose.datasets.versions import incoming
from nextclose.project import presets, scaffold

REPOSITORY = Path(__file__).parents[2]
DEFAULTS = parse_params((REPOSITORY / "params.yaml").read_text(encoding="utf-8"))


def test_the_data_is_copied_and_pinned_and_inherits_nothing(desk, table):
    source = desk.save(table)
    output = desk.init(source, currency="EUR")
    data, content = desk.params["data"], Path(source).read_bytes()
    assert (desk.root / data["source"]).read_bytes() == content
    assert data["sha256"] == hashlib.sha256(content).hexdigest()
    assert {key for key in PROVENANCE if data[key]} == {"currency"}
    assert data["basis"] == "unknown"
    assert "ticker, market, url, retrieved, licence" in output
    assert "dvc repro plot_validation" in output
    assert str(Path(source).parent) not in desk.text
    assert not {"dvc.lock", "ledger.json", "metrics", "tests"} & {
        p.name for p in desk.root.iterdir()
    }


def test_without_data_the_params_are_the_defaults(desk):
    desk.init()
    assert desk.params == DEFAULTS


@pytest.mark.parametrize("text", ["2024-01-02", "no", "7203", "1e3", "${x}", 'a: "b" # c', "é\n="])
def test_odd_text_stays_text(desk, table, text):
    desk.init(desk.save(table), ticker=text, start="2015-01-05")
    assert desk.params["data"]["ticker"] == text
    assert desk.params["clean"]["start"] == "2015-01-05"


@pytest.mark.parametrize("preset", sorted(path.stem for path in presets.FOLDER.glob("*.yaml")))
def test_a_preset_spells_out_every_key_and_imposes_no_column(desk, table, preset):
    desk.init(desk.save(table), preset)
    by_kind = {block["kind"]: block for block in DEFAULTS["models"].values()}
    overlay = presets.read_preset(preset)
    assert desk.params["models"] == {
        name: by_kind.get(block["kind"], {}) | dict(block)
        for name, block in overlay.get("models", DEFAULTS["models"]).items()
    }
    assert desk.params["clean"] == DEFAULTS["clean"]
    assert re.search(r"lookbacks: .*# \w|epochs: .*# \w", desk.text)


def test_a_presets_own_file_gets_its_column_and_range(desk, table, server, monkeypatch):
    source = desk.save(table.set_axis(["Date", "SP500"], axis=1).assign(Dividend=1))
    content, preset = Path(source).read_bytes(), presets.read_preset("monthly")
    preset["data"] = {
        **preset["data"],
        "source": server.url,
        "sha256": hashlib.sha256(content).hexdigest(),
    }
    monkeypatch.setattr(presets, "read_preset", lambda _: preset)
    server.reply = (200, content + b"\n", None)
    with pytest.raises(StudyError, match="expected SHA-256"):
        desk.init(None, "monthly")
    server.reply = (200, content, None)
    for given in (source, None):
        desk.root = desk.root.with_name(f"study {bool(given)}")
        assert "read from 'SP500'" in desk.init(given, "monthly")
        assert desk.params["clean"]["end"] == "2026-05-31"


def test_covariates_get_twins_that_differ_in_nothing_else(desk, table):
    desk.save(table, "macro/a.csv")
    folder = Path(desk.save(table, "macro/b.csv")).parent
    desk.init(desk.save(table), covariates=[str(folder)])
    models, inputs = desk.params["models"], desk.params["inputs"]
    assert models["ridge_covariates"] == models["ridge"] | {"input": "returns_covariates"}
    assert inputs["returns_covariates"] == inputs["returns"] | {"covariates": ["*"]}
    pinned = [covariate["source"] for covariate in desk.params["data"]["covariates"]]
    assert pinned == ["data/input/covariates/a.csv", "data/input/covariates/b.csv"]


def test_a_quantity_is_forecast_in_differences(desk, table):
    desk.init(desk.save(table.assign(close=table["close"] - 100)), kind="quantity")
    assert desk.params["inputs"]["returns"]["target"] == "difference"


def test_a_calendar_adds_holidays_to_inputs_with_calendar_fields(desk, table):
    source = desk.save(table)
    desk.init(source, preset="demand")
    assert "holidays" not in desk.params["inputs"]["changes"]["calendar"]
    assert "Added holidays to inputs.changes.calendar" in desk.use(source, calendar="DE")
    assert desk.params["data"]["calendar"] == "DE"
    assert desk.params["inputs"]["changes"]["calendar"][-1] == "holidays"


def test_a_question_still_makes_the_study(desk, table):
    table.loc[60:, "close"] /= 2
    assert 'splits: {"2015-03-26": 2}' in desk.init(desk.save(table))
    assert desk.params["clean"]["splits"] == {}


def test_existing_work_is_never_overwritten(desk):
    desk.root.mkdir(parents=True)
    (desk.root / "params.yaml").write_text("mine")
    with pytest.raises(StudyError, match="not empty"):
        desk.init()
    assert [desk.text, len(list(desk.root.iterdir()))] == ["mine", 1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"source": "absent.csv"}, "no file or folder"),
        ({"source": str(REPOSITORY / "LICENSE")}, "no rows of dates"),
        ({"preset": "hourly"}, "no preset"),
        ({"retrieved": "yesterday"}, r"data\.retrieved"),
        ({"calendar": "Mars"}, "not a known calendar"),
        ({"calendar": "XLON"}, "has rows on"),
        ({}, "disk"),
    ],
)
def test_a_failure_leaves_nothing_behind(desk, monkeypatch, arguments, cause):
    def fail(_):
        raise StudyError("The disk is full.")

    monkeypatch.setattr(scaffold, "first_commit", fail)
    with pytest.raises(StudyError, match=cause):
        desk.init(**arguments)
    assert not desk.root.parent.exists()


def test_the_package_and_the_code_agree():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))
    assert set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]) == set(
        scaffold.FILES
    )
    assert DEFAULTS["data"]["sha256"] == incoming.SAMPLE_SHA256
    assert set(DEFAULTS["data"]) == set(DataSettings.model_fields)
    assert DEFAULTS["clean"] == CleanSettings().model_dump()


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_loads_nothing_heavy(option):
    command = [sys.executable, "-X", "importtime", "-m", "nextclose", option]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=True)
    assert "nextclose" in done.stdout
    assert not re.search(r"\| +(numpy|pandas|pydantic|dvc)$", done.stderr, re.MULTILINE)
