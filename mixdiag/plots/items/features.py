"""Item features in plain words, and the figure of their correlations."""

from collections.abc import Iterator

import numpy as np

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.wording import number, when

_MOST_FEATURES = 12
# From a correlation of -1 to one of +1, all light enough for dark figures.
_SHADES = ("#e69a63", "#eeb891", "#f6dbc6", "#f6f7f8", "#cfe5f3", "#9fcbe6", "#6db0d8")

_PLAIN_NAMES = {
    "word_count": "number of words",
    "sentence_count": "number of sentences",
    "distinct_word_count": "number of different words",
    "distinct_term_count": "number of different content words",
    "type_token_ratio": "share of different words",
    "letter_count": "number of letters",
    "mean_word_length": "letters per word",
    "longest_word_length": "length of the longest word",
    "mean_sentence_length": "words per sentence",
    "question_count": "number of question marks",
    "number_count": "number of numerals",
    "proper_noun_count": "number of names",
    "function_word_count": "number of small grammatical words",
    "function_word_share": "share of small grammatical words",
    "word_frequency": "commonness of the words",
    "word_rarity": "rarity of the words",
    "rarest_word_rarity": "rarity of the rarest word",
    "option_word_count": "words per option",
    "option_length_sd": "unevenness of the options’ lengths",
    "option_long_word_share": "share of long words in the options",
    "option_wordless_share": "share of options without words",
    "option_stem_overlap": "overlap of the options with the stem",
    "option_similarity": "likeness of the options",
    "key_extra_words": "extra length of the right option",
    "key_extra_stem_overlap": "extra overlap of the right option with the stem",
}
_COUNTED = (
    "long word", "difficult word", "comma", "symbol", "noun", "verb", "adjective", "adverb", "pronoun", "preposition",
    "conjunction", "command", "negation", "option",
)  # fmt: skip
_PLAIN_NAMES |= {
    f"{thing.replace(' ', '_')}_{suffix}": f"{measure} of {thing}s"
    for thing in _COUNTED
    for suffix, measure in (("count", "number"), ("share", "share"))
}


def is_measured(feature: str) -> bool:
    """Whether it is a measure of the wording, and not a column of the user's."""
    return feature in _PLAIN_NAMES


def plain_name(feature: str) -> str:
    """`long_word_share` is "share of long words". A column of the user's keeps its name."""
    return _PLAIN_NAMES.get(feature, feature)


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if len(kept := facts["screened"][:_MOST_FEATURES]) < 2:
        return
    table = tables["correlations"]
    matrix = table.iloc[:, 1:].set_axis(table.iloc[:, 0]).loc[kept, kept].to_numpy(dtype=float)
    row, column = np.tril_indices(len(kept), -1)
    values = matrix[row, column]
    shade = np.rint(3 + 3 * values)
    cells = [
        marks.rectangles(np.where(shade == n, column - 0.48, np.nan), column + 0.48, row - 0.46, row + 0.46, colour)
        for n, colour in enumerate(_SHADES)
    ]
    figures = marks.labels(column, row, (number(value).replace("0.", ".") for value in values))
    picture = Picture(
        panels=[Panel([*cells, figures])],
        rows=[f"{n}. {plain_name(name)}" for n, name in enumerate(kept, start=1)],
        row_height=28,
        least_width=30 * len(kept),
        x=Axis(names=[str(n) for n in range(1, len(kept))]),
    )
    text = "Pearson correlations over the items. The columns are the rows’ features, by number."
    text += when(len(kept) < len(facts["screened"]), f" The first {len(kept)} of {len(facts['screened'])}.")
    yield Chart("correlations", "Correlations of the features kept", text, picture)
