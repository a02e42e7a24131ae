"""The figures of docs/text.md and docs/item-features.md: python -m tests.validation.text [SPACY_MODEL]"""

import re
import sys

import numpy as np
import pandas as pd
import spacy

import mixdiag as md
from corpora import simulated_study
from mixdiag.features import measure_borrowing
from tests.benchmarks.harness import DATA

REAL = ("classe_jungle", "gadarian", "mindca")


def tokens_against_spacy():
    tokenizer = spacy.blank("en").tokenizer

    def words(text):
        return ["not" if token.lower_ == "n't" else token.norm_ for token in tokenizer(text)]

    for name in REAL:
        ours = md.Corpus.from_texts(DATA / name / "texts.csv")
        as_spacy_cuts = ours.texts.map(lambda text: " ".join(filter(str.isalnum, words(text))))
        theirs = ours.vocabulary.count(as_spacy_cuts)
        ours = ours.take(theirs.positions).counts
        agreement = ours.minimum(theirs.counts).sum() / ours.maximum(theirs.counts).sum()
        print(f"{name}: {agreement:.2%} of counted words agree with spaCy's tokenizer")


def with_typos(texts, share, rng):
    """Replace, drop, add or swap one letter, anywhere, in this share of the words of three letters or more."""

    def misspelt(found):
        word = found[0]
        if rng.random() >= share:
            return word
        at, letter = rng.integers(len(word) - 1), chr(rng.integers(ord("a"), ord("z") + 1))
        this, following = word[at : at + 2]
        edits = (letter + following, following, this + letter + following, following + this)
        return word[:at] + edits[rng.integers(4)] + word[at + 2 :]

    return texts.map(lambda text: re.sub(r"[A-Za-z]{3,}", misspelt, text))


def borrowing_under_typos(study):
    planted = study.truth.borrowing
    planted = planted.assign(**{way: planted.filter(like=f"{way}_passage").sum(axis=1) for way in ("copied", "quoted")})
    for share in (0, 0.05, 0.2):
        texts = with_typos(study.texts["text"], share, np.random.default_rng(0))
        found = measure_borrowing(md.Corpus.from_texts(texts), study.sources).essays
        r = found.corrwith(planted)
        print(
            f"{share:.0%} more typos: r = {r['copied']:.4f} copied, {r['quoted']:.4f} quoted, {r.min():.4f} lowest; "
            f"mean copied {found['copied'].mean():.3f} against {planted['copied'].mean():.3f}"
        )
    for name in REAL:
        found = measure_borrowing(md.Corpus.from_texts(DATA / name / "texts.csv"), study.sources).essays
        print(f"{name} against unrelated sources: {1 - found['own'].mean():.3%} borrowed")


def spelling_of_real_essays():
    """Typos are added to real essays, so the right word is known. Those that make another word cannot be seen."""
    clean = pd.read_csv(DATA / "classe_jungle" / "texts.csv")["text"]
    typed = with_typos(clean, 0.05, np.random.default_rng(0))
    log = md.Corpus.from_texts(typed, analyzer=md.Analyzer(spelling=True)).corrections
    meant, written = (pd.Series(re.findall(r"[a-z]+", " ".join(texts).lower())) for texts in (clean, typed))
    corrected = written.map(log.set_index("written")["corrected"]).fillna(written)
    typo = written != meant
    restored, left = (corrected == meant)[typo].mean(), (corrected == written)[typo].mean()
    print(f"{typo.sum():,} typos: {restored:.0%} restored, {left:.0%} left, {1 - restored - left:.0%} made another")


def negation_in_beetle():
    """Correct answers that have exactly the counts of a contradictory answer to the same question."""
    for label, analyzer in {
        "without negation": md.Analyzer(negation=False),
        "by default": md.Analyzer(),
        "with labels kept": md.Analyzer(keep="a,b,c,x,y,z,1,2,3,4,5,6"),
    }.items():
        corpus = md.Corpus.from_texts(DATA / "beetle" / "texts.csv", analyzer=analyzer, layout=md.Layout(long=True))
        answers = corpus.extras.assign(counts=[row.tobytes() for row in corpus.counts.toarray()])
        keys = pd.MultiIndex.from_frame(answers[["question", "counts"]])
        alike = keys[answers["label"] == "correct"].isin(keys[answers["label"] == "contradictory"])
        print(f"beetle {label}: {alike.sum()} of {len(alike):,}; {corpus.non_answers.sum()} non-answers")


def coverage_and_real_borrowing():
    for name in REAL:
        shares = [md.Corpus.from_texts(DATA / name / "texts.csv", min_students=n).vocabulary.coverage for n in (5, 2)]
        print(f"{name}: the vocabulary has {shares[0]:.0%} of the words, and {shares[1]:.0%} with min_students=2")
    for texts, stem in (
        ("asap/set3", "asap/set3_"),
        ("asap/set4", "asap/set4_"),
        ("classe_egypt/texts", "classe_egypt/"),
    ):
        sources = [DATA / f"{stem}{name}.txt" for name in ("passage", "prompt")]
        essays = measure_borrowing(md.Corpus.from_texts(DATA / f"{texts}.csv"), sources).essays
        print(texts, essays[["copied", "quoted", "restated"]].mean().round(3).to_dict())


def taggers(spacy_model):
    items = DATA / "naep_items" / "items.csv"
    default, other = md.item_features(items), md.item_features(items, spacy_model=spacy_model)
    tagged = [name for name, family in default.extractor.families.items() if family == "parts of speech"]
    print(f"TextBlob against {spacy_model}, r over the NAEP stems:")
    print(default.values[tagged].corrwith(other.values[tagged]).round(2).to_string())


if __name__ == "__main__":
    tokens_against_spacy()
    borrowing_under_typos(simulated_study())
    spelling_of_real_essays()
    negation_in_beetle()
    coverage_and_real_borrowing()
    for model in sys.argv[1:]:
        taggers(model)
