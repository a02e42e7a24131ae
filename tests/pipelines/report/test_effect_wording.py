import pytest
from pipelines.report.chapters.effects import _subject


@pytest.mark.parametrize(
    ("other", "stands_alone"),
    [("log(wage)", True), ("language:girl", True), ("girl:age", False), ("age^2", False), ("s(age)[1]", False)],
)
def test_a_term_is_read_alone_unless_another_is_made_of_its_variable(other, stands_alone):
    facts = {"terms": ["intercept", "age", other], "effects": {"attributes": []}}
    assert bool(_subject("age", facts)) == stands_alone
