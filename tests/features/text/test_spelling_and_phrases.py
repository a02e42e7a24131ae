import pandas as pd

from mixdiag import Analyzer, Corpus


def corrections(texts, **options):
    corpus = Corpus.from_texts(pd.Series(texts), analyzer=Analyzer(spelling=True), **options)
    return {written: (corrected, count) for written, corrected, count in corpus.corrections.to_numpy()}


def test_every_correction_is_listed_and_right_words_are_left_alone():
    texts = ["The landfill and the factory smell"] * 5 + ["A facotry's smel, facotry, sandhill, small, spell"]
    assert corrections(texts) == {"facotry": ("factory", 1), "facotry's": ("factory's", 1), "smel": ("smell", 1)}
    assert Corpus.from_texts(pd.Series(texts)).corrections is None


def test_a_name_that_many_agree_on_is_a_word_but_a_popular_misspelling_is_not():
    texts = ["Zorbulak left because"] * 20 + ["Zorbulack left becuase"] * 5
    assert corrections(texts) == {"becuase": ("because", 5), "zorbulack": ("zorbulak", 5)}


def test_sources_protect_their_words():
    texts = ["the marsh of Ellery is wet"] * 5 + ["Marsk is wet", "Ellerry is wet"]
    assert corrections(texts) == {"marsk": ("marsh", 1), "ellerry": ("ellery", 1)}
    assert corrections(texts, sources={"passage": "Marsk lies near Ellery."}) == {"ellerry": ("ellery", 1)}


def test_phrases_join_neighbours_but_never_across_punctuation_or_texts():
    fillers = ["apple", "brick", "cloud", "drum", "eagle", "flute", "grape", "house", "island", "jacket"]
    texts = [f"Paper mills, {word}, {word}" for word in fillers] + ["mill, paper. Mills and paper", "mills paper mill"]
    corpus = Corpus.from_texts(pd.Series(texts), analyzer=Analyzer(phrases=True), min_students=2)
    assert corpus.words == ("mills", "paper mills")
    assert corpus.counts.toarray()[[0, -2, -1]].tolist() == [[0, 1], [2, 0], [1, 1]]
    assert (corpus.vocabulary.count(pd.Series(texts)).counts != corpus.counts).nnz == 0
    marked = corpus.vocabulary.mark("A paper  mill; paper, mill.", ["paper mills"])
    assert marked == [("A ", False), ("paper  mill", True), ("; paper, mill.", False)]


def test_every_form_of_a_word_is_marked_in_the_text_as_written():
    vocabulary = Corpus.from_texts(pd.Series(["mills pollute"] * 5)).vocabulary
    marked = vocabulary.mark("<b>The MILL’s pollution</b>, a miller", ["mills", "pollute"])
    assert [piece for piece, is_marked in marked if is_marked] == ["MILL’s", "pollution"]
