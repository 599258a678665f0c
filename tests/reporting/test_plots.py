import io
import subprocess
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text
from PIL import Image

from nextclose.core.errors import StudyError
from nextclose.reporting.plots import forecast_plots, validation_plots
from nextclose.reporting.plots.figures import WIDTH, Numbers, png, styled
from nextclose.reporting.settings import PlotSettings
from nextclose.reporting.style import Style

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def lines(axes, label):
    return [line for line in axes.get_lines() if line.get_label() == label]


@styled()
def assert_readable(figure):
    """Every axis is named, no text runs off the figure, and no two dates or numbers collide."""
    figure.draw_without_rendering()
    texts = [text for legend in figure.legends for text in legend.get_texts()]
    for axes in figure.axes:
        low, high = sorted(axes.get_xlim())
        ticks = [t for t in axes.get_xticklabels() if low <= t.get_position()[0] <= high]
        for one, other in combinations(ticks, 2):
            assert not one.get_window_extent().overlaps(other.get_window_extent()), (one, other)
        low, high = sorted(axes.get_ylim())
        rows = [t for t in axes.get_yticklabels() if low <= t.get_position()[1] <= high]
        assert ticks and rows, axes.get_title("left")
        texts += [*ticks, *rows, axes.xaxis.label, axes.yaxis.label, axes._left_title]
    assert figure.axes[-1].get_xlabel()
    for text in texts:
        box = text.get_window_extent()
        assert box.x0 >= 0 and box.x1 <= WIDTH * figure.dpi, text


def trials_of(lookbacks, ratios, model="ridge", **searched):
    table = pd.DataFrame({"model": model, "lookback": lookbacks, "rmse_ratio": ratios})
    table = table.assign(**{f"searched.{key}": values for key, values in searched.items()})
    table["settings"] = "lookback " + table["lookback"].astype(str)
    return table.assign(candidate=table.index, chosen=table.index == np.argmin(ratios))


def test_forecasts_are_drawn_on_their_target_dates(scored, prices):
    study = scored(prices(), {"ridge": 0.0, "lstm": 0.5}, horizon=3, unit="EUR")
    tested = study.result.test_predictions
    _, near = study.figures(zoom=20)["forecasts"].axes
    last = tested[tested["horizon"] == 1].tail(20)
    for label, column in [("observed", "observed_close"), ("lstm", "lstm"), ("ridge", "ridge")]:
        (line,) = lines(near, label)
        np.testing.assert_array_equal(line.get_xdata(), last["target_date"])
        np.testing.assert_array_equal(line.get_ydata(), last[column])
    assert near.get_ylabel() == "Close (EUR)"
    assert near.collections[0].get_label() == "90% range, lstm"


def test_a_long_stretch_shows_every_forecast_once(scored, prices):
    study = scored(prices(), {"ridge": 0.0, "lstm": 0.5, "tft": 0.2})
    table = study.result.predictions
    (axes,) = forecast_plots.all_splits(table, study.split, study.style).axes
    drawn = np.concatenate([line.get_ydata() for line in lines(axes, "tft")])
    assert sorted(drawn) == sorted(table["tft"])


def test_training_dates_without_forecasts_take_no_room(scored, prices):
    study = scored(prices())
    table = study.result.predictions
    later = table[table["target_date"] > study.split["train"]["last"]]
    figure = forecast_plots.all_splits(later, study.split, study.style)
    assert_readable(figure)
    assert [patch.get_label() for patch in figure.axes[0].patches] == ["validation", "test"]


def test_changes_are_measured_from_the_origin(scored, prices):
    study = scored(prices(), {"lstm": 0.5})
    figure = study.figures()["predicted_against_actual"]
    (points,) = lines(figure.axes[1], "lstm")
    np.testing.assert_allclose(points.get_ydata(), 0.5 * points.get_xdata())
    assert figure.axes[1].get_xlim() == figure.axes[1].get_ylim()


def test_a_model_has_one_colour_in_every_plot(scored, prices):
    study = scored(prices(series=("A", "B")), {"zeta": 0.1, "alpha": 0.2}, horizon=2)
    trials = pd.concat([trials_of([5], [1.0], name) for name in ("zeta", "alpha")])
    validation = validation_plots.comparison(trials, Style(("zeta", "alpha")))
    colours = {
        (line.get_label(), to_hex(line.get_color()))
        for figure in [validation, *study.figures().values()]
        for axes in figure.axes
        for line in axes.get_lines()
        if line.get_label() in ("zeta", "alpha")
    }
    assert colours == {("zeta", "#0072b2"), ("alpha", "#d55e00")}


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda t: t.assign(close=t["close"] * 1e-8), id="tiny"),
        pytest.param(lambda t: t.assign(close=t["close"] * 1e7), id="huge"),
        pytest.param(lambda t: t.assign(close=7.0), id="constant"),
        pytest.param(lambda t: t.head(30), id="30 rows"),
        pytest.param(
            lambda t: t.assign(date=pd.date_range("1890", periods=400, freq="QS", unit="us")),
            id="a century",
        ),
    ],
)
def test_awkward_series_are_readable(scored, prices, change):
    models = {"ridge": 0.0, "a_model_with_a_rather_long_name_indeed": -3.0}
    for figure in scored(change(prices()[["series", "date", "close"]]), models).figures().values():
        assert_readable(figure)


@pytest.mark.parametrize("name", ["$x^$", "<script>", "=1+1", "삼성전자 貴州茅台 𓀀", "W" * 80])
def test_names_stay_text(scored, prices, name):
    explained = {"tft": {"importance": {name: 0.7, "other": 0.3}, "attention": [0.5, 0.5]}}
    study = scored(prices(120, series=(name,)), {"tft": 0.1}, unit=name, facts=explained)
    history, importance = map(study.figures().get, ["history", "importance"])
    for figure in (history, importance):
        assert_readable(figure)
    assert history.axes[0].get_title("left").startswith(name[:11])
    assert importance.axes[0].get_yticklabels()[0].get_text().startswith(name[:11])


