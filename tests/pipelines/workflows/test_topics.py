import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
import pipelines
from corpora import simulated_study
from pipelines.folders import write_files


@pytest.fixture(scope="module")
def study():
    return simulated_study(n_students=300)


@pytest.fixture
def run(cli, study):
    write_files(".", study.files())
    return lambda *arguments, **options: cli(*arguments, "--no-report", **options)


def facts(folder="stm"):
    return json.loads(Path(folder, "summary.json").read_text())


def test_the_command_writes_the_documented_files_and_python_gives_the_same_numbers(run, study):
    run("fit-stm", "--topics", 4, "--covariates", "students.csv", "--cluster", "school", "--permutations", 19,
        "--contrast", " vs ".join(f"group={group}" for group in study.truth.group_words),
        "--sources", "passage_a.txt", "passage_b.txt", "prompt.txt")  # fmt: skip
    proportions = pd.read_csv("stm/proportions.csv", index_col=0)
    assert list(proportions) == ["topic_1", "topic_2", "topic_3", "topic_4"]
    assert set(pd.read_csv("stm/topics.csv")["ranking"]) == {"probability", "frex", "lift", "score"}
    assert facts()["n_documents"] + len(pd.read_csv("stm/excluded.csv")) == 300
    assert facts()["sources"] == ["passage_a", "passage_b", "prompt"]
    assert {"passage_a.txt", "texts.csv", "students.csv"} <= set(facts()["inputs"])
    assert all(Path(f"stm/{name}.csv").is_file() for name in ("contrasts", "permutations", "borrowing_effects"))
    result = md.STM(4).fit(study.texts, study.students, cluster="school")
    assert proportions.to_numpy() == pytest.approx(result.proportions.to_numpy(), abs=1e-9)
    assert pd.read_csv("stm/effects.csv")["se"].to_numpy() == pytest.approx(result.effects()["se"].to_numpy())


def test_names_given_later_reach_tables_and_scores_without_the_texts(run):
    run("fit-stm", "--topics", 4, "--prevalence", "~ score")
    before, inputs = Path("stm/proportions.csv").read_bytes(), facts()["inputs"]
    Path("texts.csv").rename("new.csv")
    assert "Topic 2, Own words" in run("name-topics", "2=Own words").stdout
    assert Path("stm/proportions.csv").read_bytes() == before
    assert facts()["inputs"] == inputs
    assert set(pd.read_csv("stm/effects.csv").query("topic == 2")["topic_name"]) == {"Own words"}
    run("score", "stm", "new.csv")
    assert facts("scores")["topic_names"] == ["", "Own words", "", ""]
    scored, fitted = (pd.read_csv(f"{folder}/proportions.csv", index_col=0) for folder in ("scores", "stm"))
    pd.testing.assert_frame_equal(scored, fitted, atol=1e-9)


def test_without_a_number_of_topics_it_searches(run):
    run("fit-stm", "--resamples", 0)
    search = pd.read_csv("stm/search.csv")
    assert list(search["n_topics"]) == list(range(2, 21))
    assert search.query("recommended")["n_topics"].item() == facts()["n_topics"] == 4


def test_ready_counts_line_up_with_their_covariates_and_can_be_scored(run):
    counts = np.random.default_rng(0).poisson(np.tile([[3, 3, 3, 0.1, 0.1, 0.1], [0.1, 0.1, 0.1, 3, 3, 3]], (20, 1)))
    lines = [" ".join([str(np.count_nonzero(row)), *(f"{w}:{row[w]}" for w in np.flatnonzero(row))]) for row in counts]
    Path("counts.ldac").write_text("\n".join(lines))
    Path("vocab.txt").write_text("\n".join("abcdef"))
    pd.DataFrame({"id": [f"d{row}" for row in range(40)], "odd": [0, 1] * 20}).to_csv("odd.csv", index=False)
    assert "--vocab" in run("fit-stm", "counts.ldac", exit_code=2).stderr
    assert "as they are" in run("fit-stm", "counts.ldac", "--vocab", "vocab.txt", "--min-count", 5, exit_code=2).stderr
    run("fit-stm", "counts.ldac", "--vocab", "vocab.txt", "--covariates", "odd.csv", "--topics", 2)
    run("score", "stm", "counts.ldac", "--covariates", "odd.csv")
    scored, fitted = (pd.read_csv(f"{folder}/proportions.csv", index_col=0) for folder in ("scores", "stm"))
    pd.testing.assert_frame_equal(scored, fitted, atol=1e-9)
    assert abs(pd.read_csv("stm/effects.csv").query("term == 'odd'")["estimate"].iloc[0]) > 0.8


def test_the_study_of_the_number_of_topics_counts_right_recommendations(monkeypatch):
    monkeypatch.setattr("pipelines.replication.studies.topic_count.CANDIDATES", (2, 3, 4))
    monkeypatch.setattr("pipelines.replication.studies.topic_count._ESSAYS", 500)
    with md.parallel(1):
        table = pipelines.replicate("topic-count", runs=2, conditions=("3-topics", "6-topics")).tables[
            "recommendations"
        ]
    assert table[["right", "too_few"]].to_numpy().tolist() == [[1, 0], [0, 1]]
