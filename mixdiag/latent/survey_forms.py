"""Finding the forms of a test, which are the sets of items that students were meant to take, among scattered blanks."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import chdtrc, ndtr, rel_entr

from mixdiag.core.progress import note
from mixdiag.core.saving import saved
from mixdiag.latent.checks.forms import distinct_forms
from mixdiag.latent.sample import Population, Sample

FEWEST_TAKERS = 20
FORM_COLUMN = "test form"
_APART = 0.25  # standard deviations of the score on common items; an item's place in a booklet does less
_MOST_FORMS = 64
_MOST_EXAMINED = 20_000  # students
_FOREIGN = 4.0  # an answer to an item that a form lacks speaks against it as much as this many blanks
_LOOSEST = 0.35  # blanks and foreign answers, as a share of a form's items
_ROUTED = 0.03  # the share of students whose form cannot be told from their answers to the common items


@saved("irt.forms")
@dataclass(frozen=True, eq=False)
class Forms:
    """Forms whose students may differ in ability.

    Attributes
    ----------
    items : ndarray of bool, shape (forms, items)
        The items of each form.
    populations : ndarray of shape (forms,)
        The population of each, numbered from 0. Forms to which students are routed by their answers share one.
    """

    items: np.ndarray
    populations: np.ndarray

    def population_of(self, scores: np.ndarray) -> np.ndarray:
        """The population of each student's nearest form."""
        given, kinds = distinct_forms(scores)
        return self.populations[_nearest(given, self.items)][kinds]

    def names(self, item_names: tuple[str, ...]) -> list[str]:
        """A name for each population, from its first and last items."""
        names = []
        for number in range(int(self.populations.max()) + 1):
            own = np.flatnonzero(self.items[self.populations == number].any(axis=0))
            names.append(f"form {number + 1} ({item_names[own[0]]} to {item_names[own[-1]]})")
        return names


def find_forms(scores: np.ndarray) -> Forms | None:
    """The forms in `scores`; None if there is one population of them, or the blanks follow no forms."""
    if scores.min() >= 0:
        return None
    if len(scores) > _MOST_EXAMINED:
        order = np.lexsort((scores.sum(axis=1, dtype=int), distinct_forms(scores)[1]))
        scores = scores[order[np.linspace(0, len(scores) - 1, _MOST_EXAMINED).astype(int)]]
    given = scores >= 0
    items = _without_shortened(_candidates(given))
    while len(items) > 1 and (sizes := np.bincount(_nearest(given, items), minlength=len(items))).min() < FEWEST_TAKERS:
        items = np.delete(items, sizes.argmin(), axis=0)
    if not 1 < len(items) <= _MOST_FORMS:
        return None
    items = items[np.lexsort(~items.T[::-1])]
    form_of = _nearest(given, items)
    if np.count_nonzero(given != items[form_of]) > _LOOSEST * items.sum(axis=1)[form_of].sum():
        return None
    populations = np.arange(len(items))
    by_form = [scores[form_of == form] for form in range(len(items))]
    for one, other in combinations(range(len(items)), 2):
        common = items[one] & items[other]
        if common.any() and _is_routed(by_form[one][:, common], by_form[other][:, common]):
            populations[populations == populations[other]] = populations[one]
    populations = np.unique(populations, return_inverse=True)[1]
    return Forms(items, populations) if populations.any() else None


def with_forms_as_groups(sample: Sample, population: Population, items: tuple[str, ...]) -> tuple[Sample, Population]:
    """Where linked forms were taken by students of different levels, make them the groups of a diagnosis, and say so.

    With one set of class proportions, the items of the stronger students' form would pass for easy ones. A `population`
    that has groups or covariates is left as it is. It has yet to `learn`, and the `sample` to be `placed`.
    """
    if population.predictors or (forms := find_forms(sample.scores)) is None:
        return sample, population
    form_of = forms.population_of(sample.scores)
    given = [forms.items[forms.populations == number].any(axis=0) for number in range(forms.populations.max() + 1)]
    pairs = [(one, other) for one, other in combinations(range(len(given)), 2) if (given[one] & given[other]).any()]

    def differ(one: int, other: int) -> bool:
        common = sample.scores[:, given[one] & given[other]].clip(0).sum(axis=1, dtype=int)
        return _levels_differ(common[form_of == one], common[form_of == other], 0.01 / len(pairs))

    if not any(differ(*pair) for pair in pairs):
        return sample, population
    note(f"The students of the {len(given)} forms differ on their common items, so the forms are taken as groups.")
    extras = sample.extras.assign(**{FORM_COLUMN: np.array(forms.names(items))[form_of]})
    return replace(sample, extras=extras), replace(population, groups=FORM_COLUMN)


