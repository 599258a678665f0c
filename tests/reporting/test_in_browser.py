"""Whole studies, run by DVC, and their reports as Chromium shows them."""

import json
import shutil
import subprocess

import pandas as pd
import pytest

from nextclose.core.tables import read_csv
from tests.reporting.pages import numbers, table_of

pytestmark = pytest.mark.slow

NAMES = ("$x^$", "<script>alert(1)</script>", "=1+1", "삼성전자", "W" * 60)
COLUMN = "<img src=x onerror=alert(2)> $v^$"


@pytest.fixture(scope="module")
def crowded(new_study, prices, blocks):
    """Awkward names and prices, several steps, a search, refits and a TFT."""
    table = prices(series=NAMES)[["series", "date", "close", "volume"]]
    table["close"] *= table["series"].map({"$x^$": 1e7, "=1+1": 1e-8}).fillna(1)
    models = {
        "ridge": blocks["ridge"] | {"search": {"alpha": [1, 100, 10_000]}},
        "ridge_refitted_under_a_very_long_name": blocks["ridge"] | {"refit_every": 30},
        "tft": {"kind": "tft", "input": "returns", "lookbacks": [5], "epochs": 1, "pooled": True},
    }
    study = new_study(table.rename(columns={"volume": COLUMN}), models=models)
    study.set({"horizon": 3, "inputs.returns.columns": [COLUMN]})
    assert "Glyph" not in study.dvc("repro")
    return study


@pytest.fixture(params=["finished", "crowded"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("width", [320, 375, 768, 1280])
def test_nothing_scrolls_sideways(visit, either, width):
    page = visit(either)
    page.set_viewport_size({"width": width, "height": 800})
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    too_wide = page.locator("html, .table, pre").evaluate_all(
        "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.outerHTML.slice(0, 80))"
    )
    assert too_wide == []


def test_the_page_is_whole_small_and_printable(visit, either):
    page = visit(either)
    widths = page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert len(widths) == len(list((either / "plots").glob("*/*.png"))) and all(widths)
    assert (either / "report.html").stat().st_size < 3_000_000
    assert page.pdf(format="A4").startswith(b"%PDF")


def test_the_numbers_are_those_in_metrics(visit, either):
    page = visit(either)
    shown = table_of(page, "scores").rename(columns={"Median ratio": "RMSE ratio"})
    files = {
        path.stem: json.loads(path.read_bytes()) for path in (either / "metrics/test").iterdir()
    }
    shown["Forecaster"] = shown["Forecaster"].str.removesuffix(" (untrained)")
    assert set(shown["Forecaster"]) == set(files)
    for row in shown.to_dict("records"):
        own = files[row["Forecaster"]]
        assert row["Verdict"] == own["verdict"].replace("_", " ")
        assert float(row["RMSE ratio"]) == pytest.approx(own["rmse_ratio"], abs=6e-5)
        for key in own.keys() & {"mae", "rmse"}:
            assert numbers([row[key.upper()]]) == pytest.approx([own[key]], rel=1e-4)
        if row["p-value"] not in ("", "< 0.001"):
            assert float(row["p-value"]) == pytest.approx(own["p_value"], abs=0.006)

    ahead = read_csv(either / "metrics/next.csv").query("horizon == 1")
    ahead = ahead[ahead["series"] == ahead["series"].iloc[0]]
    ahead = ahead[~ahead["model"].str.startswith("drift_")]
    shown = table_of(page, "next").head(len(ahead))
    for heading, key in [("Forecast", "forecast"), ("Range from", "lower"), ("Range to", "upper")]:
        assert numbers(shown[heading]) == pytest.approx(list(ahead[key]), rel=1e-5)

    split, text = json.loads((either / "metrics/split.json").read_bytes()), page.inner_text("main")
    for part in ("train", "validation", "test"):
        assert "{dates:,} dates\n{first} to {last}".format(**split[part]) in text
    assert json.loads((either / "metrics/provenance.json").read_bytes())["sha256"] in text


def test_the_overview_keeps_names_as_text_and_sorts(visit, crowded):
    page = visit(crowded)
    assert COLUMN in page.inner_text("#models")
    ridge = read_csv(crowded / "metrics/details/by_series.csv").query("model == 'ridge'")
    ridge = ridge.sort_values("rmse_ratio")
    assert set(ridge["series"]) == set(NAMES)
    heading = page.locator("#overview-table th button").get_by_text("ridge", exact=True)
    for expected in (ridge, ridge[::-1]):
        heading.click()
        shown = table_of(page, "overview")
        assert list(shown["Series"]) == list(expected["series"])
        assert numbers(shown["ridge"]) == pytest.approx(list(expected["rmse_ratio"]), abs=6e-5)


def test_layer_names_do_not_break_inside_a_word_on_a_phone(visit, crowded):
    page = visit(crowded)
    page.set_viewport_size({"width": 375, "height": 800})
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    broken = page.locator("#layers-tft-table td").evaluate_all(
        """cells => cells.filter(cell => {
            const range = document.createRange();
            range.selectNodeContents(cell);
            return range.getClientRects().length > cell.textContent.split(" ").length;
        }).map(cell => cell.textContent)"""
    )
    assert broken == []


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="There is no pdftotext on PATH.")
def test_a_sortable_table_has_its_headings_on_every_printed_page(visit, crowded):
    page = visit(crowded)
    page.locator("#overview-table").evaluate(
        """table => {
            table.parentElement.classList.add("long");
            table.querySelector("button").textContent = "extra heading";
            const body = table.tBodies[0];
            for (let n = 0; n < 100; n++) body.append(body.rows[0].cloneNode(true));
        }"""
    )
    printed = subprocess.check_output(["pdftotext", "-", "-"], input=page.pdf(format="A4"))
    assert printed.count(b"extra heading") > 1
    assert b"select a heading" not in printed


def test_a_removed_input_leaves_no_file_for_the_report_to_depend_on(study):
    shutil.copy(study / "models/inputs/returns.json", study / "models/inputs/removed.json")
    study.repro()
    assert [path.name for path in (study / "models/inputs").iterdir()] == ["returns.json"]
    assert "up to date" in study.dvc("status")


def test_dvc_plots_show_and_diff(study):
    study.dvc("plots", "show")
    assert "forecasts.png" in (study / "dvc_plots/index.html").read_text(encoding="utf-8")

    study.set({"plot.zoom": 10})
    assert study.repro() == {"plot", "report"}
    study.dvc("plots", "diff")
    plots = json.loads(study.dvc("plots", "diff", "--json"))
    assert "errors" not in plots
    assert len(plots["data"]["plots/test/forecasts.png"]) == 2
    chart = plots["data"]["Forecasts"][0]["content"]
    points = pd.DataFrame(chart["data"]["values"]).query("line == 'ridge'")
    assert points["rev"].value_counts().to_dict() == {"HEAD": 60, "workspace": 10}
    assert chart["encoding"]["x"]["field"] == "target_date"
    assert "<DVC_" not in json.dumps(chart)
