import io
import posixpath
import re
import zipfile
import zlib
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pipelines
from corpora import simulated_study
from mixdiag import Corpus, InputError
from pipelines.folders import write_files
from tests.validation.interruptions import visible_files
from tests.validation.tiny_study import FITS, run, write_study

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

N_STUDENTS = 120
_STUDY = """
classes = "homeroom"
skip = ["compare-models", "explain-items"]
[inputs]
covariates = ["students.csv"]
sources = ["passage_a.txt"]
[shared]
students = "students.csv"
starts = 1
[fit-lcdm]
groups = "club"
dif = "club"
[fit-irt]
groups = "club"
dif = "club"
[fit-stm]
topics = 3
prevalence = "~ club"
content = "club"
stop = "roster.txt"
spelling = true
phrases = true
"""
_COMMANDS = [
    "run",
    FITS["item-explanations"],
    "compare-models --models dina,rasch --starts 1 --students students.csv --cluster homeroom",
    "name-topics 1=First",
    "export",
    "fit-lcdm --starts 1 --covariates students.csv --formula club+first_name --out other",
    "fit-stm --topics 2 --starts 1 --covariates students.csv --prevalence club+first_name --out other",
    "fit-irt long.csv --long --out other",
    "score lcdm responses.csv --covariates students.csv --classes homeroom",
    "score irt responses.csv --out irt-scores",
    "score stm texts.csv --covariates students.csv --out stm-scores",
    "simulate lcdm",
    "fit-lcdm --model dina --writing texts.csv --students students.csv --dif club --out more",
    "fit-growth twice.csv --time time --model dina --students students.csv --groups club --out more",
    "learn-q --attributes 2 --items items.csv --resamples 2 --out more",
]


def readable(content):
    """All that can be read in a file, in small letters: itself, the members of an archive, and a PDF's streams."""
    parts = [content]
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts += [readable(archive.read(member)) for member in archive.namelist()]
    for stream in re.findall(rb"stream\r?\n(.*?)endstream", content, re.DOTALL) if content[:4] == b"%PDF" else ():
        with suppress(zlib.error):
            parts.append(zlib.decompress(stream))
    return b"\n".join(parts).replace(b"\0", b"").lower()  # without NULs, UTF-16 and UTF-32 read as ASCII


def plant(folder, seed):
    """A study in which every planted name starts with `Zq`, but for one that shares its stem with a common word."""
    rng = np.random.default_rng(seed)
    files = simulated_study(seed, n_students=N_STUDENTS).files()

    def names(count):
        return ["Zq" + "".join(letters) + "ynx" for letters in rng.choice(list("bdfghklmnprstv"), (count, 5))]

    responses, texts = files["responses.csv"], files["texts.csv"]
    key = responses.columns[0]
    ids = dict(zip(responses[key], names(N_STUDENTS), strict=True))
    responses, texts = (table.assign(**{key: table[key].map(ids)}) for table in (responses, texts))
    small = np.repeat(names(3), rng.integers(1, 10, 3))
    clubs = rng.permutation([*small, *rng.choice(["chess", "drama"], N_STUDENTS - len(small))])
    students = pd.DataFrame(
        {key: responses[key], "first_name": np.resize([*names(20), *["Emma", "Noah"] * 10], N_STUDENTS), "club": clubs}
    )
    students["homeroom"] = np.resize(names(15), N_STUDENTS)
    roster = names(5)
    for name in [*names(3), *roster[:2], "Lightings"]:
        authors = rng.choice(len(texts), rng.integers(1, 5), replace=False)
        texts.iloc[authors, texts.columns.get_loc("text")] += f" {name} told me. " * rng.integers(1, 40)
    long = responses.melt(key, var_name="item", value_name="score")
    planted = {"responses.csv": responses, "texts.csv": texts, "students.csv": students, "long.csv": long}
    later = responses.sample(frac=1, random_state=0).assign(**{key: responses[key].to_numpy()})
    planted["twice.csv"] = pd.concat([responses.assign(time=1), later.assign(time=2)])
    return write_files(folder, files | planted | {"roster.txt": "\n".join(roster), "study.toml": _STUDY})


