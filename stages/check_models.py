"""Check every model's params before any model trains, and write what its rows are made from.

DVC builds a path from a model's kind, so a slip there would otherwise be reported only as a missing
file. It cannot refer to keys that some models lack, so later stages depend on the model's plan.
"""

from stages.runtime import param, raw_param, run

from nextclose.core.errors import StudyError
from nextclose.core.files import prune, read_json, write_json
from nextclose.core.schedules import Schedule
from nextclose.fitting.benchmarking import Season, list_benchmarks
from nextclose.fitting.candidates import check_search
from nextclose.fitting.ensembles import check_members
from nextclose.inputs.recipes import InputSettings
from nextclose.models.contract import ModelSettings, parse_model
from nextclose.questions.contract import load_question


def main() -> None:
    question, inputs = load_question(raw_param), list(raw_param("inputs"))
    prune("models/inputs", inputs, "*.json")
    season: int | None = param("evaluate.season", Season)  # type: ignore[arg-type]
    models = {name: parse_model(name, block) for name, block in raw_param("models").items()}
    schedules = list(dict.fromkeys(map(Schedule.of, models.values())))
    benchmarks = [benchmark.name for benchmark in list_benchmarks(question, schedules)]
    for name, settings in models.items():
        question.check_model_name(name, benchmarks, "params.yaml: models.")
        check_search(name, settings)
        check_members(name, models)
        question.check_model(name, settings)
        if settings.input is None:
            plan = {"input": None, "season": season}
        elif settings.input in inputs:
            plan = {"input": read_json(f"models/inputs/{settings.input}.json")}
            _check_refits(name, settings, param(f"inputs.{settings.input}", InputSettings))
        else:
            raise StudyError(
                f"params.yaml: models.{name}.input is {settings.input!r}. "
                f"Use one of the inputs: {', '.join(inputs)}."
            )
        write_json(f"data/plans/{name}.json", plan | {"lookbacks": sorted(set(settings.lookbacks))})
    # DVC copies a stage's params into dvc.lock, and rewrites that file after every stage. It stays
    # shorter, and each stage quicker, if the stages that need every model read them from here.
    write_json("data/models.json", raw_param("models"))
    # The benchmarks depend on this alone, so another change to a model does not rerun them.
    write_json("data/schedules.json", [schedule.model_dump() for schedule in schedules])


def _check_refits(name: str, settings: ModelSettings, recipe: InputSettings) -> None:
    if settings.refit_every and not settings.always_pooled() and recipe.compares_series:
        raise StudyError(
            f"params.yaml: models.{name} is refitted to each series alone, but its input "
            "compares the series on each date. Set pooled: true, or refit_every: null."
        )


if __name__ == "__main__":
    run(main)
