"""The checks that every fit gets, in one pass over the students."""

from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import TypedDict, cast

import numpy as np
import pandas as pd

from mixdiag.core.errors import listing
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.results import students_needed
from mixdiag.core.saving import Fields, confidential, migration, saved
from mixdiag.latent.checks.fitted import Block, ClassFit
from mixdiag.latent.checks.item_fit import RestPredictor, design_effects, item_fit, item_sums
from mixdiag.latent.checks.m2 import M2, HiddenMisfit, Withheld, m2
from mixdiag.latent.checks.pairs import PairSums, pair_residuals, pair_sums, pair_tests
from mixdiag.latent.checks.person_fit import PersonFit, person_table, unusual_share

MAX_PAIRED_ITEMS = 1_000

# With enough students every model is rejected, so misfit is a departure that is large as well as significant.
_POOR_RMSEA = 0.05
_POOR_SRMSR = 0.05
_POOR_RESIDUAL = 0.1
_POOR_RMSD = 0.05
_SELECTIVE = 4.0  # standard errors between the level of those who answered an item and everyone's


class FitStatistics(TypedDict):
    """The fit of a model as a whole. What is withheld is None."""

    m2: float | None
    m2_df: int | None
    m2_p_value: float | None
    rmsea: float | None
    rmsea_lower: float | None
    rmsea_upper: float | None
    m2_pairs: int | None
    m2_hides_misfit: bool
    srmsr: float | None
    n_misfitting_pairs: int | None
    n_misfitting_items: int | None
    unusual_students: float | None


class CheckFacts(FitStatistics):
    checks_withheld: list[str]


@saved("diagnosis.checks")
@dataclass(frozen=True, kw_only=True, eq=False)
class Checks:
    """How well a model fits: as a whole, by pair of items, by item and by student.

    Attributes
    ----------
    statistics : dict
        M2, RMSEA, SRMSR, the numbers of items and pairs that misfit, and the share of unusual students.
    withheld : tuple of str
        Sentences that say what is not given, and why.
    items : DataFrame
        Each item's RMSD, infit, outfit and test. `misfit` marks a departure that is significant and large.
    item_curves : DataFrame
        Each item's observed against its predicted scores, in bands.
    pairs : DataFrame
        The observed and expected correlation of each pair of items, their test, and `misfit`.
    remedy : str
        What to try when this model misfits.
    students : DataFrame or None
        `person_fit`, which a saved model does not have.
    """

    statistics: FitStatistics
    withheld: tuple[str, ...]
    items: pd.DataFrame
    item_curves: pd.DataFrame
    pairs: pd.DataFrame
    remedy: str = ""
    students: pd.DataFrame | None = confidential()

    @property
    def person_fit(self) -> pd.DataFrame:
        """`lz` and its one-sided `p_value` for each student."""
        return students_needed(self.students, "person fit")

    @property
    def cautions(self) -> tuple[str, ...]:
        """A sentence on each kind of misfit. The first ends with the remedy."""
        found = [overall] if (overall := self._overall_misfit()) else []
        if len(items := self.items[self.items["misfit"]]):
            names = listing(items.sort_values("rmsd", ascending=False)["item"])
            found.append(f"These items do not follow their fitted curves: {names}. Review them.")
        if found:
            found[0] = f"{found[0]} {self.remedy}".strip()
        if len(pairs := self.pairs[self.pairs["misfit"]]):
            worst = pairs.sort_values("residual", key=abs, ascending=False)
            names = listing(worst["item"] + " with " + worst["other_item"], 4)
            found.append(f"The model does not explain how these items go together: {names}. Look for what they share.")
        return tuple(found)

    def _overall_misfit(self) -> str:
        given = self.statistics
        srmsr, rmsea, p_value = given["srmsr"] or 0.0, given["rmsea"] or 0.0, given["m2_p_value"]
        if given["m2_hides_misfit"]:
            return (
                f"The model does not reproduce the items' means and correlations (SRMSR {srmsr:.3f}), in a way that M2 "
                "cannot measure. The item pairs show where."
            )
        if rmsea > _POOR_RMSEA and (p_value is None or p_value < 0.05):
            return (
                f"The model fits poorly (RMSEA {rmsea:.3f}, above {_POOR_RMSEA}). The item pairs and the item fit show "
                "where."
            )
        by_pairs = self.pairs["p_adjusted"].min() < 0.001
        if srmsr > _POOR_SRMSR and (by_pairs if p_value is None else p_value < 0.001):
            return (
                f"The model misses the items' correlations by {srmsr:.3f} (SRMSR, above {_POOR_SRMSR}), which is more "
                "than chance. The item pairs show where."
            )
        return ""

    def facts(self) -> CheckFacts:
        """The entries for `summary.json`."""
        return {**self.statistics, "checks_withheld": list(self.withheld)}

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that name no student, but for `items`, which joins the model's own."""
        return {"item_pairs": self.pairs, "item_curves": self.item_curves}

    def student_tables(self) -> dict[str, pd.DataFrame]:
        """The confidential tables."""
        return {} if self.students is None else {"person_fit": self.students.reset_index()}

    def summary(self) -> str:
        """The overall statistics in one line, and what is withheld."""
        given = self.statistics
        parts = []
        if given["m2"] is not None:
            p_value = given["m2_p_value"]
            test = "" if p_value is None else ", p < .001" if p_value < 0.001 else f", p = {p_value:.3f}"
            parts += [f"M2 {given['m2']:,.1f} on {given['m2_df']:,} df{test}", f"RMSEA {given['rmsea']:.3f}"]
        if given["srmsr"] is not None:
            parts.append(f"SRMSR {given['srmsr']:.3f}")
        return "\n".join([*([f"Fit: {'; '.join(parts)}."] if parts else []), *self.withheld])


