"""Add its sentences to an evaluation."""

from nextclose.reporting.outputs import Described, DescribedStanding, DescribedVerdicts
from nextclose.reporting.text import close, notes, ranking, volatility, wording
from nextclose.reporting.text.models import confidence_set_notes
from nextclose.scoring.results import Evaluation

# The modules that give a question's own `model_notes` and `warnings`.
OWN_SENTENCES = {"close": close, "ranking": ranking, "volatility": volatility}
# The notes that a question adds on the whole study.
OWN_NOTES = {"close": close.study_notes, "volatility": volatility.study_notes}
# The modules that stand in for `wording` and `notes`, for questions whose score is not an error.
OWN_WORDING = {"ranking": ranking}


def describe(result: Evaluation) -> Described:
    study, details = result.verdicts, dict(result.details)
    own_sentences = OWN_SENTENCES.get(study.question)
    words, noting = (OWN_WORDING.get(study.question, usual) for usual in (wording, notes))
    pairs = details["pairs"].to_dict("records")
    sentences = {(p["model"], p["other"]): words.pair_sentence(p, study) for p in pairs}
    details["pairs"] = details["pairs"].assign(sentence=list(sentences.values()))

    models = {}
    for name, own in study.models.items():
        about = noting.seed_notes(name, details["seeds"], study)
        about |= notes.untrained_notes(name, study)
        if own_sentences and own.verdict != "benchmark":
            about |= own_sentences.model_notes(name, details, study)
        sentence = words.verdict_sentence(name, study)
        models[name] = DescribedStanding(**dict(own), sentence=sentence, notes=about)
    warnings = own_sentences.warnings(details, study) if own_sentences else []
    own_notes = OWN_NOTES[study.question](details, study) if study.question in OWN_NOTES else {}
    described = DescribedVerdicts(
        **study.model_dump(exclude={"models"}),
        models=models,
        headline=words.headline(study),
        notes=confidence_set_notes(details["confidence_set"], study)
        | noting.study_notes(study)
        | own_notes,
        caveats=noting.caveats(study),
        inputs_compared=[sentences[pair] for pair in study.twins],
        warnings=warnings + notes.input_warnings(details),
    )
    return Described(
        described, result.scores, result.predictions, result.test_predictions, result.next, details
    )
