"""Which step gives students their verdicts, and how every page says so."""

from collections.abc import Sequence

import pandas as pd

from mixdiag.plots.comparison import model_title
from mixdiag.plots.diagnosis import is_unidentified
from mixdiag.plots.drawing import Facts
from pipelines.report.results import Results

_MODELS = {
    "lcdm": "log-linear cognitive diagnosis model (LCDM)",
    "mixed": "LCDM family, with a model for each item",
}


def model_name(model: str) -> str:
    """What an item model is called in a sentence, after "the"."""
    return _MODELS.get(model) or f"{model_title(model)} model"


def verdict_step(steps: Sequence[Results]) -> Results | None:
    """Where several steps diagnose the same skills, the first speaks for the students."""
    return next((step for step in steps if "profiles" in step.student_tables), None)


def has_occasions(step: Results) -> bool:
    """Whether its profiles have a row for each student and time."""
    return "growth" in (step.folder, step.facts.get("model_kind"))


def used_writing(facts: Facts) -> bool:
    return bool(facts.get("verdicts_use_writing"))


def is_open(facts: Facts) -> bool:
    """Whether the design or the data leave some skill's mastery undetermined."""
    return bool(facts.get("undetermined")) or is_unidentified(facts)


def accuracies(step: Results) -> pd.DataFrame:
    """Each `attribute` with the `accuracy` and `reliability` of the verdicts as they are given, writing included."""
    skills = step.table("attributes").reindex(columns=["attribute", "accuracy", "reliability"])
    if len(gain := step.table("writing_gain")):
        with_writing = skills["attribute"].map(
            gain[gain["status"] == "used"].set_index("attribute")["accuracy_with_writing"]
        )
        skills["accuracy"] = with_writing.fillna(skills["accuracy"])
        skills["reliability"] = skills["reliability"].where(with_writing.isna())  # it is that of the items alone
    return skills.astype({"accuracy": float, "reliability": float})


def verdict_source(steps: Sequence[Results]) -> str:
    """A sentence that names the model behind the verdicts, and what they rest on; nothing without verdicts."""
    if (step := verdict_step(steps)) is None:
        return ""
    if has_occasions(step):
        model = "the transition diagnostic model"
    elif "item-explanations" in (step.folder, step.facts.get("model_kind")):
        model = "the higher-order DINA model"
    else:
        model = f"the {model_name(step.facts['model'])}"
    evidence = "the items and on the students’ writing" if used_writing(step.facts) else "the items alone"
    return f"Verdicts on skills come from {model}, and rest on {evidence}."
