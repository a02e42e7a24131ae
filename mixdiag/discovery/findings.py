"""A learned Q-matrix in facts and words."""

from collections.abc import Iterator, Mapping

import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import listing, option
from mixdiag.diagnosis.reporting.facts import ExclusionFacts
from mixdiag.diagnosis.uncertainty.identifiability import IDENTIFIED
from mixdiag.discovery.names import GIVEN, LEARNED, ONE_ABILITY, STABLE
from mixdiag.discovery.wording import HitRates

_FAINT = 0.08  # the sum of an item's effects on its chance of success, below which its row means little
_GENERAL = 0.9  # the share of the items from which an attribute is no particular skill
_SHAKY = 0.5  # the stability below which an attribute is not to be interpreted
_NAMES = {LEARNED: "learned Q-matrix", GIVEN: "your Q-matrix", ONE_ABILITY: "one ability"}
_ADVICE = {
    ONE_ABILITY: "One ability predicts held-out students about as well as any Q-matrix tried, or better. Report one "
    "score (fit-irt): these responses give no clear evidence of separate attributes.",
    GIVEN: "Your Q-matrix predicts held-out students about as well as the learned one, or better, and better than one "
    "ability. Keep it.",
    LEARNED: "The learned Q-matrix predicts held-out students better than one ability.",
}
_ADDITIVE = (
    "The items fit best as additive: each attribute helps a little, and none is strictly needed. So read an attribute "
    "by its largest effects (entries.csv), and fit this Q-matrix with {}."
)


class DiscoveryFacts(ExclusionFacts):
    """What `summary.json` says about a learned Q-matrix."""

    recommendation: str  # "one ability", "given" or "learned"
    advice: str
    n_attributes: int
    is_additive: bool  # whether all items were modelled as additive, and chosen by the AIC; else by the BIC
    attributes: list[str]
    n_students: int
    n_items: int
    set_aside: list[str]
    rare_items: list[str]  # too few students answered them for their estimates to be passed on
    n_given_entries: int
    n_unstable_entries: int
    identifiability: str
    identifiability_reason: str
    n_folds: int
    n_resamples: int
    held_out_log_likelihood: float
    search_gain: float  # the log-likelihood that choosing the Q-matrix on these students gains by chance
    stems: HitRates | None
    converged: bool
    fit_seconds: float
    cautions: list[str]


def advice(recommendation: str, comparison: pd.DataFrame) -> str:
    """The recommendation in words."""
    if recommendation == GIVEN or not (comparison["upper"][comparison["model"] == GIVEN] < 0).any():
        return _ADVICE[recommendation]
    if recommendation == LEARNED:
        return _ADVICE[LEARNED].replace(".", " and than yours.")
    return f"{_ADVICE[ONE_ABILITY]} Of the two Q-matrices, the learned one predicts better than yours."


def cautions(tables: Mapping[str, pd.DataFrame], facts: DiscoveryFacts, *, could_grow: bool) -> Iterator[str]:
    """`could_grow` says that the most attributes that were asked for fit best, and that the items allow more."""
    attributes = tables["attributes"]
    sizes = tables["sizes"]
    yield from facts["losses"]
    if facts["identifiability"] != IDENTIFIED:
        yield f"It is not proved that this design is identified. {facts['identifiability_reason']}"
    if len(shaky := attributes["attribute"][attributes["stability"] < _SHAKY]):
        yield Caution(
            Concern.WRONG_MODEL,
            f"Do not build on {listing(shaky)}: with resampled students, many of the items change.",
        )
    is_general = attributes["n_items"] >= _GENERAL * facts["n_items"]
    if is_general.any() and facts["n_attributes"] > 1:
        names = listing(attributes["attribute"][is_general])
        yield f"Nearly every item depends on {names}. Such an attribute is a level of general proficiency, not a skill."
    if (n_agreeing := sizes["n_folds"][sizes["chosen"]].sum()) <= facts["n_folds"] / 2:
        yield (
            f"The number of attributes is uncertain: {n_agreeing} of {facts['n_folds']} searches on part of the "
            f"students also chose {facts['n_attributes']}."
        )
    if could_grow:
        yield f"The most attributes that were tried fit best, so more may fit better. Widen {option('attributes')}."
    effects = tables["entries"].groupby("item", sort=False)["effect"].sum()
    if len(faint := effects.index[effects < _FAINT]):
        yield Caution(
            Concern.SUSPECT_ITEMS,
            f"No attribute makes much difference to {listing(faint)}. Such an item is very easy, very hard, wrongly "
            "keyed or about something else, and its row means little.",
        )
    if facts["set_aside"]:
        yield f"All students have the same score on {listing(facts['set_aside'])}, so nothing is learned about them."


def _stems_finding(rates: HitRates) -> str:
    """How far the stems bear the attributes out."""
    text = (
        f"The most similar stems name one of an item's attributes for {rates['hit_rate']:.0%} of items, against "
        f"{rates['commonest']:.0%} for always naming the commonest."
    )
    return text if rates["hit_rate"] > rates["commonest"] else f"{text} So do not trust what the stems suggest."


def summary(tables: Mapping[str, pd.DataFrame], facts: DiscoveryFacts, labels: pd.DataFrame | None) -> str:
    """The advice first, and then its grounds."""
    comparison = tables["comparison"]
    rivals = comparison["model"] != LEARNED
    held_out = pd.DataFrame(
        {
            "model": comparison["model"].map(_NAMES),
            "log-likelihood": comparison["log_likelihood"],
            "against learned": comparison["difference"].where(rivals),
            "95% from": comparison["lower"].where(rivals),
            "to": comparison["upper"].where(rivals),
        }
    )
    headings = {"n_items": "items", "n_items_alone": "alone", "mastery_rate": "mastery rate"}
    headings |= {"stability": "stability", "nearest_given": "nearest of yours"}
    attributes = tables["attributes"].filter(["attribute", *headings]).rename(columns=headings)
    attributes = attributes.fillna({"nearest of yours": "none"})
    if labels is not None:
        words = labels.groupby("attribute")["suggested_label"].first()
        attributes["suggested label"] = attributes["attribute"].map(words)
    tried = tables["sizes"]["n_attributes"]
    among = f", the best of {tried.min()} to {tried.max()}" if len(tried) > 1 else ""
    left_out = f" ({facts['n_excluded']:,} left out)" if facts["n_excluded"] else ""
    kept = f"; {facts['n_given_entries']} entries were given" if facts["n_given_entries"] else ""
    lines = [
        facts["advice"],
        "",
        "Predicting held-out students (higher is better):",
        held_out.to_string(index=False, float_format="{:,.1f}".format, na_rep=""),
        "",
        f"Learned from {facts['n_students']:,} students{left_out} and {facts['n_items']} items: "
        f"{facts['n_attributes']} attributes{among}{kept}",
        attributes.to_string(index=False, float_format="{:.2f}".format),
        "",
        f"{facts['n_unstable_entries']} of {len(tables['entries'])} entries come back in fewer than {STABLE:.0%} of "
        f"{facts['n_resamples']} resamples (entries.csv).",
    ]
    if facts["is_additive"] and facts["n_attributes"] > 1:
        lines.append(_ADDITIVE.format(option("model", "crum")))
    if rates := facts["stems"]:
        lines.append(_stems_finding(rates))
    if "new_items" in tables:
        lines.append(f"new_items.csv suggests attributes for {len(tables['new_items'])} items without responses.")
    lines.append("All this is a proposal, for someone who knows the items to confirm.")
    return "\n".join(line.rstrip() for line in "\n".join(lines).splitlines())
