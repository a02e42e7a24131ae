"""Against R stm 1.3.7."""

import json

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.topics.estimation.inference import infer
from mixdiag.topics.reporting import quality
from mixdiag.topics.reporting.labels import top_columns, word_scores

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


def load(data, reference, case):
    folder = data / case.rpartition("_")[0]
    corpus = md.Corpus.from_ldac(folder / "counts.ldac", folder / "vocab.txt")
    return corpus, pd.read_csv(folder / "covariates.csv"), json.loads((reference / "stm.json").read_text())[case]


@pytest.fixture(scope="module", params=["gadarian_k3", "classe_jungle_k4"])
def fitted_by_r(request, data, reference):
    corpus, table, r = load(data, reference, request.param)
    topic_words = pd.read_csv(reference / f"stm_{request.param}_topic_words.csv").iloc[:, 1:].to_numpy().T
    if "treatment" in table:
        table["both"] = table["treatment"] * table["pid_rep"]
    return corpus, table.assign(id=1).to_numpy(), topic_words, r


def test_the_e_step_gives_its_proportions_and_bound(fitted_by_r):
    corpus, design, topic_words, r = fitted_by_r
    posterior = infer(corpus.counts, topic_words, design @ r["gamma"], np.array(r["sigma"]))
    assert posterior.proportions[:5] == pytest.approx(np.array(r["first_5_proportions"]), abs=0.005)
    assert posterior.proportions.mean(axis=0) == pytest.approx(r["mean_proportion"], abs=0.005)
    assert posterior.bounds.sum() == pytest.approx(r["bound"], rel=1e-4)


def test_exclusivity_coherence_and_frex_match(fitted_by_r):
    corpus, _, topic_words, r = fitted_by_r
    assert quality.exclusivity(topic_words) == pytest.approx(r["exclusivity"], abs=1e-3)
    # R orders the pairs of words across topics, so only its first topics follow Mimno et al.
    coherence = quality.semantic_coherence(topic_words, quality.presence(corpus.counts))
    assert coherence[:2] == pytest.approx(r["semantic_coherence"][:2], abs=1e-3)
    ours = np.array(corpus.words)[top_columns(word_scores(topic_words, corpus.counts.sum(axis=0), "frex"), 10)]
    assert min(len(set(a) & set(b.split())) for a, b in zip(ours, r["frex_words"], strict=True)) >= 9


@pytest.mark.parametrize(
    "case", ["gadarian_k3", "classe_jungle_k4", "classe_jungle_k10", "classe_jungle_k20", "poliblog5k_k20"]
)
def test_one_start_without_smoothing_reaches_its_bound(data, reference, case):
    corpus, table, r = load(data, reference, case)
    model = md.STM(len(r["mean_proportion"]), starts=1, tol=1e-5, smoothing=0, joint=True, resamples=0)
    assert model.fit(corpus, table, prevalence=r["prevalence"]).findings.facts["bound"] > r["bound"]
