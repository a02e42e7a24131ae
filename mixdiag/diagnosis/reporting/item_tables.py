"""The tables about items."""

import numpy as np
import pandas as pd

from mixdiag.core.parallel import map_blocks
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.diagnosis.estimation.item_blocks import Form
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.diagnosis.profiles import class_patterns, profile_labels
from mixdiag.diagnosis.uncertainty.derivatives import Derivatives
from mixdiag.diagnosis.uncertainty.inference import Inference
from mixdiag.latent.nominal import credit, key_ranks, ranked_options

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


def _mastery_patterns(model: ClassModel, required: np.ndarray, cells: np.ndarray) -> list[tuple[int, str, str, int]]:
    """For each pattern of the `required` attributes: a class that has it, its label, what it masters, and how many."""
    reduced = model.patterns[:, required]
    keys = reduced @ 2 ** np.arange(required.sum()) if required.sum() <= _MOST_SPELLED_OUT else cells
    classes = np.unique(keys, return_index=True)[1]
    classes = classes[np.argsort(reduced[classes].sum(axis=1), kind="stable")]
    attributes = np.array(model.qmatrix.attributes)[required]
    labelled = zip(classes, profile_labels(reduced[classes]), strict=True)
    return [(c, label, _mastered(reduced[c], attributes), reduced[c].sum()) for c, label in labelled]


def _option_probability_table(model: ClassModel, inference: Inference) -> pd.DataFrame:
    """An option is chosen by passing the steps up to its rank, which is its `step` here, and failing the next."""
    at, qmatrix = inference.derivatives, model.qmatrix
    rows, paths = [], []  # a path is 1 at each cell passed, and -1 at the cell failed
    for item in np.unique(model.steps.items).tolist():
        cells = at.problem.items.cells[model.steps.items == item]
        labels = [*qmatrix.option_labels[item], "none"]
        patterns = _mastery_patterns(model, qmatrix.matrix[item], cells[0])
        for rank, option in list(enumerate(ranked_options(qmatrix, item)))[model.steps.lowest[item] :]:
            n_passed = rank - model.steps.lowest[item]
            for c, *described in patterns:
                rows.append((qmatrix.items[item], rank, labels[option], *described))
                paths.append(np.zeros(len(at.cells), np.int8))
                paths[-1][cells[: n_passed + 1, c]] = -1
                paths[-1][cells[:n_passed, c]] = 1
    passed, failed = np.array(paths) > 0, np.array(paths) < 0
    chances = np.exp(passed @ np.log(at.cells) + failed @ np.log1p(-at.cells))
    errors, status = inference.standard_errors(
        lambda d: d.padded(items=(passed * (1 - d.cells) - failed * d.cells) @ d.of_cell_logits),
        on_boundary=(passed | failed) @ ~at.is_inside,
    )
    status[~(passed | failed)[:, : at.problem.items.n_free_cells].any(axis=1)] = "fixed"
    table = pd.DataFrame(rows, columns=["item", "step", "option", "pattern", "mastered", "n_mastered"])
    return table.assign(probability=chances, se=errors * chances, status=status)


def probability_table(model: ClassModel, inference: Inference) -> pd.DataFrame:
    """The chance of passing each step, by mastery of the attributes that it requires; or of choosing each option."""
    if model.qmatrix.option_labels:
        return _option_probability_table(model, inference)
    needs = model.steps.needs(model.qmatrix)
    at = inference.derivatives
    cell_steps, lowest = np.divmod(np.unique(at.problem.items.cells, return_index=True)[1], len(model.patterns))
    errors, status = inference.standard_errors(
        lambda d: d.padded(items=d.of_cells),
        on_boundary=~at.is_inside,
        about=model.patterns[lowest] & needs[cell_steps],
    )
    status[at.problem.items.n_free_cells :] = "fixed"
    rows = []
    for step, cells in enumerate(at.problem.items.cells):
        item, level = model.qmatrix.items[model.steps.items[step]], model.steps.levels[step]
        rows += [(item, level, *described, cells[c]) for c, *described in _mastery_patterns(model, needs[step], cells)]
    table = pd.DataFrame(rows, columns=["item", "step", "pattern", "mastered", "n_mastered", "cell"])
    chosen = table.pop("cell").to_numpy()
    return table.assign(probability=at.cells[chosen], se=errors[chosen], status=status[chosen])


def item_table(model: ClassModel, inference: Inference, models: list[str]) -> pd.DataFrame:
    """A row for each item. With partial credit, guess and slip concern full credit."""
    at, sample, qmatrix = inference.derivatives, inference.identification.sample, model.qmatrix
    to_full_credit = model.steps.levels <= (key_ranks(qmatrix)[model.steps.items] if qmatrix.option_labels else np.inf)
    to_full_credit |= np.diff(model.steps.items, prepend=-1) > 0
    step_cells = at.problem.items.cells[to_full_credit]
    modelled, firsts = np.unique(model.steps.items[to_full_credit], return_index=True)
    scores = credit(sample.scores, qmatrix)
    counts = np.array(list(map_blocks(lambda column: np.bincount(column + 1, sample.weights, 128)[1:], scores.T)))
    points = np.where(np.isin(qmatrix.items, qmatrix.half_points), 0.5, 1) if qmatrix.half_points else 1  # of a step
    table = pd.DataFrame(
        {
            "item": qmatrix.items,
            "model": models,
            "attributes": [_mastered(row, np.array(qmatrix.attributes)) for row in qmatrix.matrix],
            "n_responses": (sample.scores >= 0).sum(axis=0),
            "max_score": credit(model.steps.highest, qmatrix).clip(1) * points,
            "mean_score": pd.Series(counts @ np.arange(counts.shape[1])) / counts.sum(axis=1) * points,
        }
    )
    for name, cells in {"guess": step_cells[:, 0], "slip": step_cells[:, -1]}.items():

        def gradients(d: Derivatives, cells: np.ndarray = cells) -> np.ndarray:
            """Of the logarithm of the chance of full credit."""
            return d.padded(items=np.add.reduceat(d.of_cell_logits[cells] * (1 - d.cells[cells, None]), firsts))

        full_credit = np.multiply.reduceat(at.cells[cells], firsts)
        errors, _ = inference.standard_errors(
            gradients, on_boundary=np.logical_or.reduceat(~at.is_inside[cells], firsts)
        )
        table[name] = pd.Series(full_credit if name == "guess" else 1 - full_credit, modelled)
        table[f"{name}_se"] = pd.Series(errors * full_credit, modelled)
    table.loc[table["n_responses"] < FEWEST_STUDENTS, "mean_score"] = np.nan
    table["discrimination"] = 1 - table["guess"] - table["slip"]
    table["status"] = "set aside"
    is_free = np.logical_or.reduceat(step_cells[:, 0] < at.problem.items.n_free_cells, firsts)
    table.loc[modelled, "status"] = np.where(is_free, "estimated", "fixed")
    table.loc[undetermined_items(model, inference), "status"] = "undetermined"
    return table


def undetermined_items(model: ClassModel, inference: Inference) -> np.ndarray:
    """The positions of the items whose success probabilities the design does not determine."""
    step_of_cell = inference.derivatives.problem.items.step_of_cell
    identified = np.broadcast_to(inference.is_identified(lambda d: d.padded(items=d.of_cells)), step_of_cell.shape)
    return np.unique(model.steps.items[step_of_cell[~identified]])
