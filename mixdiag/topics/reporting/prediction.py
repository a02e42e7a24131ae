"""Do the topics tell anything about the rubric score that an essay's length does not?"""

import numpy as np
import pandas as pd
from scipy import sparse

from mixdiag.features import Corpus

FEWEST_SCORED = 50

_FOLDS = 5
_MOST_DOCUMENTS = 10_000
_WORD_PENALTY = 1.0  # on tf-idf rows of length 1
_SLIGHT_PENALTY = 1e-3
_LENGTH_SCALE = 3.0  # so that the penalty on words hardly touches length


def score_prediction(
    corpus: Corpus, proportions: np.ndarray, scores: np.ndarray, prompts: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """The correlation of the `scores` with their ridge prediction from other students' essays, within `prompts`.

    The `proportions` come from the texts alone, so no score enters its own prediction.
    """
    rows = np.flatnonzero(~np.isnan(scores))
    rows = rows[np.lexsort([scores[rows], proportions[rows, 0].round(9)])]  # the input's order must not matter
    rows = rows[:: len(rows) // _MOST_DOCUMENTS + 1]
    students = pd.factorize(corpus.ids[rows])[0]
    folds = rng.permutation(students.max() + 1)[students] % _FOLDS
    target = centred_within(scores[rows, None], prompts[rows])[:, 0]
    topics = centred_within(proportions[rows], prompts[rows])
    relative = corpus.lengths[rows, None] / corpus.lengths[rows].mean()
    length = _LENGTH_SCALE * centred_within(np.hstack([np.log(relative), np.sqrt(relative)]), prompts[rows])
    others = np.hstack([length, _LENGTH_SCALE * pd.get_dummies(prompts[rows], dtype=float).to_numpy()])
    predictors = {
        "topics": (topics, _SLIGHT_PENALTY),
        "length": (length, _SLIGHT_PENALTY),
        "topics and length": (np.hstack([topics, length]), _SLIGHT_PENALTY),
        "words and length": (sparse.hstack([_tf_idf(corpus.counts[rows]), others], format="csr"), _WORD_PENALTY),
    }
    r = [correlation(_cross_validated(*model, target, folds), target) for model in predictors.values()]
    return pd.DataFrame({"predictors": list(predictors), "r": r, "n": len(rows)})


def centred_within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each column of `values` less its mean in the row's group."""
    return values - pd.DataFrame(values).groupby(groups).transform("mean").to_numpy()


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's, or NaN if either is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if min(np.ptp(first), np.ptp(second)) > 1e-9 else np.nan


def _cross_validated(
    predictors: np.ndarray | sparse.csr_array, penalty: float, target: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    # scikit-learn's Ridge calls the same solver, but its import would add a second to every fit with a score.
    from scipy.sparse.linalg import lsqr

    predicted = np.empty(len(target))
    for fold in np.unique(folds):
        left_out = folds == fold
        coefficients = lsqr(predictors[~left_out], target[~left_out], damp=np.sqrt(penalty), atol=1e-4, btol=1e-4)[0]
        predicted[left_out] = predictors[left_out] @ coefficients
    return predicted


def _tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    weighted = counts.astype(float).log1p() * (1 + np.log((1 + counts.shape[0]) / (1 + (counts > 0).sum(axis=0))))
    return sparse.csr_array(weighted / np.sqrt(weighted.power(2).sum(axis=1))[:, None])
