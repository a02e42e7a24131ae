"""The structural topic model against topica. Both are fitted to the same words, and scored on the same others."""

import subprocess
import sys
import warnings
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import mixdiag as md
from corpora import simulated_study
from mixdiag.topics.estimation.search import CANDIDATES, search_topics
from mixdiag.topics.reporting.quality import HeldOut
from mixdiag.topics.simulation import simulate_counts
from tests.benchmarks.harness import DATA, Case, Run, timed

FITS = [("classe_jungle", 4), ("classe_jungle", 10), ("classe_jungle", 20), ("poliblog5k", 20)]
COVARIATES = {
    "gadarian": ["treatment", "pid_rep"],
    "classe_jungle": ["content", "wording"],
    "poliblog5k": ["rating", "day"],
}
TOPICA_SCRIPT = """
import pandas as pd, topica
table = pd.read_csv("texts.csv").dropna(subset="text")
documents = [topica.tokenize(text, stopwords=topica.ENGLISH_STOPWORDS) for text in table["text"]]
corpus = topica.Corpus.from_documents(documents, min_doc_freq=2)
table = table.iloc[corpus.kept_indices]
design = table[["score"]].to_numpy(float)
model = topica.STM(4)
model.fit(corpus, prevalence=design)
pd.DataFrame(model.doc_topic, index=table["student"]).to_csv("topica-proportions.csv")
pd.DataFrame(model.top_words(15)).to_csv("topica-topics.csv")
draws = topica.posterior_theta_samples(model, nsims=25)
pd.concat([effect.to_frame() for effect in topica.estimate_effect(draws, design)]).to_csv("topica-effects.csv")
"""


@cache
def split(name):
    folder = DATA / name
    corpus = md.Corpus.from_ldac(folder / "counts.ldac", folder / "vocab.txt")
    held_out = HeldOut.split(corpus.counts, np.random.default_rng(0))
    table = pd.read_csv(folder / "covariates.csv")[COVARIATES[name]].iloc[corpus.positions[held_out.rows]]
    return held_out, pd.get_dummies(table, drop_first=True).astype(float).reset_index(drop=True)


def words(counts):
    return [f"w{column:06}" for column in range(counts.shape[1])]


def token_lists(counts):
    tokens = np.repeat(np.array(words(counts))[counts.indices], counts.data)
    return [document.tolist() for document in np.split(tokens, counts.sum(axis=1).cumsum()[:-1])]


def ours(name, n_topics, **options):
    held_out, table = split(name)
    corpus = md.Corpus.from_counts(held_out.training, words(held_out.training))
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        result = md.STM(n_topics, **options).fit(corpus, table)
    fit = held_out.score(result.proportions.to_numpy(), result.model.topic_words).sum()
    return Run(result.findings.facts["fit_seconds"], fit)


def theirs(name, n_topics):
    import topica

    held_out, table = split(name)
    corpus, model = topica.Corpus.from_documents(token_lists(held_out.training)), topica.STM(n_topics)

    def score(_):
        return held_out.score(model.doc_topic, model.topic_word[:, np.argsort(model.vocabulary)]).sum()

    return timed(lambda: model.fit(corpus, prevalence=table.to_numpy()), score)


def our_search(resamples):
    counts = md.Corpus.from_ldac(DATA / "classe_jungle/counts.ldac", DATA / "classe_jungle/vocab.txt").counts
    return timed(lambda: search_topics(counts, CANDIDATES, np.random.default_rng(0), resamples=resamples))


def their_search():
    """The same training words, and no held-out scoring. Its STM needs a covariate, which hardly changes the time."""
    import topica

    held_out, table = split("classe_jungle")
    corpus = topica.Corpus.from_documents(token_lists(held_out.training))
    return timed(lambda: topica.search_k(corpus, CANDIDATES, model="stm", prevalence=table.to_numpy(), n_jobs=-1))


@cache
def large_corpus():
    counts = simulate_counts(np.random.default_rng(0), n_documents=50_000, n_topics=20, n_words=3000).counts
    return md.Corpus.from_counts(counts, words(counts))


def on_cores(jobs):
    with md.parallel(jobs):
        facts = md.STM(20).fit(large_corpus()).findings.facts
    return Run(facts["fit_seconds"], facts["bound"])


@cache
def many_essays():
    return simulated_study(n_students=20_650).texts.to_csv()  # 3% of students write nothing


def whole_process(*arguments):
    with TemporaryDirectory() as folder:
        (Path(folder) / "texts.csv").write_text(many_essays())
        return timed(lambda: subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True))


def their_process():
    import topica  # noqa: F401  (its absence empties the column)

    return whole_process("-c", TOPICA_SCRIPT)


def cases():
    for name, n_topics in FITS:
        one_start = partial(ours, name, n_topics, starts=1, tol=1e-5, joint=True)
        yield Case(f"STM, {name}, K = {n_topics}, one start", one_start, {"topica": partial(theirs, name, n_topics)})
    for name, n_topics in [("gadarian", 3), *FITS]:
        defaults = partial(ours, name, n_topics)
        yield Case(f"STM, {name}, K = {n_topics}, defaults", defaults, {"topica": partial(theirs, name, n_topics)})
    for work, resamples in {"the same work": 0, "with stability": 2}.items():
        name = f"STM search, classe_jungle, K = 2 to 20, {work}"
        yield Case(name, partial(our_search, resamples), {"topica": their_search}, peer_repeats=1)
    name = "STM, 50,000 simulated essays, K = 20, two cores"
    yield Case(name, partial(on_cores, 2), {"one core": partial(on_cores, 1)}, peer_repeats=2)
    command = ["-m", "pipelines.cli", "fit-stm", "--topics", "4", "--prevalence", "~ score", "--no-report"]
    yield Case("fit-stm, 20,000 essays, whole process", partial(whole_process, *command), {"topica": their_process})
