"""Check every model's params before any model trains.

DVC builds paths from a model's kind and input, so a slip in either would otherwise be reported
only as a missing file.
"""

from stages.runtime import raw_param, run

from nextclose.core.errors import StudyError
from nextclose.core.files import write_json, write_text
from nextclose.fitting.benchmarking import list_benchmarks
from nextclose.fitting.candidates import check_search
from nextclose.fitting.schedules import Schedule
from nextclose.models.contract import parse_model
from nextclose.questions.contract import load_question


def main() -> None:
    question, inputs = load_question(raw_param), list(raw_param("inputs"))
    models = {name: parse_model(name, block) for name, block in raw_param("models").items()}
    schedules = list(dict.fromkeys(map(Schedule.of, models.values())))
    benchmarks = [benchmark.name for benchmark in list_benchmarks(question, schedules)]
    for name, settings in models.items():
        question.check_model_name(name, benchmarks, "params.yaml: models.")
        check_search(name, settings)
        if settings.input not in inputs:
            raise StudyError(
                f"params.yaml: models.{name}.input is {settings.input!r}. "
                f"Use one of the inputs: {', '.join(inputs)}."
            )
    # Always the same bytes, so the stages that wait for this file do not rerun because of it.
    write_text("data/models_checked.txt", "The models in params.yaml are valid.\n")
    # The benchmarks depend on this alone, so another change to a model does not rerun them.
    write_json("data/schedules.json", [schedule.model_dump() for schedule in schedules])


if __name__ == "__main__":
    run(main)
