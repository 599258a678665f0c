"""In a browser, the headline, the tables and the charts of a report tell the same story."""

import base64
import re

import numpy as np
import pytest

from nextclose.reporting.page.report import render
from nextclose.reporting.plots import forecast_plots
from nextclose.reporting.plots.figures import png
from nextclose.reporting.style import COLOURS
from tests.reporting.pages import numbers, table_of

pytestmark = pytest.mark.slow

NAMES = ("A", "B", "<b>C</b>", "D", "E")
STUDIES = {
    "one series": (NAMES[:1], {}),
    "many series": (NAMES, {}),
    "several horizons": (NAMES, {"horizon": 3}),
    "refits": (NAMES[:1], {"facts": {"good": {"schedule": {"refit_every": 20}}}}),
}
# The share of the way to the true value that each model goes.
FORESIGHT = {"mixed": 0.0, "good": 0.1, "bad": -0.3}


@pytest.fixture(scope="module")
def made(scored, prices, tmp_path_factory):
    """`made(name)` gives one of the `STUDIES`, its figures, and the folder that has its report."""
    studies = {}

    def make(name):
        if name not in studies:
            series, options = STUDIES[name]
            study = scored(prices(series=series), FORESIGHT, noisy=["mixed"], **options)
            figures, folder = study.figures(), tmp_path_factory.mktemp("report")
            charts = figures.keys() & {"ratios", "spread", "horizons", "equity"}
            page = render(study.results(plots={key: png(figures[key], 50) for key in charts}))
            (folder / "report.html").write_text(page, encoding="utf-8")
            studies[name] = study, figures, folder
        return studies[name]

    return make


def plotted(page, figure, label, panel=0):
    """The points of the line `label` in a `figure`, which must be on the page."""
    source = "data:image/png;base64," + base64.b64encode(png(figure, 50)).decode()
    assert source in page.locator("img").evaluate_all("images => images.map(image => image.src)")
    (line,) = (line for line in figure.axes[panel].get_lines() if line.get_label() == label)
    return line.get_xydata()


@pytest.mark.parametrize("name", STUDIES)
def test_headline_table_and_chart_agree(made, visit, name):
    _, figures, folder = made(name)
    page = visit(folder)
    table = table_of(page, "scores").set_index("Forecaster")
    ratios = table.filter(like="ratio").iloc[:, 0].astype(float)
    assert ("drift_refit_20" in table.index) == (name == "refits")
    assert list(table.index[table["Verdict"] == "better"]) == ["good"]
    assert ", good beat persistence and drift" in page.inner_text(".lead")

    sentences = page.locator("#verdict-list li").all_inner_texts()
    assert sentences[1] in page.inner_text(".lead")
    for model, sentence in zip(FORESIGHT, sentences, strict=True):
        assert re.findall(r"\(p (?:= )?(.*?)\)", sentence) == [table.loc[model, "p-value"]]
        size, side = re.search(r"was ([\d.]+)% (above|below)", sentence).groups()
        said = 1 + float(size) / 100 * (1 if side == "above" else -1)
        assert said == pytest.approx(ratios[model], abs=6e-4)
        assert plotted(page, figures["ratios"], model)[0, 0] == pytest.approx(
            ratios[model], abs=6e-5
        )

    if "spread" in figures:
        each = table_of(page, "overview")["mixed"].astype(float)
        assert table.loc["mixed", "Series ahead"] == f"{(each < 1).sum()} of 5"
        assert each.median() == ratios["mixed"]
        dots = plotted(page, figures["spread"], "mixed")[:, 0]
        assert dots == pytest.approx(sorted(each), abs=6e-5)
    if "horizons" in figures:
        steps = table_of(page, "horizons").query("Model == 'mixed'")["Median ratio"]
        line = plotted(page, figures["horizons"], "mixed")[:, 1]
        assert line == pytest.approx(numbers(steps), abs=6e-5)
        assert "steps 1 to 3" in page.inner_text("#answer h2")
        assert list(table_of(page, "splits"))[-1] == "Test, step 1"


