"""The chapter on a learned Q-matrix."""

from collections.abc import Iterator

import numpy as np

from mixdiag.core.cautions import Caution, Concern
from mixdiag.discovery.names import GIVEN, LEARNED, ONE_ABILITY, STABLE
from mixdiag.plots.discovery import MODEL_TITLES
from mixdiag.plots.wording import counted, percent, sentences, when
from pipelines.report.blocks import Block, Chapter, Heading, Headline, Paragraph, Point, table
from pipelines.report.results import Results

_ONE_SCORE = Caution(
    Concern.WRONG_MODEL,
    "One ability predicts held-out students about as well as your Q-matrix, or better, so do not act on "
    "differences between a student’s skills.",
)


def chapters(results: Results) -> Iterator[Chapter]:
    facts = results.facts
    proposal = sentences(
        f"The best Q-matrix found has {counted(facts['n_attributes'], 'attribute')}; "
        f"resampling casts doubt on {facts['n_unstable_entries']} of its {len(results.tables['entries'])} entries.",
        facts["is_additive"]
        and "The items fit best as additive: each attribute helps a little, and none is strictly needed. So read an "
        "attribute by its largest effects, and fit the C-RUM.",
        facts["recommendation"] != ONE_ABILITY and "It is a proposal, for someone who knows the items to confirm.",
    )
    held_out = results.tables["comparison"].set_index("model")["log_likelihood"]
    is_one_ability = facts["recommendation"] == ONE_ABILITY or held_out[ONE_ABILITY] >= held_out.get(GIVEN, np.inf)
    figure = next(results.figures("held_out"), None)
    yield Chapter(
        title="A Q-matrix from the responses",
        analysed=f"{counted(facts['n_students'], 'student')}, {counted(facts['n_items'], 'item')}",
        headline=Headline("Do the responses show separate attributes?", facts["advice"], figure, facts["advice"]),
        findings=[proposal, Point(when(facts["recommendation"] == LEARNED, facts["advice"]))],
        cautions=[_ONE_SCORE] if is_one_ability and GIVEN in held_out else [],
        blocks=list(_blocks(results)),
        methods=_methods(results),
        yields_to=["lcdm", "growth"],
        favours_one_ability=is_one_ability,
    )


def _blocks(results: Results) -> Iterator[Block]:
    tables = results.tables
    yield from results.figures("qmatrix")
    yield Heading("The attributes", "how common, and how stable")
    columns = {"attribute": "Attribute", "n_items": "Items", "n_items_alone": "Alone", "mastery_rate": "Masters|%"}
    columns |= {"stability": "Stability|2", "nearest_given": "Nearest of yours"}
    note = "Stability is how far resamples give an attribute the same items: 1 is always, and 0 is chance (kappa)."
    yield from table("Learned attributes", tables["attributes"], columns, note=note)
    entries = tables["entries"]
    doubtful = entries[entries["stability"] < STABLE].sort_values("stability", kind="stable")
    doubtful = doubtful.assign(needed=doubtful["needed"] == 1)
    columns = {"item": "Item", "attribute": "Attribute", "needed": "Needed", "stability": "Resamples that agree|%"}
    yield from table("Entries in doubt", doubtful, columns)

    yield Heading("The evidence", "held-out students, and the number of attributes")
    comparison = tables["comparison"].assign(model=tables["comparison"]["model"].map(MODEL_TITLES))
    columns = {"model": "Model", "log_likelihood": "Log-likelihood|1", "difference": "Against learned|1", "se": "SE|1"}
    yield from table("Held-out students", comparison, columns, note="Higher is better.")
    yield from results.figures("held_out", "sizes")

    if rates := results.facts["stems"]:
        yield Heading("What the stems suggest", "labels, and attributes for new items")
        yield Paragraph(
            "Each attribute’s suggested label and its stems are in attribute_stems.csv, and not on this page, since "
            "they give the test away. With each item left out in turn, the most similar stems named one of its "
            f"attributes for {percent(rates['hit_rate'])} of items; always naming the commonest attribute does so for "
            f"{percent(rates['commonest'])}. "
            + when(rates["hit_rate"] <= rates["commonest"], "So the stems tell nothing of these attributes. ")
            + "Labels and attributes are proposals, for a person to confirm."
        )
        if "new_items" in tables:
            columns = {"item": "New item", "suggested_attributes": "Suggested", "similar_items": "Most like"}
            yield from table("Items without responses", tables["new_items"], columns | {"similarity": "Similarity|2"})


def _methods(results: Results) -> str:
    facts = results.facts
    sizes = results.tables["sizes"]["n_attributes"]
    return sentences(
        f"A Q-matrix was learned from {counted(facts['n_students'], 'student')} and "
        f"{counted(facts['n_items'], 'item')} by structural EM (Friedman, 1997), from factor-analytic starts, choosing "
        "each item’s attributes and item model by the BIC among designs that are identified (Gu & Xu, 2021).",
        facts["is_additive"]
        and "Additive items, whose attributes were chosen by the AIC, then fitted better by the AIC.",
        facts["n_given_entries"] and f"Of its entries, {facts['n_given_entries']} were fixed in advance.",
        len(sizes) > 1
        and f"That criterion chose {facts['n_attributes']} attributes, of {sizes.min()} to {sizes.max()}.",
        f"The whole search was repeated in {facts['n_folds']}-fold cross-validation, and compared on the held-out "
        "students with a two-parameter logistic model whose ability distribution was estimated"
        + (", and with the given Q-matrix." if "given_qmatrix" in results.tables else "."),
        f"The stability of entries was their agreement over {facts['n_resamples']} bootstrap samples.",
    )
