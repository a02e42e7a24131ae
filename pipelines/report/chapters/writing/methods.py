"""The methods paragraphs on writing."""

from collections.abc import Mapping

import pandas as pd

from mixdiag.features.text.languages import LANGUAGES
from mixdiag.plots.drawing import Facts
from mixdiag.plots.topics import corrected
from mixdiag.plots.wording import counted, joined, quoted, sentences, span, when
from pipelines.report.chapters.groups import design_methods
from pipelines.report.results import Results


def paragraph(results: Results) -> str:
    facts = results.facts
    size = f"{facts['n_documents']:,} texts with {facts['n_tokens']:,} tokens of {facts['n_words']:,} terms"
    return "\n".join([_text(facts, size), _model(results, str(facts["n_topics"])), _effects(results)])


def paragraph_of_prompts(results: Results, prompts: Mapping[str, Results]) -> str:
    largest = max(prompts.values(), key=lambda own: own.facts["n_documents"])
    n_topics = span(pd.Series([own.facts["n_topics"] for own in prompts.values()]), str)
    texts = sentences(
        f"The texts of each of {len(prompts)} prompts were analysed apart, with p-values also adjusted over them.",
        _text(largest.facts, counted(results.facts["n_documents"], "text")),
    )
    return "\n".join([texts, _model(largest, n_topics), _effects(largest)])


def _text(facts: Facts, size: str) -> str:
    settings = facts["settings"]
    if not (analyzer := settings.get("analyzer")):
        return f"The topic model was fitted to ready word counts: {size}."
    language = analyzer["language"]
    has_language = language != "none"
    steps = {
        "freed of markup": analyzer.get("strip_markup"),
        "lower-cased": True,
        "corrected for spelling": analyzer["spelling"],
        "stripped of stop words": (analyzer["stop_words"] and has_language) or analyzer["stop"],
        "lemmatised": analyzer["lemmas"] and has_language,
        "stemmed": analyzer["stems"] and has_language,
        "searched for two-word phrases": analyzer["phrases"],
    }
    rare = [f"by fewer than {settings['min_students']} students"] * ((settings["min_students"] or 0) > 1)
    rare += [f"fewer than {settings['min_count']} times"] * (settings["min_count"] > 1)
    dropped = [f"fewer than {settings['min_length']} terms" if settings["min_length"] > 1 else "no term left"]
    dropped += [f"a score under {settings['min_score']}"] * (settings["min_score"] is not None)
    texts = f"Texts, in {LANGUAGES[language].title()}," if language in LANGUAGES else "Texts"
    return sentences(
        f"{texts} were {joined((step for step, done in steps.items() if done), 9)}.",
        analyzer.get("negation") and has_language and "Negation was kept.",
        (analyzer["keep"] or analyzer["stop"] or analyzer["merge"])
        and "Lists of words to keep, drop or merge were applied.",
        rare and f"Terms used {' or '.join(rare)} were dropped.",
        analyzer.get("drop_non_answers") and "Non-answers, such as “I don’t know”, were counted apart.",
        f"Texts with {' or '.join(dropped)} were left out. The analysis used {size}.",
        facts["sources"] and "Borrowing from the sources was measured as shared runs of 4 words or more.",
    )


def _model(results: Results, n_topics: str) -> str:
    facts, terms = results.facts, results.facts["terms"][1:]
    role = "shaped the topics and their prevalence" if facts["joint"] else "entered once the topics’ words were fixed"
    stable = results.tables["topic_summary"].reindex(columns=["stable"])["stable"]
    return sentences(
        f"A structural topic model (Roberts et al., 2019) with {n_topics} topics was fitted by variational EM "
        f"from {when(facts['starts'] > 1, 'the consensus of ')}{counted(facts['starts'], 'start')}"
        + when(facts["smoothing"], f", with topic words smoothed by {facts['smoothing']:.2g} pseudo-counts")
        + ("." if facts["converged"] else "; it did not converge."),
        terms and f"The prevalence terms ({joined(terms, 20)}) {role}.",
        facts["content"] and f"Topic words were allowed to differ by {facts['content']}.",
        facts["search"]
        and f"The number of topics was chosen among {span(results.tables['search']['n_topics'], str)}, by this rule. "
        f"{facts['search']['rule']}",
        stable.notna().any()
        and f"A topic counted as stable if it recurred in each of {facts['resamples']} refits without a "
        "random fifth of the students; findings were drawn only from stable topics.",
        "Topics were described by semantic coherence (Mimno et al., 2011), exclusivity, and their frequent and "
        "exclusive words (FREX; Bischof & Airoldi, 2012).",
        "score_prediction" in results.tables
        and "The score was predicted from topics, length and words by ridge regression (Hoerl & Kennard, 1970), "
        "cross-validated by student.",
    )


def _effects(results: Results) -> str:
    effects = corrected(results.tables["effects"])
    if effects["estimate"].isna().all():
        return ""
    facts, used = results.facts, results.facts["effects"]
    n_permutations = facts["settings"].get("permutations")
    has_items = used["mastery"] == "item parameters and responses"
    carried = ["sampling", "the topic words", *["the item parameters"] * has_items]
    return sentences(
        used["mastery"] and "Mastery from the diagnostic model served as a covariate of topic use (Choi et al., 2021).",
        "For the corrected effects, each text’s topic proportions were estimated without shrinkage, from topics "
        "learned without covariates, and regressed on the terms.",
        used["mastery"]
        and "Mastery entered as posterior probabilities (regression calibration; Carroll et al., 2006).",
        used["missing_essays_modelled"]
        and "Having a text in the analysis was modelled on mastery and the item scores.",
        facts.get("prompt_column")
        and not facts["settings"].get("prompt")
        and f"{quoted(facts['prompt_column'])} was held fixed.",
        "estimate_equal_length" in effects and "Each effect was also estimated among texts of equal length.",
        f"The 95% intervals carry the uncertainty of {joined(carried)}; p-values were adjusted by Holm’s method "
        "(Holm, 1979).",
        design_methods(used),
        n_permutations and f"Effects were also tested with {n_permutations:,} permutations.",
        used["among_essays_kept"] and "Texts were selected by length or score, so effects hold among those kept.",
        "The naive effects regress the model’s own proportions on the terms"
        + when(used["mastery"], ", with each student’s most likely profile taken as known")
        + ".",
    )
