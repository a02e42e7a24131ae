import numpy as np
import pandas as pd
import pytest

from mixdiag import InputError
from mixdiag.data import as_qmatrix, as_responses, as_texts, limits


def test_attributes_are_accepted_up_to_the_limit():
    assert len(as_qmatrix(np.eye(limits.MAX_ATTRIBUTES)).attributes) > 15
    with pytest.raises(InputError, match=f"30 attributes are more than the limit of {limits.MAX_ATTRIBUTES}"):
        as_qmatrix(np.eye(30))


def test_too_many_items_are_refused_in_either_form():
    n = limits.MAX_ITEMS + 1
    with pytest.raises(InputError, match=f"{n:,} items"):
        as_responses(pd.DataFrame({"student": "a", "item": range(n), "score": 1}))
    with pytest.raises(InputError, match=f"{n:,} items"):
        as_qmatrix(np.ones((n, 1)))


def test_a_table_that_is_too_wide_is_refused_at_its_header(file):
    with pytest.raises(InputError, match="columns are more than the limit"):
        as_responses(file(",".join(f"q{j}" for j in range(limits.MAX_COLUMNS + 1)) + '\n"never read'))


def test_a_text_is_accepted_up_to_the_limit(file):
    longest = "a" * limits.MAX_TEXT_CHARACTERS
    assert as_texts(file(f"id,text\n1,{longest}\n")).texts.item() == longest
    for source in (file(f"id,text\n1,{longest}a\n"), [longest + "a"]):
        with pytest.raises(InputError, match=f"limit of {limits.MAX_TEXT_CHARACTERS:,}"):
            as_texts(source)
