"""The tables about items."""

import numpy as np
import pandas as pd

from mixdiag.diagnosis.estimation.item_blocks import Form
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.diagnosis.profiles import class_patterns, profile_labels
from mixdiag.diagnosis.uncertainty.derivatives import Derivatives
from mixdiag.diagnosis.uncertainty.inference import Inference

_MOST_SPELLED_OUT = 6  # attributes of one item, up to which every pattern gets a row


def parameter_table(model: ClassModel, inference: Inference, fixed: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each term of each step. NIDA's terms are repeated under every item that shares them."""
    at, steps = inference.derivatives, model.steps
    rows = [
        (model.qmatrix.items[steps.items[s]], steps.levels[s], form.model, term.name, position, term.mask)
        for block in at.problem.items.blocks
        for s in block.steps
        if isinstance(form := at.problem.items.forms[s], Form)
        for term in form.terms
        for position in [block.parameters.start + block.regression.names.index(term.name)]
    ]
    table = pd.DataFrame(rows, columns=["item", "step", "model", "term", "position", "mask"])
    chosen, masks = table.pop("position").to_numpy(int), np.zeros(len(at.terms), int)
    masks[chosen] = table.pop("mask")
    errors, status = inference.standard_errors(
        lambda d: d.padded(items=d.of_terms),
        on_boundary=at.on_boundary,
        about=class_patterns(len(model.qmatrix.attributes))[masks],
    )
    estimates = np.where(np.abs(at.terms) < 1e-7, 0, at.terms)[chosen]
    table = table.assign(
        estimate=estimates, se=errors[chosen], **inference.wald(estimates, errors[chosen]), status=status[chosen]
    )
    if fixed is not None:
        given = fixed.assign(status="fixed").reindex(columns=table.columns)
        table = pd.concat([table, given], ignore_index=True) if len(table) else given
    order = np.lexsort((table["step"], pd.Index(model.qmatrix.items).get_indexer(table["item"])))
    return table.iloc[order].reset_index(drop=True)


def _mastered(pattern: np.ndarray, attributes: np.ndarray) -> str:
    return ", ".join(attributes[pattern]) or "none"


def probability_table(model: ClassModel, inference: Inference) -> pd.DataFrame:
    """The chance of passing each step, by mastery of the attributes that its item requires."""
    at, attributes = inference.derivatives, np.array(model.qmatrix.attributes)
    step, lowest = np.divmod(np.unique(at.problem.items.cells, return_index=True)[1], len(model.patterns))
    errors, status = inference.standard_errors(
        lambda d: d.padded(items=d.of_cells),
        on_boundary=~at.is_inside,
        about=model.patterns[lowest] & model.qmatrix.matrix[model.steps.items[step]],
    )
    status[at.problem.items.n_free_cells :] = "fixed"
    rows = []
    for item, level, cells in zip(model.steps.items, model.steps.levels, at.problem.items.cells, strict=True):
        required = model.qmatrix.matrix[item]
        reduced = model.patterns[:, required]
        keys = reduced @ 2 ** np.arange(required.sum()) if required.sum() <= _MOST_SPELLED_OUT else cells
        classes = np.unique(keys, return_index=True)[1]
        classes = classes[np.argsort(reduced[classes].sum(axis=1), kind="stable")]
        for c, label in zip(classes, profile_labels(reduced[classes]), strict=True):
            mastered = _mastered(reduced[c], attributes[required]), reduced[c].sum()
            rows.append((model.qmatrix.items[item], level, label, *mastered, cells[c]))
    table = pd.DataFrame(rows, columns=["item", "step", "pattern", "mastered", "n_mastered", "cell"])
    chosen = table.pop("cell").to_numpy()
    return table.assign(probability=at.cells[chosen], se=errors[chosen], status=status[chosen])


def item_table(model: ClassModel, inference: Inference, models: list[str]) -> pd.DataFrame:
    """A row for each item. With partial credit, guess and slip concern full credit."""
    at, sample, qmatrix = inference.derivatives, inference.identification.sample, model.qmatrix
    modelled, firsts = np.unique(model.steps.items, return_index=True)
    counts = np.array([np.bincount(column + 1, sample.weights, 128) for column in sample.scores.T])[:, 1:]
    table = pd.DataFrame(
        {
            "item": qmatrix.items,
            "model": models,
            "attributes": [_mastered(row, np.array(qmatrix.attributes)) for row in qmatrix.matrix],
            "n_responses": (sample.scores >= 0).sum(axis=0),
            "max_score": model.steps.highest.clip(1),
            "mean_score": pd.Series(counts @ np.arange(counts.shape[1])) / counts.sum(axis=1),
        }
    )
    for name, cells in {"guess": at.problem.items.cells[:, 0], "slip": at.problem.items.cells[:, -1]}.items():

        def gradients(d: Derivatives, cells: np.ndarray = cells) -> np.ndarray:
            """Of the logarithm of the chance of full credit."""
            return d.padded(items=np.add.reduceat(d.of_cell_logits[cells] * (1 - d.cells[cells, None]), firsts))

        full_credit = np.multiply.reduceat(at.cells[cells], firsts)
        errors, _ = inference.standard_errors(
            gradients, on_boundary=np.logical_or.reduceat(~at.is_inside[cells], firsts)
        )
        table[name] = pd.Series(full_credit if name == "guess" else 1 - full_credit, modelled)
        table[f"{name}_se"] = pd.Series(errors * full_credit, modelled)
    table["discrimination"] = 1 - table["guess"] - table["slip"]
    table["status"] = "set aside"
    is_free = np.logical_or.reduceat(at.problem.items.cells[:, 0] < at.problem.items.n_free_cells, firsts)
    table.loc[modelled, "status"] = np.where(is_free, "estimated", "fixed")
    table.loc[undetermined_items(model, inference), "status"] = "undetermined"
    return table


def undetermined_items(model: ClassModel, inference: Inference) -> np.ndarray:
    """The positions of the items whose success probabilities the design does not determine."""
    step_of_cell = inference.derivatives.problem.items.step_of_cell
    identified = np.broadcast_to(inference.is_identified(lambda d: d.padded(items=d.of_cells)), step_of_cell.shape)
    return np.unique(model.steps.items[step_of_cell[~identified]])
