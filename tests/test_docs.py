"""The manual names every param, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from nextclose.cli import DATA_OPTIONS
from nextclose.core.params import parse_params
from nextclose.datasets.covariates import CovariateSettings
from nextclose.datasets.settings import CleanSettings, DataSettings
from nextclose.datasets.splits import SplitSettings
from nextclose.inputs.features import FEATURES
from nextclose.inputs.recipes import InputSettings
from nextclose.inputs.steps import StepSettings
from nextclose.models.contract import model_code
from nextclose.reporting.settings import PlotSettings
from nextclose.scoring.settings import EvaluateSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PARAMS = parse_params((ROOT / "params.yaml").read_text(encoding="utf-8"))
KINDS = [p.stem for p in ROOT.glob("nextclose/models/[a-z]*.py") if p.stem != "contract"]
SECTIONS = {
    "data": (DataSettings, "params.md"),
    "clean": (CleanSettings, "params.md"),
    "split": (SplitSettings, "params.md"),
    "covariates": (CovariateSettings, "covariates.md"),
    "evaluate": (EvaluateSettings, "statistics.md"),
    "plot": (PlotSettings, "results.md"),
}
NAMES = {
    "data.md": [f"--{name}".replace("_", "-") for name in DATA_OPTIONS],
    "params.md": [*PARAMS, *(p.stem for p in ROOT.glob("nextclose/presets/*.yaml"))],
    "inputs.md": [*InputSettings.model_fields, *StepSettings.model_fields, *FEATURES],
    "models.md": [
        *KINDS,
        *(key for kind in KINDS for key in model_code(kind).Settings.model_fields),
    ],
}


def undocumented(page, names):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    text = re.sub(r"`(--[a-z0-9-]+) [A-Z]+`", r"`\1`", text)  # An option may show its value.
    return [name for name in names if f"`{name}`" not in text]


@pytest.mark.parametrize("section", SECTIONS)
def test_a_sections_keys_are_documented_and_spelled_out(section):
    settings, page = SECTIONS[section]
    assert undocumented(page, [f"{section}.{key}" for key in settings.model_fields]) == []
    assert set(PARAMS[section]) == set(settings.model_fields)


@pytest.mark.parametrize("page", NAMES)
def test_other_names_are_documented(page):
    assert undocumented(page, NAMES[page]) == []


def test_the_default_blocks_spell_out_every_key():
    assert set(PARAMS["inputs"]["returns"]) == set(InputSettings.model_fields)
    for block in PARAMS["models"].values():
        assert set(block) == set(model_code(block["kind"]).Settings.model_fields)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall("^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
