"""Plot the data, the test forecasts and their diagnostics."""

from stages.runtime import param, raw_param, run

import pandas as pd

from nextclose.core.files import read_json
from nextclose.core.tables import read_csv, write_csv
from nextclose.reporting.plots import forecast_plots, score_plots
from nextclose.reporting.plots.figures import write_pngs
from nextclose.reporting.plots.timelines import timeline
from nextclose.reporting.settings import PlotSettings
from nextclose.reporting.style import Style


def main() -> None:
    settings = param("plot", PlotSettings)
    verdicts, split = read_json("metrics/verdicts.json"), read_json("metrics/split.json")
    models = [name for name in verdicts["models"] if name not in verdicts["benchmarks"]]
    style = Style.of(models, raw_param("data.kind"), raw_param("data.currency"))
    tested = read_csv("metrics/test_predictions.csv")
    series, coverage = settings.drawn(tested["series"].unique()), verdicts["coverage"]
    tested = tested[(tested["series"] == series) & (tested["horizon"] == 1)]
    gain = _detail("cumulative_gain")

    figures = {
        "history": forecast_plots.history(read_csv("data/clean/prices.csv"), split, style, series),
        "all_splits": forecast_plots.all_splits(
            read_csv("metrics/predictions.csv"), split, style, series
        ),
        "forecasts": forecast_plots.forecasts(tested, style, settings.zoom, coverage),
        "intervals": forecast_plots.intervals(tested, style, coverage),
        "predicted_against_actual": forecast_plots.predicted_against_actual(tested, style),
        "ratios": score_plots.ratios(verdicts, style),
        "spread": score_plots.spread(read_csv("metrics/scores.csv"), style),
        "horizons": score_plots.horizons(_detail("horizons"), style),
        "cumulative_gain": score_plots.cumulative_gain(gain, style),
        "periods": score_plots.periods(_detail("periods"), style),
        "equity": score_plots.equity(_detail("equity"), style),
        "importance": score_plots.importance(_detail("importance"), style),
        "attention": score_plots.attention(_detail("attention"), style),
    }
    write_pngs("plots/test", figures, settings.dpi)

    lines = ["observed_close", "persistence", *models]
    write_csv("plots/timelines/forecasts.csv", timeline(tested.tail(settings.zoom), lines, style))
    write_csv("plots/timelines/gain.csv", timeline(gain, list(gain.columns[1:]), style))
    print("Plots are in plots/test; `dvc plots show` puts them on a page.")


def _detail(name: str) -> pd.DataFrame:
    return read_csv(f"metrics/details/{name}.csv")


if __name__ == "__main__":
    run(main)
