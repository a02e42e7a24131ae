"""Store models in the current format, for later releases to open: python -m tests.saved_models

Together they hold every saved class. Each goes with simulated new data and the scores that it gave them. A released
format is never stored again.
"""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import mixdiag as md
from mixdiag.core.saving import FORMAT_VERSION, MODEL_FILE, write_model
from mixdiag.topics.estimation.search import search_topics
from pipelines.folders import read_folder
from tests.saved_models.fields import saved_fields
from tests.validation.tiny_study import FITS, run, write_study

_GROUPS = "--students students.csv --groups group"
# By the stored folder: the command that fits, the folder that it writes, and the arguments that score new data.
STORED = {
    "lcdm": (f"fit-lcdm --model dina {_GROUPS}", "lcdm", "responses.csv"),
    "lcdm-writing": (
        "fit-lcdm --model dina --method ml --writing partly_rated.csv",
        "lcdm",
        "responses.csv --writing texts.csv",
    ),
    "irt": (f"fit-irt --model 2pl {_GROUPS}", "irt", "responses.csv"),
    "irt-forms": ("fit-irt forms.csv", "irt", "responses.csv"),
    "growth": ("fit-growth twice.csv --time time --model dina", "growth", "twice.csv"),
    "learned-q": ("learn-q --attributes 2", "learned-q", ""),
    "stm-content": (f"{FITS['stm']} --content group --spelling", "stm", "texts.csv"),
    "stm-prompts": ("fit-stm --topics 2 --starts 1 --prompt group", "stm", "texts.csv"),
    "item-features": (FITS["item-features"], "item-features", ""),
    "item-explanations": (FITS["item-explanations"], "item-explanations", "items.csv"),
}


def write_inputs(folder, **size):
    with chdir(write_study(folder, **size)):
        responses, texts = pd.read_csv("responses.csv"), pd.read_csv("texts.csv")
        later = responses.sample(frac=1, random_state=0).assign(student=responses["student"].to_numpy())
        pd.concat([responses.assign(time=1), later.assign(time=2)]).to_csv("twice.csv", index=False)
        texts.assign(score=texts["score"].where(texts.index % 2 == 0)).to_csv("partly_rated.csv", index=False)
        forms = responses.set_index("student").astype("Int64")
        is_stronger = forms.sum(axis=1) > forms.sum(axis=1).median()
        forms.loc[is_stronger, forms.columns[:8]] = forms.loc[~is_stronger, forms.columns[-8:]] = pd.NA
        forms.to_csv("forms.csv")
    return folder


def store(target):
    with TemporaryDirectory() as scratch, chdir(write_inputs(scratch, n_students=400)):
        write_inputs("new", seed=1, n_students=12)
        for name, (command, kind, scoring) in STORED.items():
            run(f"{command} --no-report --overwrite")
            (folder := Path("stored", name)).mkdir(parents=True)
            shutil.copy(Path(kind, MODEL_FILE), folder)
            if scoring:
                store_scores(folder, scoring)
        (folder := Path("stored", "topic-search")).mkdir()
        counts = md.Corpus.from_texts("texts.csv").counts
        write_model(search_topics(counts, (2, 3), np.random.default_rng(0)), folder / MODEL_FILE)
        Path("stored", "fields.json").write_text(json.dumps(saved_fields(), indent=1) + "\n")
        shutil.copytree("stored", target)


def store_scores(folder, arguments):
    for file in arguments.split():
        if file.endswith(".csv"):
            shutil.copy(Path("new", file), folder)
    (folder / "arguments.txt").write_text(f"{arguments}\n")
    out = Path("scored", folder.name).resolve()
    with chdir(folder):
        run(f"score . {arguments} --no-report --out {out.as_posix()}")
    scores = read_folder(out / "scores")
    for name in {"profiles", "abilities", "proportions"} & set(scores.student_tables) or ["items"]:
        shutil.copy(scores.path / f"{name}.csv", folder / f"expected_{name}.csv")


if __name__ == "__main__":
    place = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    if (target := place.resolve() / f"format_{FORMAT_VERSION}").exists():
        sys.exit(f"{target} exists. Users have models in that format, so it stays as it is.")
    store(target)