def _levels_differ(one: np.ndarray, other: np.ndarray, level: float) -> bool:
    """Whether these totals differ clearly and by much, and not merely because a cut score decided the form."""
    gap = abs(one.mean() - other.mean())
    error = np.sqrt(one.var() / len(one) + other.var() / len(other))
    if gap - 2 * error <= _APART * np.sqrt((one.var() + other.var()) / 2) or 2 * ndtr(-gap / max(error, 1e-9)) >= level:
        return False
    length = max(one.max(), other.max()) + 1
    counts = np.column_stack([np.bincount(one, minlength=length), np.bincount(other, minlength=length)])

    def departure(rows: np.ndarray) -> float:
        """G-squared for the same mix of forms at each of these totals."""
        return float(2 * rel_entr(rows, np.outer(rows.sum(axis=1), rows.sum(axis=0)) / rows.sum()).sum())

    # Under a cut score, with some students sent the other way, the mix jumps once and is flat on both sides.
    counts = counts[counts.sum(axis=1) >= FEWEST_TAKERS]
    left = min((departure(counts[:cut]) + departure(counts[cut:]) for cut in range(2, len(counts) - 1)), default=np.inf)
    return not (np.isfinite(left) and chdtrc(len(counts) - 2, left) > 0.01 and left < 0.02 * departure(counts))


def _nearest(given: np.ndarray, items: np.ndarray) -> np.ndarray:
    shared = given.astype(np.float32) @ items.T.astype(np.float32)
    return (items.sum(axis=1) - (1 + _FOREIGN) * shared).argmin(axis=1)


def _candidates(given: np.ndarray) -> list[np.ndarray]:
    """The usual items of each set of students, split again and again until their blanks are independent."""
    waiting = [given]
    found = []
    while waiting:
        members = waiting.pop()
        side = _halves(members) if len(members) >= FEWEST_TAKERS else None
        if side is None:
            found += [members.mean(axis=0) > 0.5] * (len(members) >= FEWEST_TAKERS)
        else:
            waiting += [members[side], members[~side]]
    return found


def _halves(given: np.ndarray) -> np.ndarray | None:
    """The two sides of the first principal component of who was given what; None if it is no more than chance."""
    shares = given.mean(axis=0)
    varies = np.minimum(shares, 1 - shares) * len(given) >= FEWEST_TAKERS / 2
    if varies.sum() < 2:
        return None
    standard = ((given[:, varies] - shares[varies]) / np.sqrt(shares * (1 - shares))[varies]).astype(np.float32)
    positions = standard @ standard[np.einsum("ij,ij->i", standard, standard).argmax()]
    for _ in range(8):
        direction = positions @ standard
        positions = standard @ (direction / np.linalg.norm(direction))
    if np.mean(positions**2) < max(1.5, 1.2 * (1 + np.sqrt(varies.sum() / len(given))) ** 2):
        return None
    side = positions > 0
    for _ in range(5):
        side = positions > (positions[side].mean() + positions[~side].mean()) / 2
    return side


def _without_shortened(candidates: list[np.ndarray]) -> np.ndarray:
    """Without those that are nearly a longer one, as when students skip an item or run out of time."""
    kept: list[np.ndarray] = []
    for items in sorted(candidates, key=lambda items: -items.sum()):
        is_part = (
            (items & ~longer).sum() < 2 and (longer & ~items).sum() < max(2, longer.sum() / 4) for longer in kept
        )
        if items.any() and not any(is_part):
            kept.append(items)
    return np.array(kept)


def _is_routed(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether the total or a single one of the common items decides the form, as in a multistage test.

    The answers then explain who took which form. Separate distributions would count them twice.
    """
    sides = [np.column_stack([scores, scores.clip(0).sum(axis=1, dtype=int)]) for scores in (one, other)]
    for first, second in zip(*(side.T for side in sides), strict=True):
        length = max(first.max(), second.max(), 0) + 1
        counts = [np.bincount(column[column >= 0], minlength=length) for column in (first, second)]
        below = [np.cumsum(count) / max(count.sum(), 1) for count in counts]
        if np.abs(below[0] - below[1]).max() > 1 - 2 * _ROUTED:
            return True
    return False
