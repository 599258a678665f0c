"""Plot the validation comparison and the learning curves. Nothing here reads a test date."""

from stages.runtime import param, raw_param, run

from nextclose.core.tables import read_csv
from nextclose.questions.contract import load_question
from nextclose.reporting.plots import validation_plots as plots
from nextclose.reporting.plots.figures import write_pngs
from nextclose.reporting.settings import Dpi
from nextclose.reporting.style import Style


def main() -> None:
    dpi, question = param("plot.dpi", Dpi), load_question(raw_param)
    trials = read_csv("metrics/trials.csv")
    models, reference = tuple(trials["model"].unique()), (question.reference,)
    style = Style(models, reference, question.error_name, horizon=question.horizon)
    figures = {
        "comparison": plots.comparison(trials, style),
        "search": plots.search(trials, style),
        "learning_curves": plots.learning_curves(
            read_csv("metrics/learning_curves.csv"), trials, style
        ),
    }
    write_pngs("plots/validation", figures, dpi)
    print("Plots are in plots/validation; `dvc plots show` puts them on a page.")


if __name__ == "__main__":
    run(main)
