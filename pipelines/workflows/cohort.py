"""Classifying a new cohort with a fitted diagnostic model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mixdiag.core.errors import warn
from mixdiag.data import Layout
from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.classification import Classification
from pipelines.step import Step


def score(model: LCDMResult, new_data: Any, *, covariates: Sequence[Any] = (), layout: Layout | None = None) -> Step:
    """Classify new students with a fitted model, into `scores/`."""
    students = Classification.of(model.model, new_data, covariates, layout)
    profiles, excluded = students.profiles, students.sample.excluded
    attributes = students.attribute_quality[["classified_masters", "accuracy"]]
    attributes["accuracy"] = (attributes["accuracy"] - model.attributes["optimism"].fillna(0)).clip(lower=0.5)
    attributes.loc[model.attributes["classified_masters"].isna()] = np.nan
    attributes.insert(0, "attribute", model.model.qmatrix.attributes)
    cautions = [*students.cautions, *model.facts()["cautions"]]
    warn(*cautions)
    shown = attributes.to_string(index=False, float_format="{:.3f}".format, na_rep="-")
    return Step(
        folder="scores",
        text=f"Classified {len(profiles):,} students; {len(excluded):,} left out\n\n{shown}",
        facts={
            "n_students": len(profiles),
            "n_excluded": len(excluded),
            "cautions": cautions,
        },
        tables={"attributes": attributes},
        student_tables={
            "profiles": profiles.reset_index(),
            "posterior": students.posterior_table(),
            "excluded": excluded,
        },
        inputs=[new_data, *covariates, layout and layout.key],
        settings={"layout": layout},
    )
