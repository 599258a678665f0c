"""Check every model's params before any model trains.

DVC builds paths from a model's kind and input, so a slip in either would otherwise be reported
only as a missing file.
"""

from stages.runtime import raw_param, run

from nextclose.core.errors import StudyError
from nextclose.core.files import write_text
from nextclose.fitting.candidates import check_search
from nextclose.models.contract import parse_model
from nextclose.questions.contract import load_question


def main() -> None:
    question, inputs = load_question(raw_param), list(raw_param("inputs"))
    for name, block in raw_param("models").items():
        question.check_model_name(name, question.benchmarks(), "params.yaml: models.")
        settings = parse_model(name, block)
        check_search(name, settings)
        if settings.input not in inputs:
            raise StudyError(
                f"params.yaml: models.{name}.input is {settings.input!r}. "
                f"Use one of the inputs: {', '.join(inputs)}."
            )
    # Always the same bytes, so the stages that wait for this file do not rerun because of it.
    write_text("data/models_checked.txt", "The models in params.yaml are valid.\n")


if __name__ == "__main__":
    run(main)
