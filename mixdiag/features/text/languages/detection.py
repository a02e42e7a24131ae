"""The language that a set of texts is written in."""

from collections import Counter
from collections.abc import Sequence

from mixdiag.core.errors import InputError, option
from mixdiag.features.text.languages import LANGUAGES, NO_LANGUAGE, closed_classes
from mixdiag.features.text.tokens import WORD

_SAMPLED_TEXTS = 200
_SAMPLED_CHARACTERS = 500
_FEWEST_LETTERS = 100
_ENGLISH_PROSE = 0.3  # share of English function words: English prose has about half, other languages a tenth
_ENGLISH_LIST = 0.8  # share of words in the English dictionary
_PROSE = 0.08  # share of a language's function words under which texts are lists of words, and tell nothing
_AGREEMENT = 0.8


def detect_language(texts: Sequence[str], source: str) -> str:
    """The code of the texts' language; English for lists of words. A language without an analyzer is refused."""
    step = len(texts) // _SAMPLED_TEXTS + 1
    sample = [text[:_SAMPLED_CHARACTERS] for text in sorted(texts)[::step]]
    words = WORD.findall(" ".join(sample).lower())
    if sum(map(len, words)) < _FEWEST_LETTERS or _is_plainly_english(words):
        return "en"
    from py3langid import classify

    votes: Counter[str] = Counter()
    for text in sample:
        votes[classify(text)[0]] += len(text)
    found, n_votes = votes.most_common(1)[0]
    found = {"no": "nb", "nn": "nb", "ms": "id"}.get(found, found)
    agreed = n_votes >= _AGREEMENT * votes.total()
    if found in LANGUAGES:
        return found if agreed or _function_share(words, found) >= _PROSE else "en"
    if not agreed or found == "zxx":  # the code for "no language"
        return "en"
    raise InputError(
        f'{source}: the texts seem to be in the language "{found}", for which there are no stop words or stems. '
        f"To count words as they are, give {option('language', NO_LANGUAGE)} and your own stop words. "
        f"If that is wrong, name the language, as in {option('language', 'en')}."
    )


def _is_plainly_english(words: Sequence[str]) -> bool:
    from simplemma import is_known

    if _function_share(words, "en") >= _ENGLISH_PROSE:
        return True
    n_known = sum(is_known(word, lang="en") or not word.isalpha() for word in words if word.isascii())
    return n_known >= _ENGLISH_LIST * len(words)


def _function_share(words: Sequence[str], language: str) -> float:
    listed = closed_classes(language)
    return sum(word in listed for word in words) / len(words)
