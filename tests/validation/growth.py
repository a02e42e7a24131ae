"""How `TDCM` does on simulated students: the coverage of its intervals, its paths, and its test of equal items.

python -m tests.validation.growth [--runs 200] [DESIGN ...]
"""

import argparse
import warnings

import numpy as np
import pandas as pd

from mixdiag.core.parallel import map_tasks
from mixdiag.growth import TDCM
from mixdiag.growth.reporting.summary import whole_spans
from tests.growth.simulated import followed, mastery_paths

# Students, occasions and attributes; how they learn; how they are tested.
DESIGNS = {
    "class of 25": ((25, 2, 3), {}, {}),
    "weak items, 30": ((30, 2, 3), {}, {"errors": (0.2, 0.4)}),
    "100": ((100, 2, 3), {"effect": 0.7}, {}),
    "600": ((600, 2, 3), {"effect": 0.7}, {}),
    "saturated, 2,000": ((2000, 2, 3), {"effect": 0.7}, {}),
    "nobody loses": ((1000, 2, 2), {"loss": -30}, {}),
    "2% at first": ((200, 2, 2), {"start": -4.5, "effect": 0.7}, {}),
    "40 classes": ((1000, 2, 2), {"effect": 0.7, "class_size": 25}, {}),
    "10 classes": ((250, 2, 2), {"effect": 0.7, "class_size": 25}, {}),
    "four occasions, dropout": ((500, 4, 2), {"effect": 0.7}, {"absent": 0.25}),
    "drift 0.5": ((1000, 2, 3), {}, {"drift": {0: 0.5}}),
    "drift 2": ((1000, 2, 2), {}, {"drift": {0: 2.0}}),
    "drift 1": ((300, 2, 3), {}, {"drift": {0: 1.0}}),
}


def truth_of(sizes, learning):
    """The rates by occasion, the chances of gaining and losing on the second, and the difference in growth."""
    mastery, _, treated = mastery_paths(np.random.default_rng(0), 2_000_000, sizes[1], 1, **learning)
    mastery = mastery[:, :, 0]
    change = mastery[-1] * 1.0 - mastery[0]
    moves = mastery[1][~mastery[0]].mean(), 1 - mastery[1][mastery[0]].mean()
    return mastery.mean(axis=1), *moves, change[treated].mean() - change[~treated].mean()


def covers(table, value):
    return ((table["lower"] <= value + 1e-9) & (value - 1e-9 <= table["upper"])).mean()


def one_run(task):
    seed, (sizes, learning, testing), (rates, gain, loss, difference) = task
    data = followed(seed, *sizes, **learning, **testing)
    with warnings.catch_warnings(action="ignore"):
        fit = TDCM(data.qmatrix, starts=2).fit(data.responses, groups="arm" if "effect" in learning else None)
    moves = fit.transitions.query("from_time == '1' and `from` != `to`")
    changes, changed = whole_spans(fit.changes), fit.facts()["changed_items"]
    chances = fit.profiles.filter(like="p_").to_numpy()
    is_right = ((chances > 0.5) == data.mastery.swapaxes(0, 1).reshape(chances.shape))[~np.isnan(chances)]
    found = {
        "rate": covers(fit.mastery, np.tile(rates, sizes[2])),
        "change": covers(changes, rates[-1] - rates[0]),
        "gain": covers(moves[moves["from"] == 0], gain),
        "loss": covers(moves[moves["from"] == 1], loss),
        "bias of change": changes["change"].mean() - (rates[-1] - rates[0]),
        "undetermined": (changes["status"] == "undetermined").mean(),
        "claimed": np.nanmean(np.maximum(chances, 1 - chances)),
        "right": is_right.mean(),
        "false alarm": bool(set(changed) - {f"q{item + 1}" for item in testing.get("drift", ())}),
    }
    if "effect" in learning:
        found["difference"] = covers(whole_spans(fit.tables()["group_differences"]), difference)
    return found | ({"power": "q1" in changed} if "drift" in testing else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    for name in arguments.designs:
        truth = truth_of(*DESIGNS[name][:2])
        tasks = [(seed, DESIGNS[name], truth) for seed in range(1, arguments.runs + 1)]
        means = pd.DataFrame(map_tasks(one_run, tasks, label=name)).mean()
        print(f"{name}: " + ", ".join(f"{key} {value:.3f}" for key, value in means.items()), flush=True)


if __name__ == "__main__":
    main()
