"""The features of stems that come from parts of speech."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from importlib.metadata import distribution
from pathlib import Path
from types import ModuleType

from mixdiag.core.errors import InputError, listing
from mixdiag.features.items.stem_measures import Stem, is_word, ratio
from mixdiag.features.text import languages

Tagger = Callable[[Sequence[str]], list[str]]  # from a sentence's tokens to their classes

_CLASSES = ("noun", "proper_noun", "verb", "adjective", "adverb", "pronoun", "preposition", "conjunction")
_OF_PENN_TAG = {
    "NN": "noun", "NNS": "noun", "NNP": "proper_noun", "NNPS": "proper_noun", "MD": "verb", "PRP": "pronoun",
    "PRP$": "pronoun", "WP": "pronoun", "WP$": "pronoun", "IN": "preposition", "CC": "conjunction",
    **dict.fromkeys(("VB", "VBD", "VBG", "VBN", "VBP", "VBZ"), "verb"),
    **dict.fromkeys(("JJ", "JJR", "JJS"), "adjective"),
    **dict.fromkeys(("RB", "RBR", "RBS"), "adverb"),
}  # fmt: skip
_OF_UNIVERSAL_TAG = {
    "NOUN": "noun", "PROPN": "proper_noun", "VERB": "verb", "AUX": "verb", "ADJ": "adjective", "ADV": "adverb",
    "PRON": "pronoun", "ADP": "preposition", "SCONJ": "preposition", "CCONJ": "conjunction",
}  # fmt: skip

# Taggers learnt from newspapers, where a sentence that opens with "Circle" or "Complete" opens with a name.
_COMMAND_WORDS = """
    add analyze answer apply arrange assume calculate check choose circle classify click color colour compare complete
    compute connect consider construct convert copy correct count create cross decide define describe design determine
    discuss divide drag draw enter estimate evaluate examine explain express factor fill find finish give graph identify
    imagine include indicate justify label list listen locate look make mark match measure move multiply name order pick
    place plot predict prove provide put rank read record refer reread review revise rewrite round select shade show
    simplify sketch solve sort state study subtract suggest summarize support suppose tell think tick type underline use
    watch write
"""
_COMMANDS = frozenset(_COMMAND_WORDS.split())
_BEFORE_A_COMMAND = frozenset(("please", "then", "now", "first", "next", "finally", "briefly", "and", ",", ":", ";"))
_AFTER_A_NOUN = frozenset(("is", "are", "was", "were", "has", "have", "had", "of", "can", "will", ":", ",", "."))


def tagger(spacy_model: str | None) -> Tagger:
    """TextBlob's English tagger, or the installed spaCy model of this name."""
    if spacy_model is None:
        tag = _textblob_tagger()
        return lambda tokens: [_OF_PENN_TAG.get(penn, "") for _, penn in tag(tokens)]

    import spacy
    from spacy.tokens import Doc

    # The name may come from a saved model, which must not be able to load anything but a spaCy model.
    if spacy_model not in (installed := spacy.util.get_installed_models()):
        raise InputError(
            f'The spaCy model "{spacy_model}" is not installed (installed: {listing(installed) or "none"}). '
            f"Install it with: python -m spacy download {spacy_model}"
        )
    model = spacy.load(spacy_model, exclude=["parser", "ner", "lemmatizer"])
    return lambda tokens: [_OF_UNIVERSAL_TAG.get(word.pos_, "") for word in model(Doc(model.vocab, list(tokens)))]


@cache
def _textblob_tagger() -> Callable[[Sequence[str]], list[list[str]]]:
    """What TextBlob's `PatternTagger` runs: from tokens to pairs of token and Penn tag.

    Its module needs only the standard library. Importing it through its package would load all of NLTK, and with that
    SciPy's statistics and scikit-learn, which takes ten times as long as the tagging. A test holds the two equal.
    """
    folder = Path(str(distribution("textblob").locate_file("textblob")))
    pattern = ModuleType("textblob._text")
    SourceFileLoader(pattern.__name__, str(folder / "_text.py")).exec_module(pattern)
    lexicon = pattern.Lexicon(path=str(folder / "en" / "en-lexicon.txt"))
    return partial(pattern.find_tags, lexicon=lexicon)


def speech_measures(stem: Stem, tag: Tagger, language: str) -> dict[str, float]:
    """One stem's features of parts of speech."""
    found: Counter[str] = Counter()
    n_commands = 0
    for sentence in stem.sentences:
        tokens = [_for_tagging(token, language) for token in sentence]
        classes = tag(tokens)
        for place in _commands(tokens, classes) if language == "en" else ():
            classes[place] = "verb"
            n_commands += 1
        found.update(name for name, token in zip(classes, sentence, strict=True) if is_word(token, language))
    measures = {f"{name}_count": float(found[name]) for name in _CLASSES}
    measures |= {f"{name}_share": ratio(found[name], len(stem.words)) for name in ("noun", "verb")}
    return measures | ({"command_count": n_commands} if language == "en" else {})


def _for_tagging(token: str, language: str) -> str:
    """The word without clitics. Capitals for emphasis (NOT, BEST) would make it a name."""
    if "'" in token:
        word = languages.without_clitics(token.lower(), language)
        token = word.capitalize() if token[0].isupper() else word
    return token.lower() if token.isupper() and len(token) > 1 else token


def _commands(tokens: Sequence[str], classes: Sequence[str]) -> list[int]:
    """The places of the imperative verbs of an English sentence."""
    words = [token.lower() for token in tokens]
    places: list[int] = []
    for place, word in enumerate(words[:-1]):
        before = words[place - 1]
        after = tokens[place + 1]
        opens = place == 0 or (before in _BEFORE_A_COMMAND and (before != "and" or bool(places)))
        # In "Mark bought" the word is a subject; "Explain why" and "Name two" are commands.
        is_subject = after in _AFTER_A_NOUN or (classes[place + 1] == "verb" and not after.endswith("ing"))
        if word in _COMMANDS and opens and not is_subject and words[-1] != "?":
            places.append(place)
    return places