@settings(max_examples=1, phases=[Phase.generate])
@given(st.integers(2027, 2**31))
def test_no_planted_name_is_in_any_byte_that_is_shared(tmp_path_factory, seed):
    with chdir(plant(tmp_path_factory.mktemp("study"), seed)):
        for command in _COMMANDS:
            run(command)
        shared = {}
        for folder in (".", "other", "more", "irt-scores", "stm-scores"):
            copies = visible_files(pipelines.share(folder, with_items=True).write())
            shared |= {f"{folder}/{name}": content for name, content in copies.items()}
        planted = re.compile(rb"zq[a-z]{5}ynx|lightings")
        assert planted.search(readable(Path("profiles.csv").read_bytes()))
    assert {"./report.html", "./tables.xlsx", "./lcdm/model.npz", "./stm/model.npz", "./lcdm/dif.csv"} <= set(shared)
    assert [name for name, content in shared.items() if planted.search(name.lower().encode() + readable(content))] == []
    targets = {
        posixpath.normpath(posixpath.join(posixpath.dirname(name), link))
        for name, content in shared.items()
        if name.endswith(".html")
        for link in re.findall(r'href="([^"#:]+)["#]', content.decode())
    }
    assert {"items.html", "secure/items.html", "lcdm/figures/mastery.svg"} <= targets
    assert targets <= set(map(posixpath.normpath, shared))


@pytest.fixture
def fitted(tmp_path):
    with chdir(write_study(tmp_path, n_students=60)):
        run("fit-irt")
        yield tmp_path


def test_stems_are_shared_only_when_asked_for(fitted):
    stem = pd.read_csv("items.csv")["stem"].map(lambda text: max(re.findall(r"[A-Za-z ]+", text), key=len))[0]
    run("item-features")
    run("export")

    def is_shared(**options):
        copies = visible_files(pipelines.share(**options).write())
        return any(stem.strip().lower().encode() in readable(content) for content in copies.values())

    assert is_shared(with_items=True)
    assert not is_shared()


def test_the_scores_of_a_few_students_are_not_shared(fitted):
    pd.read_csv("responses.csv")[:9].to_csv("nine.csv", index=False)
    run("score irt nine.csv")
    copies = pipelines.share()
    assert "scores describes fewer than 10 students" in copies.text
    assert {name.split("/")[0] for name in visible_files(copies.write())} == {"irt"}


@pytest.mark.parametrize(
    "command",
    [
        FITS["lcdm"],
        FITS["irt"],
        FITS["item-explanations"],
        "compare-models --models dina",
        "fit-growth twice.csv --model dina --starts 1",
        "learn-q --attributes 2 --resamples 2",
    ],
)
def test_a_fit_with_an_item_that_three_students_answered_is_not_shared(command, tmp_path):
    with chdir(write_study(tmp_path)):
        scores = pd.read_csv("responses.csv")
        scores["R02"] = pd.Series([0, 1, 1])
        scores.to_csv("responses.csv", index=False)
        pd.concat(scores.assign(time=time) for time in (1, 2)).to_csv("twice.csv", index=False)
        run(f"{command} --no-report")
        with pytest.raises(InputError, match='describes the few students who answered "R02"'):
            pipelines.share()


def test_what_mixdiag_cannot_vouch_for_is_not_shared(fitted):
    Path("irt/notes.txt").write_text("about Ann")
    assert "irt/notes.txt" not in visible_files(pipelines.share().write())
    Path("share/notes.txt").write_text("about Ann")
    with pytest.raises(InputError, match=r"did not put \"share/notes\.txt\" there"):
        pipelines.share()
    Path("share/notes.txt").unlink()
    Path("irt/items.csv").write_text("about Ann")
    with pytest.raises(InputError, match="have been edited"):
        pipelines.share()


@pytest.mark.parametrize("min_students", [0, 1, 5])
@pytest.mark.parametrize("is_counted", [False, True])
def test_topics_with_rare_words_are_not_shared_nor_their_scores(tmp_path, min_students, is_counted):
    texts = ["turtles nest on the dark beach", "the bank lends money to the factory"] * 20
    texts[0] += " Zebedee"
    if is_counted:
        step = pipelines.fit_stm(Corpus.from_texts(texts, min_students=min_students), n_topics=2, resamples=0)
    else:
        step = pipelines.fit_stm(texts, min_students=min_students, n_topics=2, resamples=0)
    pipelines.score(step.write(tmp_path, report=False), texts).write(tmp_path, report=False)
    if min_students == 5:
        assert {"share/stm/topics.csv", "share/scores/topic_summary.csv"} <= set(pipelines.share(tmp_path).files.files)
    else:
        with pytest.raises(InputError, match=r"nothing that may be passed on.*scores holds words.*stm holds words"):
            pipelines.share(tmp_path)
