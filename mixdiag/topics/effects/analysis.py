"""From a fitted topic model and its covariates to their effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, option
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.data import check_limit
from mixdiag.features.design.matrices import check_rank
from mixdiag.latent.survey import design_cautions
from mixdiag.stats.significance import adjusted
from mixdiag.topics.covariates.prevalence import Covariates
from mixdiag.topics.effects.corrected import Corrected, joint_test
from mixdiag.topics.effects.estimates import Estimates
from mixdiag.topics.effects.naive import most_likely_design, naive_estimates
from mixdiag.topics.effects.non_answers import non_answer_tables
from mixdiag.topics.effects.permutation import permutation_p_values
from mixdiag.topics.effects.proportions import Measured, measure_topics
from mixdiag.topics.effects.results import Effects, Method, by_topic, tested_terms
from mixdiag.topics.estimation.em import fit_em
from mixdiag.topics.estimation.inference import State
from mixdiag.topics.estimation.matching import agreement

MAX_ERROR_TERMS = 200_000_000
_PAPER_TOLERANCE = 1e-5
_SAME_WORDS = 0.7  # the agreement from which two fits have found the same topic


@dataclass(frozen=True, kw_only=True)
class EffectAnalysis:
    """Everything that effects are worked out from. It holds students' data; its result, `Effects`, does not."""

    covariates: Covariates
    state: State  # with the covariates in its prior
    from_texts: State  # the same topics, as learned without covariates
    smoothing: float
    joint: bool = False  # covariates shaped the words of `state`
    seed: int = 0

    @cached_property
    def _corrected(self) -> Corrected:
        return Corrected(self.covariates)

    @cached_property
    def _measured(self) -> Measured:
        has_effects = self.covariates.prevalence.variables and not self._corrected.not_identified
        rng = np.random.default_rng(self.seed) if has_effects else None
        return measure_topics(self.covariates.corpus, self.from_texts, self.smoothing, rng)

    def effects(self, measures: pd.DataFrame | None = None) -> Effects:
        """Effects on the topics, and on further `measures` of each document, such as the share copied."""
        covariates = self.covariates
        corrected = self._corrected
        size = covariates.matrix.size * len(self.state.topic_words)
        check_limit(size, MAX_ERROR_TERMS, "documents x terms x topics for effects", "Use fewer covariates.")
        with single_threaded_blas():
            estimates, errors = corrected.estimate(self._measured.proportions, self._measured.errors)
            design = covariates.prevalence.design
            tests = [
                {"variable": name, **joint_test(corrected, estimates, errors, design.involves(name))}
                for name in design.variables
            ]
            on_measures = None if measures is None else corrected.estimate(measures.to_numpy(dtype=float))[0]
            patterns, profile_sizes = self._profiles()
            return Effects(
                prevalence=covariates.prevalence,
                patterns=patterns,
                profile_sizes=profile_sizes,
                corrected=estimates,
                naive=self._naive(),
                measures=() if measures is None else tuple(measures),
                on_measures=on_measures,
                joint_tests=_with_adjustment(tests),
                left_out=self._left_out(),
                information=corrected.information,
                among_kept=covariates.corpus.selected_by_text,
                used=self._used(),
                cautions=self._cautions(estimates),
                at_equal_length=self._at_equal_length(),
                further=self._length_tables() | non_answer_tables(covariates),
            )

    def _at_equal_length(self) -> Estimates | None:
        """The effects with a parabola in log length held fixed."""
        if not self.covariates.prevalence.variables:
            return None
        log_lengths = np.log(np.maximum(self.covariates.corpus.lengths, 1))
        covariates = self.covariates.holding((log_lengths - log_lengths.mean()).round(12)[:, None] ** np.array([1, 2]))
        return Corrected(covariates).estimate(self._measured.proportions, self._measured.errors)[0]

    def _length_tables(self) -> dict[str, pd.DataFrame]:
        if not self.covariates.prevalence.variables:
            return {}
        table = tested_terms(self._corrected.estimate(self.covariates.corpus.lengths[:, None].astype(float))[0])
        table.insert(0, "term", self.covariates.prevalence.columns)
        return {"length_effects": table}

    def permutation_test(self, permutations: int = 999) -> pd.DataFrame:
        """Test each corrected effect against its values when the essays are handed to other students."""
        if permutations < 19:
            raise InputError(f"{permutations} permutations cannot give a p-value of .05. Ask for 199 or more.")
        corrected = self._corrected
        terms = self.covariates.prevalence.columns
        prompt = self.covariates.request.prompt
        prompts = pd.factorize(self.covariates.table[prompt], sort=True)[0] if prompt else None
        with single_threaded_blas():
            estimates = corrected.estimate(self._measured.proportions)[0]
            table = estimates.combinations(np.eye(len(terms))[1:])[["estimate", "note"]]
            p_values = np.full(len(table), np.nan)
            if not corrected.not_identified:
                rng = np.random.default_rng(self.seed)
                by_column = permutation_p_values(
                    corrected.regression, self._measured.proportions, permutations, rng, prompts
                )
                p_values = by_column[1 : len(terms)].T.ravel()
        table.insert(1, "p_value", np.where(table["note"] == "", p_values, np.nan))
        table.insert(2, "permutations", permutations)
        return by_topic(table, {"term": terms[1:]})

    def _profiles(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The permitted profiles of the formula's attributes, and the expected writers in each."""
        if (mastery := self.covariates.mastery) is None:
            return np.empty((0, 0), bool), None
        used = [mastery.attributes.index(name) for name in self.covariates.prevalence.attributes]
        patterns, of_class = np.unique(mastery.patterns[:, used], axis=0, return_inverse=True)
        writers = mastery.posterior[np.unique(self.covariates.mastery_rows)].sum(axis=0)
        return patterns, np.bincount(of_class.ravel(), writers)

    def _naive(self) -> Estimates:
        covariates = self.covariates
        state = self.state
        design = most_likely_design(covariates)
        n_terms = len(covariates.prevalence.columns)
        reason = self._corrected.not_identified
        try:
            check_rank(design, [str(column) for column in range(design.shape[1])])
        except InputError:
            reason = reason or "the most likely profiles do not vary enough to estimate every term"
        if reason:
            return Estimates.withheld(n_terms, len(state.topic_words), reason)
        counts = covariates.corpus.counts
        if covariates.mastery is not None:
            terms = design[:, :n_terms]
            frozen = not self.joint
            state = fit_em(
                counts, state, terms, tol=_PAPER_TOLERANCE, freeze_words=frozen, smoothing=self.smoothing
            ).state
        return naive_estimates(counts, state, design, n_terms).without(self._corrected.too_few)

    def _left_out(self) -> pd.DataFrame:
        """Among the masters and the non-masters of each attribute, the share whose essay is not in the analysis."""
        rows = []
        if (calibration := self._corrected.of_students) and not self._corrected.not_identified:
            mastery = calibration.mastery
            everyone = calibration.of_everyone * calibration.mastery.weights[:, None]
            tested = everyone.sum(axis=0)
            wrote = everyone[calibration.writers].sum(axis=0)
            for name in self.covariates.prevalence.attributes:
                for status in (0, 1):
                    classes = mastery.patterns[:, mastery.attributes.index(name)] == status
                    students = tested[classes].sum()
                    if round(students) >= FEWEST_STUDENTS:
                        rows.append((name, status, students, max(1 - wrote[classes].sum() / students, 0)))
        return pd.DataFrame(rows, columns=["attribute", "mastered", "students", "share_left_out"])

    def _used(self) -> Method:
        covariates = self.covariates
        survey = covariates.request.survey
        calibration = self._corrected.calibration
        source = "item parameters and responses" if covariates.mastery_is_complete else "probabilities alone"
        return {
            "mastery": source if calibration else None,
            "missing_essays_modelled": bool(calibration and calibration.selection),
            "cluster": survey.cluster,
            "cluster_is_default": survey.cluster_is_default,
            "strata": survey.strata,
            "replicate_method": survey.replicate_method,
            "n_clusters": int(covariates.clusters.max()) + 1,
            "weights": survey.weights or ("those of the diagnosis" if np.ptp(covariates.weights) else None),
        }

    def _cautions(self, estimates: Estimates) -> tuple[str, ...]:
        covariates = self.covariates
        terms = pd.Series(covariates.prevalence.columns).groupby(list(estimates.notes), sort=False).agg(", ".join)
        cautions = [f"No corrected effect of {names}, because {note}." for note, names in terms.items() if note]
        if covariates.mastery is not None and not covariates.mastery_is_complete:
            cautions.append(
                "Mastery came from a table of probabilities, so the intervals leave out the uncertainty of the item "
                f"parameters. Name the folder that fit-lcdm wrote with {option('mastery')}."
            )
        if covariates.corpus.selected_by_text:
            cautions.append("Some essays were left out for their length or score: effects hold among the essays kept.")
        if covariates.prevalence.variables:
            survey = covariates.request.survey
            cautions += design_cautions(survey, covariates.sampling, covariates.weights if survey.weights else None)
            likeness = agreement(self.state.topic_words, self.from_texts.topic_words)
            if len(unlike := np.flatnonzero(likeness < _SAME_WORDS)):
                cautions.append(
                    "Corrected effects belong to the topics that the texts give without covariates, and none of those "
                    f"is like topic {', '.join(map(str, unlike + 1))}. Fit without {option('joint')} and "
                    f"{option('content')} to read the effects."
                )
        return tuple(cautions)


def _with_adjustment(tests: list[dict[str, float | str]]) -> pd.DataFrame:
    table = pd.DataFrame(tests, columns=["variable", "f", "df1", "df2", "p_value", "note"])
    table.insert(5, "p_adjusted", adjusted(table["p_value"].to_numpy(dtype=float), "holm"))
    return table