@migration("diagnosis.checks", to_version=2)
def _with_misfit(saved_fields: Fields) -> Fields:
    items, pairs = _marked(saved_fields["items"], saved_fields["pairs"])
    statistics = saved_fields["statistics"] | _counts(items, pairs)
    return saved_fields | {"items": items, "pairs": pairs, "statistics": statistics}


def run_checks(fit: ClassFit, ids: pd.Index) -> Checks:
    """Check a model as a whole, by pair of items, by item and by student.

    Parameters
    ----------
    fit : ClassFit
        The model and its students.
    ids : Index
        Those students.
    """
    with single_threaded_blas():
        predict = RestPredictor(fit)
        person_fit = PersonFit(fit)
        lz = np.empty(len(ids))

        def sums(block: Block) -> tuple[np.ndarray, ...]:
            lz[block.rows] = person_fit(block)
            return *item_sums(fit, predict, block), *_overall_sums(fit, block)

        by_bin, by_item, counts, *of_whole = fit.total(sums)
        effects = design_effects(fit)
        items, item_curves = item_fit(fit, by_bin, by_item, counts, effects)
        overall = _overall(fit, of_whole, effects)
    items, pairs = _marked(items, overall.pairs)
    students = person_table(lz, ids)
    statistics = {**overall.statistics, **_counts(items, pairs), "unusual_students": unusual_share(students)}
    return replace(
        overall, statistics=cast(FitStatistics, statistics), items=items, item_curves=item_curves, students=students
    )


def overall_checks(fit: ClassFit) -> Checks:
    """The part of `run_checks` that judges the model as a whole and by pair. No item or student is checked."""
    with single_threaded_blas():
        return _overall(fit, fit.total(partial(_overall_sums, fit)), design_effects(fit))


def _overall_sums(fit: ClassFit, block: Block) -> tuple[np.ndarray, ...]:
    if len(fit.items) > MAX_PAIRED_ITEMS:
        return ()
    levels = block.weights * (block.posterior @ fit.means.sum(axis=0))
    return (
        np.stack([block.weights**2, block.weights]) @ block.posterior,
        block.weights @ block.chosen,
        np.append(levels @ (block.scores >= 0), levels.sum()),
        *pair_sums(block),
    )


def _overall(fit: ClassFit, totals: list[np.ndarray], effects: np.ndarray) -> Checks:
    """The checks that follow from the `totals` of `_overall_sums` and the items' design `effects`."""
    pairs = pd.DataFrame(columns=["item", "other_item", "residual", "p_adjusted"])
    test = z = refusal = None
    try:
        if not totals:
            raise Withheld(f"pairs are checked on tests of up to {MAX_PAIRED_ITEMS:,} items")
        by_class, by_category, level_sums, *by_pair = totals
        sums = PairSums(*by_pair)
        _require_unselective_blanks(fit, sums, level_sums)
        pairs = pair_residuals(fit, sums)
        squared_weight, weight = by_class + 1e-200
        test, z = m2(fit, sums, by_category, squared_weight / weight, max(effects.mean(), 1.0))
    except Withheld as reason:
        refusal = reason
    if len(pairs):
        pairs = pair_tests(pairs, fit.items, effects, z)
    items, pairs = _marked(pd.DataFrame(columns=["item", "rmsd", "fit_p_adjusted"]), pairs)
    statistics = {
        **(asdict(test) if test else dict.fromkeys(field.name for field in fields(M2))),
        "m2_hides_misfit": isinstance(refusal, HiddenMisfit),
        "srmsr": float(np.sqrt(np.mean(pairs["residual"] ** 2))) if len(pairs) else None,
        **_counts(items, pairs),
        "unusual_students": None,
    }
    subject = "M2 is" if len(pairs) else "M2, SRMSR and item pairs are"
    return Checks(
        statistics=cast(FitStatistics, statistics),
        withheld=(f"{subject} not given, because {refusal}.",) if refusal else (),
        items=items,
        item_curves=pd.DataFrame(),
        pairs=pairs,
        remedy=fit.remedy,
        students=None,
    )


def _marked(items: pd.DataFrame, pairs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The one definition of misfit, which the cautions, the counts and the tables share."""
    return (
        items.assign(misfit=(items["fit_p_adjusted"] < 0.05) & (items["rmsd"] > _POOR_RMSD)),
        pairs.assign(misfit=(pairs["p_adjusted"] < 0.05) & (pairs["residual"].abs() > _POOR_RESIDUAL)),
    )


def _counts(items: pd.DataFrame, pairs: pd.DataFrame) -> dict[str, int | None]:
    return {
        "n_misfitting_pairs": int(pairs["misfit"].sum()) if pairs["p_adjusted"].notna().any() else None,
        "n_misfitting_items": int(items["misfit"].sum()) if items["fit_p_adjusted"].notna().any() else None,
    }


def _require_unselective_blanks(fit: ClassFit, sums: PairSums, level_sums: np.ndarray) -> None:
    """Observed moments stand for everyone only if those who answered an item are like everyone."""
    level = fit.means.sum(axis=0)
    weight, squared_weight = np.diag(sums.weight), np.diag(sums.squared_weight)
    spread = np.sqrt(fit.proportions @ (level - fit.proportions @ level) ** 2)
    shift = np.abs(level_sums[:-1] - weight * level_sums[-1] / fit.weights.sum())
    selective = shift > _SELECTIVE * spread * np.sqrt(squared_weight) + 1e-9 * weight
    if selective.any():
        names = listing(np.array(fit.items)[selective], 3)
        raise Withheld(f"those who answered {names} are stronger or weaker than the rest, which would pass for misfit")
