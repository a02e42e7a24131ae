import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from mixdiag.topics.transformer import STMTransformer


@pytest.mark.parametrize("before", [[], [CountVectorizer()]], ids=["texts", "counts"])
def test_topics_are_a_step_of_a_cross_validated_pipeline(write, before):
    shares = np.random.default_rng(0).beta(1, 1, 150)
    texts = write(np.random.default_rng(1), shares)
    pipeline = make_pipeline(*before, STMTransformer(2), LinearRegression())
    assert cross_val_score(pipeline, texts, shares, cv=3).min() > 0.85
    unknown, empty, trade = pipeline.fit(texts, shares).predict(["zygote", "", "bank loan tax " * 9])
    assert unknown == pytest.approx(empty) == pytest.approx(0.5, abs=0.1)
    assert trade > 0.85
