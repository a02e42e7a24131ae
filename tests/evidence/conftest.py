"""A small simulated study whose texts show the first of two skills."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.evidence import WritingEvidence

N_STUDENTS = 700
SUBJECTS = ["the river", "the mill", "the town", "the old bridge", "the farmer", "the water", "a boat", "the fish"]
VERBS = ["is near", "was by", "goes past", "helps", "needs", "likes", "stops at", "looks at"]
PLAIN = ["and it is nice", "and that is all", "and so on", "all day long"]
REASONED = ["because the evidence shows it", "which explains the flood", "since the author argues so"]


def essay(is_master, rng):
    def sentence():
        ending = rng.choice(REASONED if rng.random() < (0.45 if is_master else 0.15) else PLAIN)
        return f"{rng.choice(SUBJECTS)} {rng.choice(VERBS)} {rng.choice(SUBJECTS)} {ending}."

    return " ".join(sentence() for _ in range(2 + rng.poisson(4 if is_master else 2)))


@pytest.fixture(scope="session")
def made():
    rng = np.random.default_rng(1)
    ids = pd.Index([f"s{number}" for number in range(N_STUDENTS)], name="student")
    shown = rng.random(N_STUDENTS) < 0.5
    truth = pd.DataFrame({"shown": shown, "other": rng.random(N_STUDENTS) < np.where(shown, 0.7, 0.3)}, ids)
    qmatrix = pd.DataFrame(np.repeat(np.eye(2, dtype=int), 4, axis=0), [f"q{j}" for j in range(8)], truth.columns)
    right = rng.random((N_STUDENTS, 8)) < np.where(truth.to_numpy() @ qmatrix.T.to_numpy(), 0.78, 0.26)
    responses = pd.DataFrame(right.astype(int), ids, qmatrix.index)
    texts = pd.DataFrame({"text": [essay(is_master, rng) for is_master in shown]}, ids)
    return SimpleNamespace(
        truth=truth,
        qmatrix=qmatrix,
        responses=responses,
        texts=texts,
        second_texts=pd.DataFrame({"text": [essay(is_master, rng) for is_master in shown]}, ids),
        scores=(shown + rng.binomial(1, 0.15, N_STUDENTS) + (texts["text"].str.count("evidence") > 0)).astype(float),
        diagnosis=md.LCDM(qmatrix).fit(responses),
    )


@pytest.fixture(scope="session")
def fitted(made):
    return WritingEvidence().fit(made.diagnosis, made.texts)
