import numpy as np
import pandas as pd
import pytest

from mixdiag.data import as_responses
from mixdiag.latent.sample import gather_students
from mixdiag.latent.survey_forms import FORM_COLUMN, with_forms_as_groups


@pytest.mark.parametrize(("design", "groups"), [("grades", FORM_COLUMN), ("random", None), ("routed", None)])
def test_forms_are_groups_only_where_their_students_differed_beforehand(design, groups):
    rng = np.random.default_rng(0)
    upper = rng.random(2000) < 0.5
    masters = rng.random(2000) < (np.where(upper, 0.85, 0.15) if design == "grades" else 0.5)
    scores = pd.DataFrame(rng.binomial(1, np.where(masters, 0.75, 0.25)[:, None], (2000, 18))).add_prefix("item_")
    if design == "routed":
        upper = (scores.iloc[:, :6].sum(axis=1) > 3).to_numpy() ^ (rng.random(2000) < 0.1)
    responses = as_responses(scores.mask(np.arange(18) // 6 == np.where(upper, 1, 2)[:, None]))
    assert with_forms_as_groups(*gather_students(responses), responses.items)[1].groups == groups
