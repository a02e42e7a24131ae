from tests.validation.fuzzing import crashes


def test_damaged_inputs_are_read_or_refused_without_a_traceback():
    outcomes, found = crashes(600, seed=0)
    assert found == {}
    assert min(outcomes["read"], outcomes["refused"]) > 100
