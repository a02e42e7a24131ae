"""The topic model's validation figures: python -m tests.validation.topics [reference] [scale] [content] [stability]"""

import json
import sys
import warnings

import numpy as np
import pandas as pd

import mixdiag as md
from corpora import simulated_study
from mixdiag.topics.estimation.matching import SAME_USE, correlations, match_topics
from mixdiag.topics.estimation.starts import fit_topics
from mixdiag.topics.simulation import simulate_counts
from tests.benchmarks.harness import DATA

ESSAYS = ["asap/set3.csv", "asap/set4.csv", "classe_egypt/texts.csv", "classe_jungle/texts.csv"]


def ready_counts(name):
    return md.Corpus.from_ldac(DATA / name / "counts.ldac", DATA / name / "vocab.txt")


def reference():
    """Our bound from one start without smoothing, beside R stm's."""
    for case, r in json.loads((DATA.parent / "reference/stm.json").read_text()).items():
        if name := case.rpartition("_")[0]:
            model = md.STM(len(r["mean_proportion"]), starts=1, tol=1e-5, smoothing=0, joint=True, resamples=0)
            result = model.fit(ready_counts(name), DATA / name / "covariates.csv", prevalence=r["prevalence"])
            print(f"{case}: {result.findings.facts['bound']:,.0f}; R {r['bound']:,.0f}")


def scale(runs=10):
    """The slope of estimated on true proportions: above 1 when the fitted topics lie too close together."""
    conditions = [{}, {"length": 30}, {"n_documents": 500}, {"concentration": 0.3}]
    for sizes in conditions:
        slopes = []
        for rng in np.random.default_rng(0).spawn(runs):
            truth = simulate_counts(rng, **sizes)
            topics = fit_topics(truth.counts, 4, rng).fit.state.topic_words
            topics = topics[match_topics(truth.topic_words, topics)]
            weighted, shares = topics / topics.mean(axis=0), truth.counts / truth.counts.sum(axis=1)[:, None]
            least_squares = shares @ weighted.T @ np.linalg.inv(topics @ weighted.T)
            centred = truth.proportions - truth.proportions.mean(axis=0)
            slopes.append(np.vdot(centred, least_squares) / np.vdot(centred, centred))
        print(f"{sizes or 'base'}: {np.mean(slopes):.3f} (SD {np.std(slopes):.3f})")


def content(runs=10):
    """Planted group words in the simulated study, and words found for groups drawn at random in real texts."""
    study = simulated_study()
    found = set(md.STM(4).fit(study.texts, content="group").findings.tables["content_words"]["word"])
    planted = {word for words in study.truth.group_words.values() for word in words}
    print(f"simulated study: {len(found & planted)} of {len(planted)} planted words, {len(found - planted)} others")
    for name in ("gadarian", "classe_jungle"):
        corpus, false_words = ready_counts(name), []
        for rng in np.random.default_rng(0).spawn(runs):
            groups = pd.DataFrame({"group": rng.integers(2, size=corpus.n_read)})
            result = md.STM(4, starts=1).fit(corpus, groups, content="group")
            false_words.append(result.findings.tables["content_words"]["word"].nunique())
        print(f"{name}, random groups: {np.mean(false_words):.1f} words a fit")


def stability(seeds=range(5), names=ESSAYS, shares=(1.0, 0.9)):
    """The default fit under several seeds: of all essays, and of a random 90% for each seed."""
    for name in names:
        texts = pd.read_csv(DATA / name, index_col=0)["text"]
        for share in shares:
            fits = [md.STM(seed=seed).fit(texts.sample(frac=share, random_state=seed)) for seed in seeds]
            stable = np.concatenate([fit.stable.to_numpy(bool) for fit in fits])
            matched = np.hstack([[_matched(fit, other) for other in fits if other is not fit] for fit in fits])
            print(
                f"{name}, {share:.0%}: K {[fit.n_topics for fit in fits]}; {stable.mean():.0%} stable (at least "
                f"{min(fit.stable.mean() for fit in fits):.0%}); matched in every other fit: "
                f"{matched.all(axis=0)[stable].mean():.0%} of stable topics, {matched.all(axis=0).mean():.0%} of all",
                flush=True,
            )


def _matched(fit, other):
    own, others = fit.proportions.align(other.proportions, join="inner", axis="index")
    return correlations(own.to_numpy().T, others.to_numpy().T).max(axis=1) >= SAME_USE


if __name__ == "__main__":
    warnings.simplefilter("ignore", md.MixdiagWarning)
    parts = {part.__name__: part for part in (reference, scale, content, stability)}
    for name in sys.argv[1:] or parts:
        parts[name]()
