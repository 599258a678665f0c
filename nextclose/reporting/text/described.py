"""Add its sentences to an evaluation."""

from nextclose.reporting.outputs import Described, DescribedStanding, DescribedVerdicts
from nextclose.reporting.text import close, wording
from nextclose.reporting.text.models import confidence_set_notes
from nextclose.scoring.results import Evaluation

# The modules that give a question's own `model_notes` and `warnings`.
OWN_SENTENCES = {"close": close}


def describe(result: Evaluation) -> Described:
    study, details = result.verdicts, dict(result.details)
    own_sentences = OWN_SENTENCES.get(study.question)
    pairs = details["pairs"].to_dict("records")
    sentences = {(p["model"], p["other"]): wording.pair_sentence(p, study) for p in pairs}
    details["pairs"] = details["pairs"].assign(sentence=list(sentences.values()))

    models = {}
    for name, own in study.models.items():
        notes = wording.seed_notes(name, details["seeds"], study)
        notes |= wording.untrained_notes(name, study)
        if own_sentences and own.verdict != "benchmark":
            notes |= own_sentences.model_notes(name, details, study)
        sentence = wording.verdict_sentence(name, study)
        models[name] = DescribedStanding(**dict(own), sentence=sentence, notes=notes)
    warnings = own_sentences.warnings(details, study) if own_sentences else []
    described = DescribedVerdicts(
        **study.model_dump(exclude={"models"}),
        models=models,
        headline=wording.headline(study),
        notes=confidence_set_notes(details["confidence_set"], study) | wording.study_notes(study),
        caveats=wording.caveats(study),
        inputs_compared=[sentences[pair] for pair in study.twins],
        warnings=warnings + wording.input_warnings(details),
    )
    return Described(
        described, result.scores, result.predictions, result.test_predictions, result.next, details
    )
