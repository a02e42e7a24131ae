import numpy as np
import pandas as pd
import pytest

import pipelines


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
@pytest.mark.parametrize("is_beside_the_scores", [True, False])
def test_a_child_without_answers_is_still_in_the_class(study, is_beside_the_scores):
    responses = study.files()["responses.csv"][:40].set_index("student").astype(float)
    responses.iloc[0] = np.nan
    roster = pd.DataFrame({"Room": [7, 8] * 20, "First name": "Ann", "Surname": "Lee"}, responses.index)
    tables = (
        {"responses": responses.join(roster)} if is_beside_the_scores else {"responses": responses, "students": roster}
    )
    step = pipelines.fit_lcdm(**tables, qmatrix=study.qmatrix, classes="room", method="ml", starts=1)
    students = step.student_tables["students"].set_index("student")
    assert step.facts["classes"] == "Room"
    assert students.loc[responses.index, "Room"].tolist() == ["7", "8"] * 20
    assert set(students["name"]) == {"Ann Lee"}
