from pathlib import Path

import pandas as pd
import pytest

from tests.growth.simulated import followed


@pytest.fixture
def files(cli):
    data = followed(0, 240, 3, effect=1.5, class_size=20)
    data.responses.to_csv("responses.csv", index=False)
    data.qmatrix.to_csv("qmatrix.csv")


def test_fit_then_score(cli, files):
    assert "fit-growth --time" in cli("fit-lcdm", exit_code=2).output
    output = cli("fit-growth", "--time", "time", "--groups", "arm").output
    assert '12 clusters in "class"' in output
    assert "a1, 1 to 3, taught against control: +" in output
    assert "Mastery rose for" in Path("growth/report.html").read_text(encoding="utf-8")
    assert {path.stem for path in Path("growth/figures").iterdir()} >= {"growth", "transitions", "group_differences"}
    cli("score", "growth", "responses.csv", "--no-report")
    pd.testing.assert_frame_equal(pd.read_csv("scores/profiles.csv"), pd.read_csv("growth/profiles.csv"))


def test_a_study_follows_its_students_and_gives_each_class_a_page(cli, files):
    Path("study.toml").write_text('classes = "class"\n[fit-growth]\ntime = "time"\n')
    assert "fit-lcdm (the responses have several occasions)" in cli("run").output
    assert len(list(Path("confidential/classes").glob("c*.html"))) == 12
