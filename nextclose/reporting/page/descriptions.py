"""The report's sentences on what each model is given, and how it is fitted."""

from collections import Counter

from nextclose.core.words import counted
from nextclose.reporting.page.results import Json, Model, Results
from nextclose.reporting.text.phrases import listing

# Longer lists of inputs are only counted.
NAMED = 6
# The most features that are named for one reason to leave them out.
NAMED_LEFT_OUT = 60
TARGETS = {
    "log_return": "log returns",
    "difference": "changes",
    "level": "levels",
    "log_variance": "logs of its variance",
}
STEPS = {
    "cov_select": "selection of those most correlated with the target",
    "zscore": "standard scaling",
    "minmax": "min-max scaling",
    "winsor": "clipping of extremes",
    "pca": "compression into principal components",
    "rank_by_date": "ranking among the series of each date",
    "zscore_by_date": "standard scaling among the series of each date",
}
DROPPED = {
    "empty": "no value on training rows",
    "constant": "constant on training rows",
    "duplicate": "a copy of another on training rows",
}
SCALERS = {
    "standard": "scaled by the mean and standard deviation",
    "minmax": "scaled by the lowest and highest value",
    "robust": "scaled by the median and quartiles",
}


def _extras(model: Model) -> str:
    """What a model is given beside the series' own past, as words that follow that."""
    groups = {
        "column": model.given.columns,
        "indicator": model.recipe["features"],
        "covariate": model.given.covariates,
    }
    extras = [
        f"the {noun}{'s' * (len(names) > 1)} {listing(names, NAMED)}"
        if len(names) <= NAMED
        else counted(len(names), noun)
        for noun, names in groups.items()
        if names
    ]
    return f", with {', and '.join(extras)}" if extras else ""


def contrast(pair: list[str], results: Results) -> str:
    """How the inputs of a `pair` of models differ."""
    one, other = (results.models[name] for name in pair)
    first, second = (TARGETS[m.recipe["target"]] + _extras(m) for m in (one, other))
    if first == second:
        first, second = (f"the input {model.given.name}" for model in (one, other))
    return f"{pair[0]} is given {first}; {pair[1]} is given {second}."


def given(model: Model) -> str:
    """What a model sees at each origin."""
    recipe, lookback = model.recipe, model.candidate["lookback"]
    gloss = " (roughly, percentage changes)" if recipe["target"] == "log_return" else ""
    sentences = [
        f"It sees the last {counted(lookback, 'observation')} of the series as "
        f"{TARGETS[recipe['target']]}{gloss}{_extras(model)}, {SCALERS[recipe['scaler']]} of the "
        "training rows."
    ]
    if set(model.given.fitted["forms"].values()) - {"level"}:
        sentences.append("A column that trends is given as its change from the row before.")
    if recipe["steps"]:
        steps = ", then ".join(STEPS[step["kind"]] for step in recipe["steps"])
        sentences.append(
            f"These go through {steps}; whatever a step learns comes from training rows."
        )
    if recipe["target"] in model.given.unselected:
        sentences.append("The series' own past was not among those selected.")
    if recipe["calendar"]:
        fields = listing([field.replace("_", " ") for field in recipe["calendar"]])
        sentences.append(f"It is also told the target date's {fields}.")
    if (features := len(model.record["features"])) > 1:
        sentences.append(f"That makes {features:,} numbers for each observation.")
    return " ".join(sentences)


def without_input(model: Model, several: bool) -> str:
    """What a model that has no input works from."""
    settings, fit = model.settings, model.fit
    if model.weights:
        shares = listing([f"{name} ({weight:.0%})" for name, weight in model.weights.items()], 12)
        learned = " These weights were learned on validation dates." * (
            settings["weights"] != "equal"
        )
        return f"It averages the forecasts of {shares}.{learned}"
    if "checkpoint" in settings:
        revision = f" at revision {fit['revision'][:12]}" if fit["revision"] else ""
        return (
            f"It sees up to {counted(settings['context'], 'observation')} of the series, and is "
            f"not trained here. Its weights are those of {settings['checkpoint']}{revision}, whose "
            f"SHA-256 begins {fit['sha256'][:12]}."
        )
    text = f"It sees the whole past of the series{', in logs' * fit.get('logarithmic', False)}."
    if "order" in fit:
        orders = Counter(map(_orders, model.candidate["fits"])).most_common(1)[0][0]
        text += f" Its {'most common ' * several}order is {orders}."
    return f"{text} {fitted(model, several)}"


def _orders(fit: Json) -> str:
    *seasonal, season = fit["seasonal_order"]
    return f"{tuple(fit['order'])}" + f", with {tuple(seasonal)} over a season of {season}" * any(
        seasonal
    )


def left_out(model: Model) -> list[tuple[str, int, str]]:
    """For each reason to leave features out: the reason, how many, and their names."""
    reasons: dict[str, list[str]] = {}
    for name, why in model.given.fitted["dropped"].items():
        reasons.setdefault(DROPPED[why["reason"]], []).append(name)
    if unselected := model.given.unselected:
        reasons["not selected"] = unselected
    return [(why, len(names), listing(names, NAMED_LEFT_OUT)) for why, names in reasons.items()]


def late(model: Model, results: Results) -> str | None:
    """The columns that reach a model but start after the series does, the latest first."""
    kept = model.given.kept
    entries = [e for e in results.covariates if e.name in kept and e.starts_late]
    if not entries:
        return None
    entries.sort(key=lambda entry: str(entry.first_known), reverse=True)
    names = listing([f"{entry.name} ({entry.first_known})" for entry in entries], NAMED)
    return f"Kept despite a late start, with the training mean standing in until then: {names}."


def fitted(model: Model, several: bool) -> str:
    """How many fits make up a model, and whether they are renewed during the test."""
    settings, sentences = model.settings, []
    if several:
        pooled = settings.get("pooled")
        sentences.append("One fit serves all series." if pooled else "Each series has its own fit.")
    if (seeds := len({fit["seed"] for fit in model.candidate["fits"]})) > 1:
        sentences.append(f"Its forecast is the average of {seeds} fits from different seeds.")
    if every := settings["refit_every"]:
        rows = settings["refit_window"]
        span = f"the latest {rows:,} rows" if rows else "all rows"
        sentences.append(
            f"During the test it is refitted every {counted(every, 'date')} on {span} known by "
            "then, with its settings frozen."
        )
    else:
        sentences.append("Its weights stay fixed throughout the test.")
    return " ".join(sentences)
