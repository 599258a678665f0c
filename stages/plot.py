"""Plot the data, the test forecasts and their diagnostics."""

from pathlib import Path

from stages.runtime import param, raw_param, run

from nextclose.core.files import read_json
from nextclose.core.tables import read_csv, write_csv
from nextclose.reporting.outputs import Described
from nextclose.reporting.plots.catalogue import figures_of, one_step_of
from nextclose.reporting.plots.figures import write_pngs
from nextclose.reporting.plots.timelines import timeline
from nextclose.reporting.settings import PlotSettings
from nextclose.reporting.style import Style


def main() -> None:
    prices, split = read_csv("data/clean/prices.csv"), read_json("metrics/split.json")
    settings, result = param("plot", PlotSettings), Described.load(Path("metrics"))
    style = Style.of(result.study, raw_param("data.currency"))
    series = settings.drawn(result.test_predictions["series"].unique())

    figures = figures_of(result, prices, split, style, series, settings.zoom)
    write_pngs("plots/test", figures, settings.dpi)

    near = one_step_of(result.test_predictions, series).tail(settings.zoom)
    lines = [style.observed_column, style.reference, *style.models]
    write_csv("plots/timelines/forecasts.csv", timeline(near, lines, style))
    gain = result.details["cumulative_gain"]
    write_csv("plots/timelines/gain.csv", timeline(gain, list(gain.columns[1:]), style))
    print("Plots are in plots/test; `dvc plots show` puts them on a page.")


if __name__ == "__main__":
    run(main)
