"""What writing adds on real texts, and what it must not reward: python -m tests.validation.evidence [PART ...] [RUNS]

The essays and MIND-CA's scores are real. Beside the essays, the skills and their items are simulated.
"""

import os
import sys
import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import norm

import mixdiag as md
from mixdiag.evidence import WritingEvidence

DATA = Path(os.environ.get("MIXDIAG_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
SETS = ("set3", "set4", "jungle", "egypt")
GUESS, SLIP = 0.3, 0.25


@cache
def essays(name):
    """The texts, who masters the skill that they show, and the passage if it is known."""
    if name.startswith("set"):
        table = pd.read_csv(DATA / f"asap/{name}.csv", index_col=0)
        return table["text"], table["score"] >= 2, (DATA / f"asap/{name}_passage.txt").read_text()
    table = pd.read_csv(DATA / f"classe_{name}/texts.csv", index_col=0)
    passage = DATA / f"classe_{name}/passage.txt"
    return table["text"], table["content"] > table["content"].median(), passage.exists() and passage.read_text()


def simulate(shown, n_skills, rng):
    """Profiles whose first skill is `shown`, with tetrachoric correlations of .6; four items a skill; the Q-matrix."""
    cut = 1 - shown.mean()
    first = norm.ppf(np.where(shown, rng.uniform(cut, 1, len(shown)), rng.uniform(0, cut, len(shown))))
    common = np.sqrt(0.6) * first + np.sqrt(0.4) * rng.normal(size=len(shown))
    others = np.sqrt(0.6) * common[:, None] + np.sqrt(0.4) * rng.normal(size=(len(shown), n_skills - 1)) > 0
    truth = pd.DataFrame(np.column_stack([shown, others]), shown.index, list("abc")[:n_skills])
    qmatrix = pd.DataFrame(np.repeat(np.eye(n_skills, dtype=int), 4, axis=0), columns=truth.columns).rename(
        "q{}".format
    )
    right = rng.random((len(truth), len(qmatrix))) < np.where(truth.to_numpy() @ qmatrix.T.to_numpy(), 1 - SLIP, GUESS)
    responses = pd.DataFrame(right.astype(int), truth.index, qmatrix.index)
    return truth.rename(str), responses, qmatrix


def fit(name, n_skills, seed, *, texts=None, n_students=None, sources=True, groups=None):
    own, shown, passage = essays(name)
    rng = np.random.default_rng([seed, n_skills, SETS.index(name)])
    shown = shown if n_students is None else shown.sample(n_students, random_state=rng)
    truth, responses, qmatrix = simulate(shown, n_skills, rng)
    model = WritingEvidence(sources={"passage": passage} if passage and sources else ())
    texts = (own if texts is None else texts).loc[shown.index]
    return model.fit(md.LCDM(qmatrix).fit(responses), texts, groups=groups), truth, responses


def accuracies(result, truth):
    profiles, gain = result.profiles.loc[truth.index], result.gain.set_index("attribute")
    rows = {
        skill: {
            "items": ((profiles[f"p_{skill}_items"] > 0.5) == truth[skill]).mean(),
            "writing": ((profiles[f"p_{skill}"] > 0.5) == truth[skill]).mean(),
            "items_claimed": gain.loc[skill, "accuracy_items"],
            "claimed": gain.loc[skill, "accuracy_with_writing"],
            "used": float(gain.loc[skill, "status"] == "used"),
            "listed": result.writing_facts["n_texts_listed"] / len(truth),
        }
        for skill in truth
    }
    return pd.DataFrame(rows).T.rename_axis("skill").eval("gap = claimed - writing")


def gain(runs):
    """Wrong verdicts on real essays, with one to three skills of which the essay shows `a`."""
    cases = [(name, n_skills, seed) for name in SETS for n_skills in (1, 2, 3) for seed in range(runs)]
    table = pd.concat({case: accuracies(*fit(*case)[:2]) for case in cases}, names=["set", "skills", "seed"])
    means = table.groupby(["skill", "set", "skills"]).mean().eval("fewer_wrong = (writing - items) / (1 - items)")
    print(means.round(3), means.loc["a"].groupby("skills")["fewer_wrong"].mean().round(3), sep="\n")
    print(f"Fewer wrong on average: {means.loc['a', 'fewer_wrong'].mean():.3f}")
    print(f"Claimed less real: at most {means['gap'].abs().max():.3f} in the mean of the runs;")
    print(f"over .025 in {(table['gap'].abs() > 0.025).sum()} of {len(table)} single runs and skills,", end=" ")
    print(f"and for the items alone in {(table.eval('items_claimed - items').abs() > 0.025).sum()}")


def harm(runs):
    """Essays handed to strangers, and 100 students only."""
    tables = {}
    for name in SETS:
        texts = essays(name)[0]
        for seed in range(runs):
            strangers = texts.sample(frac=1, random_state=seed).set_axis(texts.index)
            tables["strangers", name, seed] = accuracies(*fit(name, 1 + seed % 2, seed, texts=strangers)[:2])
        for seed in range(3 * runs):
            tables["100 students", name, seed] = accuracies(*fit(name, 1 + seed % 2, seed, n_students=100)[:2])
    table = pd.concat(tables, names=["case", "set", "seed"]).eval("change = writing - items")
    print(table.groupby(["case", "set", "skill"]).mean().round(3))
    print("The worst single run:", table.groupby("case")["change"].min().round(3).to_dict())


def gaming(runs):
    """How far tricks raise non-masters' probabilities, against their own essay and against no essay."""
    rows = {}
    for name, has_sources in [(name, given) for name in ("set3", "set4", "egypt") for given in (True, False)]:
        result, _, responses = fit(name, 1, 0, sources=has_sources)
        texts, shown, passage = essays(name)
        rng = np.random.default_rng(0)
        own = texts[~shown].iloc[: 100 * runs]
        masters = texts[shown].iloc[: len(own)].set_axis(own.index)
        foreign = essays("set4" if name == "set3" else "set3")[0].iloc[: len(own)].set_axis(own.index)
        shuffled = masters.map(lambda text, rng=rng: " ".join(rng.permutation(text.split())))
        tricks = {
            "doubled": own + " " + own,
            "and the passage": own + " " + passage,
            "and 100 words of it": own + " " + " ".join(passage.split()[100:200]),
            "and another prompt's": own + " " + foreign,
            "and a master's, shuffled": own + " " + shuffled,
            "a master's, shuffled": shuffled,
            "another prompt's": foreign,
        }
        honest = result.classify(responses.loc[own.index], writing=own)
        for trick, changed in tricks.items():
            by_items = result.classification(responses.loc[own.index])
            students = result.writing.add_to(by_items, changed, None)
            rows[trick, has_sources, name] = {
                "over own essay": (students.profiles["p_a"] - honest["p_a"]).mean(),
                "over no essay": (students.profiles["p_a"] - honest["p_a_items"]).mean(),
                "listed": students.facts()["n_texts_listed"] / len(own),
            }
        alone = [result.classify(responses.loc[[i]], writing=tricks["and the passage"][[i]]) for i in own.index[:30]]
        rise = pd.concat(alone)["p_a"] - honest.iloc[:30][["p_a", "p_a_items"]].T
        rows["and the passage, alone", has_sources, name] = dict(
            zip(rows[trick, has_sources, name], rise.mean(axis=1), strict=False)
        )
    print(pd.DataFrame(rows).T.rename_axis(["trick", "sources", "set"]).unstack().round(3).to_string())


def fairness(runs):
    """How often writing is withheld. 70% of masters and 35% of others are in group x; its marker is a short phrase."""
    withheld = {}
    for name in SETS:
        texts, shown, _ = essays(name)
        for seed in range(2 * runs):
            rng = np.random.default_rng(seed)
            in_x = rng.random(len(shown)) < np.where(shown, 0.7, 0.35)
            groups = pd.Series(np.where(in_x, "x", "y"), shown.index, name="group")
            for case, marker in {"no marker": "", "one word": " innit", "a phrase": " my nan reckons so"}.items():
                result = fit(name, 1, seed, texts=texts + np.where(in_x, marker, ""), groups=groups)[0]
                withheld[case, name, seed] = result.gain["status"][0].startswith("withheld")
    print(pd.Series(withheld).groupby(level=[0, 1]).mean().unstack())


def mindca(runs):
    """R-squared of 4 held-out questions' total, from 4 scored questions and 3 that are given as text."""
    answers = pd.read_csv(DATA / "mindca/answers.csv")
    scores = answers.pivot_table(index="student", columns="item", values="score").dropna().astype(int)
    answers = answers[answers["student"].isin(scores.index)]
    rows = []
    splits, rng = np.random.default_rng(0), np.random.default_rng(1)
    for _ in range(4 * runs):
        scored, written, held_out = np.split(splits.permutation(scores.columns), [4, 7])
        diagnosis = md.LCDM(pd.DataFrame({"a": 1}, scored)).fit(scores[scored])
        texts = answers[answers["item"].isin(written)]
        fifth = texts.assign(score=texts["score"].where(rng.random(len(texts)) < 0.2))
        filler = [" ".join(f"w{i}" for i in range(len(str(text).split()))) for text in texts["text"]]
        kinds = {
            "length": texts.assign(text=filler, score=np.nan),
            "unscored": texts.drop(columns="score"),
            "a fifth rated": fifth,
            "all rated": texts,
        }
        found = {kind: WritingEvidence().fit(diagnosis, table).profiles for kind, table in kinds.items()}
        total = scores[held_out].sum(axis=1).rename(str)
        rows.append({kind: one["p_a"].corr(total) ** 2 for kind, one in {"items": diagnosis.profiles, **found}.items()})
    print(pd.DataFrame(rows).mean().round(3))
    filmed = scores.iloc[:, :4].add_prefix("other_")
    rated = WritingEvidence().fit(md.LCDM(pd.DataFrame({"a": 1}, filmed.columns)).fit(filmed // 2), answers)
    print(table := rated.tables()["writing_agreement"].round(3), f"\nMean kappa: {table['kappa'].mean():.3f}")


def scale(runs):
    """CPU seconds and peak memory of the command. Each essay joins the halves of two real ones. Run it by name."""
    texts, shown, _ = essays("set3")
    halves = [np.array_split(text.split(), 2) for text in texts]
    first, second = (pd.Series([" ".join(parts[side]) for parts in halves]) for side in (0, 1))
    rng = np.random.default_rng(0)
    for n_students in (2_000, 10_000 * runs, 40_000 * runs):
        ones, others = rng.integers(len(texts), size=(2, n_students))
        _, responses, qmatrix = simulate(shown.iloc[ones].reset_index(drop=True), 3, rng)
        with TemporaryDirectory() as folder:
            responses.to_csv(f"{folder}/responses.csv", index_label="student")
            qmatrix.to_csv(f"{folder}/qmatrix.csv", index_label="item")
            joined = first[ones].reset_index(drop=True) + " " + second[others].to_numpy()
            joined.rename("text").to_csv(f"{folder}/texts.csv", index_label="student")
            for options in ([], ["--writing", f"{folder}/texts.csv"]):
                inputs = [f"{folder}/responses.csv", "--qmatrix", f"{folder}/qmatrix.csv", "--out", folder]
                command = [
                    sys.executable,
                    "-m",
                    "pipelines.cli",
                    "fit-lcdm",
                    *inputs,
                    "--no-report",
                    "--quiet",
                    *options,
                ]
                status, used = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)[1:]
                assert status == 0
                cost = f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 2**20:.2f} GB"
                print(f"{n_students:,} students {'with' if options else 'without'} writing: {cost}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", md.MixdiagWarning)
    pd.options.display.width = pd.options.display.max_rows = pd.options.display.max_columns = 200
    parts = [part for part in (gain, harm, gaming, fairness, mindca, scale) if part.__name__ in sys.argv]
    for part in parts or (gain, harm, gaming, fairness, mindca):
        print(f"\n{part.__doc__}")
        part(int(sys.argv[-1]) if sys.argv[-1].isdigit() else 5)
