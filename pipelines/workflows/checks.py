"""Adding the checks that are made on request to the outcome of a fit."""

from dataclasses import asdict, replace

import pandas as pd

from mixdiag.core.errors import warn
from mixdiag.diagnosis.checks.likelihood_ratios import LikelihoodRatio
from mixdiag.diagnosis.checks.qmatrix import QValidation
from mixdiag.latent.checks.dif import CohortChecks, DIFFindings
from mixdiag.latent.checks.options import OptionFindings
from pipelines.step import Step

Findings = CohortChecks | DIFFindings | OptionFindings


def with_findings(step: Step, findings: Findings) -> Step:
    """`step` with the text, facts, tables and cautions of a check."""
    warn(*findings.cautions)
    return replace(
        step,
        text=f"{step.text}\n{findings.summary()}",
        facts={**step.facts, **findings.facts(), "cautions": [*findings.cautions, *step.facts["cautions"]]},
        tables={**step.tables, **findings.tables()},
    )


def with_dif(step: Step, table: pd.DataFrame) -> Step:
    """`step` with `dif.csv`. Items that function differently are a caution."""
    return with_findings(step, DIFFindings(table))


def with_options(step: Step, table: pd.DataFrame) -> Step:
    """`step` with `options.csv`. Likely wrong keys and distractors that attract masters are cautions."""
    return with_findings(step, OptionFindings(table)) if len(table) else step


def with_cohort_checks(step: Step, checks: CohortChecks) -> Step:
    """`step`, which scored new students, with `item_drift.csv` and `person_fit.csv`."""
    return replace(with_findings(step, checks), student_tables={**step.student_tables, **checks.student_tables()})


def with_likelihood_ratio(step: Step, test: LikelihoodRatio) -> Step:
    """`step`, whose fit was the first of the two tested, with `likelihood_ratio.csv`."""
    row = asdict(test) | {"reduced": "this" if test.reduced == "first" else "earlier"}
    verdict = "is rejected" if test.p_value <= 0.05 else "is not rejected"
    p_value = f"= {test.p_value:.3f} from {test.draws:,} simulated samples" if test.draws else f"< {test.p_value:.3f}"
    line = (
        f"Against the earlier fit: likelihood ratio {test.statistic:,.2f} on {test.df:,} df, p {p_value}. "
        f"The simpler model ({row['reduced']} fit) {verdict} at 5%."
    )
    return replace(step, text=f"{step.text}\n{line}", tables={**step.tables, "likelihood_ratio": pd.DataFrame([row])})


def with_qmatrix_validation(step: Step, validation: QValidation) -> Step:
    """`step` with the suggested changes, and the Q-matrix that would result."""
    table = validation.changes
    changed = table[table["bic_gain"] > 0].sort_values("bic_gain", ascending=False, kind="stable")
    lines = [f"Q-matrix: the data suggest changes to {len(changed)} of {len(table)} items."]
    for row in changed.head(8).itertuples():
        lines.append(f"  {row.item}: {row.attributes} -> {row.suggested} (BIC gain {row.bic_gain:.1f})")
    tables = {"qmatrix_validation": table, "qmatrix_suggested": validation.suggested.to_frame().reset_index()}
    facts = {**step.facts, "qmatrix_changes": list(changed["item"])}
    return replace(step, text="\n".join([step.text, *lines]), facts=facts, tables={**step.tables, **tables})