def test_plots_follow_the_study(scored, prices):
    optional = {"spread", "horizons", "equity", "importance", "attention"}
    assert optional & set(scored(prices(), kind="quantity").figures()) == set()
    many = scored(prices(series=tuple("ABCDE")), horizon=2).figures()
    assert optional & set(many) == {"spread", "horizons", "equity"}
    assert len(lines(many["spread"].axes[0], "ridge")[0].get_xdata()) == 5


def test_the_best_and_worst_series_are_named(scored, prices):
    study = scored(prices(series=tuple("ABCDE")), {"ridge": 0.0})
    ratios = study.result.details["by_series"].query("model == 'ridge'").index
    study.result.details["by_series"].loc[ratios, "rmse_ratio"] = [1.0, 0.8, 1.1, 1.3, 0.9]
    (axes,) = study.figures()["spread"].axes
    assert [(text.get_text(), text.xy[0]) for text in axes.texts] == [("B", 0.8), ("D", 1.3)]


def test_text_is_ten_pixels_high_on_a_phone(scored, prices):
    phone = 375
    for figure in scored(prices(series=("A", "B"))).figures().values():
        points = min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text())
        assert points / 72 * phone / figure.get_figwidth() >= 10


def test_a_failed_model_does_not_flatten_the_others(scored, prices):
    study = scored(prices(), {"ridge": 0.1, "levels": -5.0})
    whole, near = study.figures()["cumulative_gain"].axes
    assert lines(whole, "levels") and lines(near, "ridge") and not lines(near, "levels")


def test_every_trial_of_a_large_search_is_plotted_on_a_short_figure():
    lookbacks, alphas = np.repeat(range(5, 55, 5), 20), np.tile(10.0 ** np.arange(-5, 15), 10)
    ratios = np.random.default_rng(0).uniform(0.99, 1.01, 200)
    trials = trials_of(lookbacks, ratios, alpha=alphas, of_another_model=np.nan)
    style = Style(("ridge",))
    comparison, search = (
        validation_plots.comparison(trials, style),
        validation_plots.search(trials, style),
    )
    drawn = np.concatenate([line.get_xdata() for line in lines(comparison.axes[0], "ridge")])
    assert sorted(drawn) == sorted(trials["rmse_ratio"])
    assert comparison.get_figheight() < 5
    assert [axes.get_xlabel() for axes in search.axes] == ["lookback", "alpha"]
    assert [tick.get_text() for tick in search.axes[0].get_xticklabels()][:2] == ["5", "10"]
    for figure in (comparison, search):
        assert_readable(figure)


def test_learning_curves_with_and_without_validation():
    trials, style = trials_of([5, 9], [1.1, 1.0], "lstm"), Style(("lstm",))
    curves = pd.DataFrame(
        {
            "model": "lstm",
            "candidate": [0, 0, 1, 1, 1],
            "epoch": [0, 1, 0, 1, 2],
            "train_loss": [np.nan, 0.9, np.nan, 0.8, 0.7],
            "validation_loss": [1.0, 0.5, 1.0, 0.8, 0.9],
        }
    )
    figure = validation_plots.learning_curves(curves, trials, style)
    assert lines(figure.axes[1], "lowest")[0].get_xydata().tolist() == [[1, 0.8]]
    assert_readable(figure)
    alone = validation_plots.learning_curves(curves.assign(validation_loss=np.nan), trials, style)
    assert len(alone.axes) == 1
    assert validation_plots.learning_curves(curves.head(0), trials, style) is None
    assert validation_plots.search(trials, style) is None


@pytest.mark.parametrize(
    ("ticks", "labels"),
    [
        ([2000, 2500], ["2,000", "2,500"]),
        ([0.9995, 1.0], ["0.9995", "1.0000"]),
        ([-0.2, 1e-17, 0.2], ["−0.2", "0", "0.2"]),
        ([1.2e9, 1.4e9], ["1.2B", "1.4B"]),
        ([1.0e-6, 1.5e-6], ["1.0e−6", "1.5e−6"]),
    ],
)
def test_tick_labels(ticks, labels):
    assert Numbers().format_ticks(ticks) == labels


def test_bytes_repeat_whatever_the_users_matplotlib_settings(scored, prices):
    study = scored(prices())

    def drawn():
        return png(study.figures()["forecasts"], 100)

    plain = drawn()
    with matplotlib.rc_context({"lines.linewidth": 9, "font.size": 30, "text.usetex": True}):
        assert drawn() == plain
    image = Image.open(io.BytesIO(plain))
    assert (image.width, list(image.info)) == (520, ["dpi"])
    assert image.convert("RGB").getpixel((0, 0)) == (255, 255, 255)


def test_an_unknown_series_is_refused_with_the_choices():
    assert PlotSettings().drawn(["A", "B"]) == "A"
    assert PlotSettings(series="B").drawn(["A", "B"]) == "B"
    with pytest.raises(StudyError, match=r"plot\.series is 'C'.*one of A, B\."):
        PlotSettings(series="C").drawn(["A", "B"])


@pytest.mark.parametrize(
    ("stages", "slow"),
    [("plot, stages.plot_validation", "matplotlib.pyplot"), ("report", "matplotlib")],
)
def test_stages_skip_slow_imports(pytestconfig, stages, slow):
    code = f"import sys, stages.{stages}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath)
    assert not {slow, "scipy", "statsmodels", "tensorflow"} & set(loaded.decode().split())