@pytest.mark.parametrize("name", STUDIES)
def test_the_trading_text_tables_and_chart_show_one_portfolio(made, visit, name):
    _, figures, folder = made(name)
    page = visit(folder)
    tables = [table_of(page, key).set_index("Rule")["Return"] for key in ("trading", "best-case")]
    for model, text in zip(FORESIGHT, page.locator("#trading li").all_inner_texts(), strict=True):
        shown = [table[rule] for table in tables for rule in (model, "buy and hold")]
        assert re.findall(r"[+-][\d.,]+%", text) == shown
    for panel, table in enumerate(tables):
        for rule, text in table.items():
            assert f"{plotted(page, figures['equity'], rule, panel)[-1, 1] - 1:+z,.1%}" == text


@pytest.mark.parametrize("size", [(375, 812), (1280, 720)])
def test_the_first_screen_has_the_contents_and_the_gain_ruled_out(made, visit, size):
    page = visit(made("many series")[2])
    page.set_viewport_size({"width": size[0], "height": size[1]})
    for part in ("nav", "#ruled-out"):
        box = page.locator(part).bounding_box()
        assert box["x"] >= 0 and box["y"] + box["height"] <= size[1]


def test_picking_a_series_shows_its_chart_and_next_forecasts(made, visit):
    study, _, folder = made("several horizons")
    page, tested, ahead = visit(folder), study.result.test_predictions, study.result.next
    worst = study.results().ratios_by_series["good"].sort_values(kind="stable").index[-1]
    ways = [
        (NAMES[2], lambda: page.select_option("#picker select", NAMES[2])),
        (worst, page.get_by_role("button", name="worst").click),
        ("B", page.locator("#overview-table").get_by_text("B", exact=True).click),
    ]
    for series, pick in ways:
        pick()
        assert page.input_value("#picker select") == series
        own = ahead[(ahead["series"] == series) & (ahead["horizon"] != 2)]
        own, shown = own.sort_values("horizon", kind="stable"), table_of(page, "next")
        assert list(shown["Forecaster"]) == list(own["model"])
        assert numbers(shown["Range to"]) == pytest.approx(list(own["upper"]), rel=1e-5)
        assert shown["Forecast"].iloc[0] in page.inner_text("#next-origin")

        rows = tested[(tested["series"] == series) & (tested["horizon"] == 1)].tail(60)
        for line in ("observed_close", "bad"):
            points = page.get_attribute(f"polyline[data-name={line}]", "points").split()
            heights = [float(point.split(",")[1]) for point in points]
            assert np.corrcoef(heights, rows[line])[0, 1] == pytest.approx(-1)


def test_a_band_is_visible_in_every_model_colour(scored, prices, browser):
    study = scored(prices(), {f"m{n}": 0.0 for n in range(len(COLOURS))})
    page = browser.new_page()
    for model in study.style.models:
        figure = forecast_plots.forecasts(study.result.test_predictions, study.style, 9, model, 0.9)
        image, axes = base64.b64encode(png(figure, 100)).decode(), figure.axes[1]
        # A point just inside the band's upper edge, midway between two dates.
        two = study.result.test_predictions.iloc[-4:-2]
        when = axes.convert_xunits(two["target_date"].mean())
        x, y = axes.transData.transform((when, two[f"{model}_upper"].mean()))
        page.set_content(f'<img src="data:image/png;base64,{image}">')
        pixel = page.locator("img").evaluate(
            """(image, [x, y]) => {
                const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
                canvas.drawImage(image, 0, 0);
                return [...canvas.getImageData(x, image.height - y + 5, 1, 1).data].slice(0, 3);
            }""",
            [x, y],
        )
        colour = np.array(list(bytes.fromhex(study.style.pen(model).colour[1:])))
        assert pixel == pytest.approx(0.8 * 255 + 0.2 * colour, abs=22) and min(pixel) < 230, model
    page.close()
