"""Which step gives students their verdicts, and how every page says so."""

from collections.abc import Sequence

from mixdiag.plots.drawing import Facts
from pipelines.report.results import Results

_MODELS = {
    "lcdm": "the log-linear cognitive diagnosis model (LCDM)",
    "dina": "the DINA model",
    "dino": "the DINO model",
    "nida": "the NIDA model",
    "crum": "the C-RUM model",
    "rrum": "the reduced RUM model",
    "mixed": "the LCDM family, with a model for each item",
}


def verdict_step(steps: Sequence[Results]) -> Results | None:
    """Where several steps diagnose the same skills, the first speaks for the students."""
    return next((step for step in steps if "profiles" in step.student_tables), None)


def has_occasions(step: Results) -> bool:
    """Whether its profiles have a row for each student and time."""
    return "growth" in (step.folder, step.facts.get("model_kind"))


def used_writing(facts: Facts) -> bool:
    return bool(facts.get("verdicts_use_writing"))


def verdict_source(steps: Sequence[Results]) -> str:
    """A sentence that names the model behind the verdicts, and what they rest on; nothing without verdicts."""
    if (step := verdict_step(steps)) is None:
        return ""
    if has_occasions(step):
        model = "the transition diagnostic model"
    elif "item-explanations" in (step.folder, step.facts.get("model_kind")):
        model = "the higher-order DINA model"
    else:
        model = _MODELS.get(step.facts.get("model", ""), "a saved diagnostic model")
    evidence = "the items and on the students’ writing" if used_writing(step.facts) else "the items alone"
    return f"Verdicts on skills come from {model}, and rest on {evidence}."
