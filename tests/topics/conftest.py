import numpy as np
import pandas as pd
import pytest

from mixdiag.topics.estimation.priors import normalized

WORDS = {
    "trade": "price bank loan profit factory worker market money tax job",
    "beach": "tide beach habitat river turtle nest moon forest sand ocean",
    "space": "rocket planet orbit comet galaxy crater engine launch pilot gravity",
    "music": "violin piano melody chorus rhythm concert singer trumpet drum tune",
}


def _write(rng, shares, themes=("trade", "beach"), lengths=40):
    """A simulated text for each of `shares`, which is that of the first theme."""
    first, second = (WORDS[theme].split() for theme in themes)
    return [
        " ".join(rng.choice(first + second, length, p=normalized(np.repeat([share, 1 - share], 10))))
        for share, length in zip(shares, np.broadcast_to(lengths, len(shares)), strict=True)
    ]


@pytest.fixture(scope="session")
def write():
    return _write


@pytest.fixture(scope="session")
def two_prompts():
    """120 students answer both prompts. The second is scored higher, and within neither does the score matter."""
    rng = np.random.default_rng(0)
    parts = []
    for prompt, themes, lowest in [("a", ("trade", "beach"), 0), ("b", ("space", "music"), 4)]:
        texts = _write(rng, rng.beta(1, 1, 120), themes)
        columns = {"question": prompt, "score": lowest + rng.integers(3, size=120), "text": texts}
        parts.append(pd.DataFrame(columns, pd.Index([f"s{row}" for row in range(120)], name="student")))
    return pd.concat(parts)
