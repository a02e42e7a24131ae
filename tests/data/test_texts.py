import pandas as pd
import pytest

from mixdiag import InputError, Layout, MixdiagWarning
from mixdiag.data import as_responses, as_texts

ESSAYS = ["None", "NA", "=1+1", "007", "1.0", "", 'Two lines;\n"quoted", too', "TRUE"]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_an_essay_is_text_whatever_it_reads(file, name):
    frame = pd.DataFrame({"id": range(len(ESSAYS)), "text": ESSAYS})
    frame.to_csv(name, index=False) if name == "t.csv" else frame.to_parquet(name)
    assert list(as_texts(name).texts) == list(as_texts(ESSAYS).texts) == ESSAYS


def test_the_bare_na_of_r_is_blank_and_its_quoted_one_is_text(file):
    name = file('"id","text"\n1,NA\n2,"NA"\n3,"He wrote ""NA"", twice"\n')
    assert list(as_texts(name).texts) == ["", "NA", 'He wrote "NA", twice']
    assert list(as_texts(file("id,text\n1,NA\n2,Yes\n"), Layout(missing="NA")).texts) == ["", "Yes"]


def test_one_file_may_hold_responses_and_essays(file):
    name = file("pupil,q1,q2,school,argument\na,1,0,West,The mill should stay open.\nb,0,1,East,It harms the fish.\n")
    assert as_responses(name).items == ("q1", "q2")
    texts = as_texts(name)
    assert texts.texts["b"] == "It harms the fish."
    assert list(texts.extras) == ["q1", "q2", "school"]


def test_two_columns_of_prose_are_asked_about(file):
    name = file("id,draft,final\n1,The mill is very bad.,The mill harms the river.\n")
    with pytest.raises(InputError, match=r'It could be "draft", "final"\. Say which with --text'):
        as_texts(name)
    assert as_texts(name, Layout(text="Final")).texts.name == "final"


def test_several_answers_of_one_student_need_long_form(file):
    name = file("id,text\n1,first answer\n1,second answer\n")
    with pytest.raises(InputError, match=r'"1" appears twice.*--long'):
        as_texts(name)
    assert list(as_texts(name, Layout(long=True)).texts.index) == ["1", "1"]


@pytest.mark.parametrize(
    "content",
    [
        "1,The mill is old.\n2,Close it down now.\n",
        "S1,The mill is old.\nS2,Close it down now.\n",
        "The mill is old.\nClose it down now.\n",
    ],
)
def test_a_first_essay_is_not_taken_for_the_header(file, content):
    assert list(as_texts(file(content)).texts) == ["The mill is old.", "Close it down now."]


def test_a_folder_has_one_file_per_student(file, tmp_path):
    file("Second,\r\nin two lines.", "010.txt")
    file("First café.", "007.TXT", "utf-16")
    file("", "011.txt")
    file("not an essay", "notes.md")
    assert as_texts(tmp_path).texts.to_dict() == {"007": "First café.", "010": "Second,\nin two lines.", "011": ""}


def test_rows_swallowed_by_two_stray_quotes_are_pointed_out(file):
    with pytest.warns(MixdiagWarning, match='starts "S2,"'):
        as_texts(file('id,text\nS1,"Close it, he said\nS2,Keep it\nS3,She said no"\nS4,Fine\n'))


def test_a_text_that_is_taken_for_a_file_name_gets_the_remedy():
    with pytest.raises(InputError, match="put it in a list"):
        as_texts("The fox ran to the river.")
