"""The checks that every fit gets, in one pass over the students."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mixdiag.core.errors import listing
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.results import students_needed
from mixdiag.core.saving import confidential, saved
from mixdiag.latent.checks.fitted import Block, ClassFit
from mixdiag.latent.checks.item_fit import RestPredictor, item_fit, item_sums
from mixdiag.latent.checks.m2 import M2, HiddenMisfit, Withheld, m2
from mixdiag.latent.checks.pairs import PairSums, pair_residuals, pair_sums
from mixdiag.latent.checks.person_fit import PersonFit

MAX_PAIRED_ITEMS = 1_000

# With enough students every model is rejected, so a caution needs a large departure as well as a significant one.
_POOR_RMSEA, _POOR_SRMSR, _POOR_RESIDUAL, _POOR_RMSD = 0.05, 0.05, 0.15, 0.05
_SELECTIVE = 4.0  # standard errors between the level of those who answered an item and everyone's


@saved("diagnosis.checks")
@dataclass(frozen=True, kw_only=True, eq=False)
class Checks:
    """How well a model fits: as a whole, by pair of items, by item and by student."""

    statistics: dict[str, Any]  # None where withheld
    withheld: tuple[str, ...]  # sentences that say what is not given, and why
    items: pd.DataFrame
    item_curves: pd.DataFrame
    pairs: pd.DataFrame
    students: pd.DataFrame | None = confidential()

    @property
    def person_fit(self) -> pd.DataFrame:
        """`lz` and its one-sided `p_value` for each student."""
        return students_needed(self.students, "person fit")

    @property
    def cautions(self) -> tuple[str, ...]:
        found, given = [], self.statistics
        rejected = given["m2_p_value"] is None or given["m2_p_value"] < 0.05
        beyond_chance = given["n_misfitting_pairs"] or (given["m2_p_value"] is not None and given["m2_p_value"] < 0.001)
        if given["m2_hides_misfit"]:
            found.append(
                f"The model does not reproduce the items' means and correlations (SRMSR {given['srmsr'] or 0:.3f}), in "
                "a way that M2 cannot measure. The item pairs show where. Try a model with fewer restrictions."
            )
        elif given["rmsea"] is not None and rejected and given["rmsea"] > _POOR_RMSEA:
            found.append(
                f"The model fits poorly (RMSEA {given['rmsea']:.3f}, above {_POOR_RMSEA}). The item pairs and the "
                "item fit show where."
            )
        elif beyond_chance and (given["srmsr"] or 0) > _POOR_SRMSR:
            found.append(
                f"The model misses the items' correlations by {given['srmsr']:.3f} (SRMSR, above {_POOR_SRMSR}), which "
                "is more than chance. The item pairs show where."
            )
        pairs = self.pairs[(self.pairs["p_adjusted"] < 0.05) & (self.pairs["residual"].abs() > _POOR_RESIDUAL)]
        if len(pairs):
            worst = pairs.sort_values("residual", key=abs, ascending=False)
            names = listing(worst["item"] + " with " + worst["other_item"], 4)
            found.append(f"The model does not explain how these items go together: {names}. Look for what they share.")
        items = self.items[(self.items["fit_p_adjusted"] < 0.05) & (self.items["rmsd"] > _POOR_RMSD)]
        if len(items):
            names = listing(items.sort_values("rmsd", ascending=False)["item"])
            found.append(f"These items do not follow their fitted curves: {names}. Review them, or try a freer model.")
        return tuple(found)

    def facts(self) -> dict[str, Any]:
        return {**self.statistics, "checks_withheld": list(self.withheld)}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"item_pairs": self.pairs, "item_curves": self.item_curves}

    def student_tables(self) -> dict[str, pd.DataFrame]:
        return {} if self.students is None else {"person_fit": self.students.reset_index()}

    def summary(self) -> str:
        given, parts = self.statistics, []
        if given["m2"] is not None:
            p_value = given["m2_p_value"]
            test = "" if p_value is None else ", p < .001" if p_value < 0.001 else f", p = {p_value:.3f}"
            parts += [f"M2 {given['m2']:,.1f} on {given['m2_df']:,} df{test}", f"RMSEA {given['rmsea']:.3f}"]
        if given["srmsr"] is not None:
            parts.append(f"SRMSR {given['srmsr']:.3f}")
        return "\n".join([*([f"Fit: {'; '.join(parts)}."] if parts else []), *self.withheld])


def run_checks(fit: ClassFit, ids: pd.Index) -> Checks:
    """Check `fit`, whose students are `ids`."""
    with single_threaded_blas():
        paired = len(fit.items) <= MAX_PAIRED_ITEMS
        predict, person_fit, lz = RestPredictor(fit), PersonFit(fit), np.empty(len(ids))
        level = fit.means.sum(axis=0)

        def sums(block: Block) -> tuple[np.ndarray, ...]:
            lz[block.rows] = person_fit(block)
            levels = block.weights * (block.posterior @ level)
            return (
                np.stack([block.weights**2, block.weights]) @ block.posterior,
                np.append(levels @ (block.scores >= 0), levels.sum()),
                *item_sums(fit, predict, block),
                *(pair_sums(block) if paired else ()),
            )

        by_class, level_sums, by_bin, by_item, counts, *by_pair = fit.total(sums)
        independent = fit.clusters is None
        withheld = [] if independent else ["Fit statistics have no p-values, because the students are in clusters."]
        items, item_curves = item_fit(fit, by_bin, by_item, counts, tested=independent)
        pairs, test = pd.DataFrame(columns=["item", "other_item", "residual", "p_adjusted"]), None
        hidden = False
        try:
            if not paired:
                raise Withheld(f"pairs are checked on tests of up to {MAX_PAIRED_ITEMS:,} items")
            paired_sums = PairSums(*by_pair)
            _require_unselective_blanks(fit, paired_sums, level, level_sums)
            pairs = pair_residuals(fit, paired_sums, tested=independent)
            test = m2(fit, paired_sums, counts.sum(axis=1), np.divide(*by_class + 1e-200))
        except Withheld as reason:
            hidden = isinstance(reason, HiddenMisfit)
            withheld.append(f"{'M2 is' if len(pairs) else 'M2, SRMSR and item pairs are'} not given, because {reason}.")

    students = pd.DataFrame({"lz": lz, "p_value": ndtr(lz)}, index=ids)
    statistics = {
        **_test_facts(test, tested=independent),
        "m2_hides_misfit": hidden,
        "srmsr": float(np.sqrt(np.mean(pairs["residual"] ** 2))) if len(pairs) else None,
        "n_misfitting_pairs": int((pairs["p_adjusted"] < 0.05).sum()) if len(pairs) and independent else None,
        "n_misfitting_items": int((items["fit_p_adjusted"] < 0.05).sum()) if independent else None,
        "unusual_students": float((students["p_value"].dropna() < 0.05).mean()) if np.isfinite(lz).any() else None,
    }
    return Checks(
        statistics=statistics,
        withheld=tuple(withheld),
        items=items,
        item_curves=item_curves,
        pairs=pairs,
        students=students,
    )


def _require_unselective_blanks(fit: ClassFit, sums: PairSums, level: np.ndarray, level_sums: np.ndarray) -> None:
    """Observed moments stand for everyone only if those who answered an item are like everyone."""
    weight, squared_weight = np.diag(sums.weight), np.diag(sums.squared_weight)
    spread = np.sqrt(fit.proportions @ (level - fit.proportions @ level) ** 2)
    shift = np.abs(level_sums[:-1] - weight * level_sums[-1] / fit.weights.sum())
    selective = shift > _SELECTIVE * spread * np.sqrt(squared_weight) + 1e-9 * weight
    if selective.any():
        names = listing(np.array(fit.items)[selective], 3)
        raise Withheld(f"those who answered {names} are stronger or weaker than the rest, which would pass for misfit")


def _test_facts(test: M2 | None, *, tested: bool) -> dict[str, Any]:
    facts = asdict(test) if test else dict.fromkeys(field.name for field in fields(M2))
    return facts if tested else facts | dict.fromkeys(("m2_p_value", "rmsea_lower", "rmsea_upper"))
