"""A new study's params: the defaults, with a preset laid over them."""

from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap

from nextclose.core.errors import StudyError
from nextclose.project import params_file

FOLDER = Path(__file__).parent.parent / "presets"


def read_preset(name: str) -> dict[str, Any]:
    names = sorted(file.stem for file in FOLDER.glob("*.yaml"))
    if name not in names:
        raise StudyError(f"There is no preset called {name!r}. Use one of {', '.join(names)}.")
    return dict(params_file.load((FOLDER / f"{name}.yaml").read_text(encoding="utf-8")))


def apply_preset(params: CommentedMap, preset: dict[str, Any]) -> None:
    """The preset's inputs and models replace the default ones; other sections merge by key.

    Each block starts from the default one of its kind, if there is one, so that every key stays
    spelled out and commented.
    """
    by_kind = {block["kind"]: block for block in params["models"].values()}
    by_kind[None] = next(iter(params["inputs"].values()))  # an input has no kind
    for section, value in preset.items():
        if section in ("inputs", "models"):
            for name in list(params[section]):
                del params[section][name]
            for name, block in value.items():
                default = by_kind.get(block.get("kind"), block)
                params[section][name] = params_file.duplicate(default, block)
                params[section][name].fa.set_block_style()
        elif section == "comment_after_models":
            following = list(params)[list(params).index("models") + 1]
            params.yaml_set_comment_before_after_key(following, before=value, indent=2)
        elif isinstance(value, dict):
            params_file.update(params[section], value)
        else:
            params[section] = value


def adapt_to_data(params: CommentedMap, new_kind: bool, new_covariates: bool) -> list[str]:
    """Change the inputs and models as the data requires, and say what was changed."""
    lines = []
    on_returns = [b for b in params["inputs"].values() if b.get("target") == "log_return"]
    if new_kind and params["data"]["kind"] == "quantity" and on_returns:
        for block in on_returns:
            block["target"] = "difference"
        lines.append("A quantity may be zero or negative, so inputs now have target: difference.")
    if new_covariates and not uses_covariates(params):
        twins = ", ".join(_add_covariate_twins(params))
        lines.append(f"Added twins of the models that also see the covariates: {twins}.")
    return lines


def add_holidays(params: CommentedMap) -> list[str]:
    """Once a study has a calendar, the inputs that have calendar fields get its holidays too."""
    lacking = {
        name: block["calendar"]
        for name, block in params["inputs"].items()
        if block.get("calendar") and "holidays" not in block["calendar"]
    }
    for fields in lacking.values():
        fields.append("holidays")
    return [f"Added holidays to inputs.{name}.calendar." for name in lacking]


def uses_covariates(params: CommentedMap) -> bool:
    return any(block.get("covariates") for block in params["inputs"].values())


def _add_covariate_twins(params: CommentedMap) -> list[str]:
    """Give each model a twin that also sees the covariates, and return the twins' names.

    A twin differs in nothing else, so comparing the two says whether the covariates help.
    """
    inputs, models = params["inputs"], params["models"]
    for name in list(inputs):
        inputs[f"{name}_covariates"] = params_file.duplicate(inputs[name], {"covariates": ["*"]})
    twins = {
        f"{name}_covariates": params_file.duplicate(
            block, {"input": f"{block['input']}_covariates"}
        )
        for name, block in models.items()
        if "input" in block
    }
    for name, block in twins.items():
        models[name] = block
    return list(twins)
