"""Do items work alike for different students: between groups, and between a calibration and a new cohort?"""

from mixdiag.latent.checks.dif.cohorts import CohortChecks, check_cohort
from mixdiag.latent.checks.dif.findings import DIFFindings
from mixdiag.latent.checks.dif.groups import dif, student_groups

__all__ = ["CohortChecks", "DIFFindings", "check_cohort", "dif", "student_groups"]
