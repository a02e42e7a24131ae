"""Real studies whose data are public. None of the data is part of mixdiag."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from corpora.downloads import Original

Files = dict[str, pd.DataFrame | str]

ECPE = Original(
    "https://raw.githubusercontent.com/alexanderrobitzsch/CDM/7b747abbe058253351e6e919fa33c4522bed1df6/data",
    "data.ecpe.rda",
    "2eeeffcab7985b10e63cdf906facd7c9b970e64f503bc697e9bf4316bb50ed0c",
)
GADARIAN = Original(
    "https://raw.githubusercontent.com/bstewart/stm/87fe168cb3a83cfd690343dadc95478991ad76f5/data",
    "gadarian.RData",
    "2de41e3a623a43a70756932aed5b7467013e02ac5f0d7e29dc8b3ff215faacbd",
)
_MINDCA_ADDRESS = (
    "https://raw.githubusercontent.com/venelink/mindreading-coling/4c06fa524e74e92cdb1c679cebee8a416b25d956/Data/raw"
)
_MINDCA_HASHES = {
    "SFQuestion_1": "afcd31bb7a4fa7fb10c2652e6790c7b9cc38f7233e26e6386d4ae90b3bb91798",
    "SFQuestion_2": "321e8c5c40815aac8a690157d8b6ccf42d3f0ac6e2437520cafaa40ea7e1ba68",
    "SFQuestion_3": "60a9dd571847e626a08e45f6d54ec1ec468367cac86c3999251122a1d2f0b8df",
    "SFQuestion_4": "2f4d1ea2f8148b91da5a1801a3e6c7bec3e21fba4caeaf9cfa8c53fb174f86c7",
    "SFQuestion_5": "320e16b64edce79ede172f654de2a140eca5829e2b07139b5f94fa98b13ecd4e",
    "SFQuestion_6": "b34e2f70dd59ab12d8bb5604d83f24b1ac0342f37a07a3f8fd57ebf0c837ba23",
    "SS_Brian": "4ccb2ec9988b7f8e8f3a95841a75bdacb87a8fd868d0ee7a6d1cd5e4119f34ca",
    "SS_Burglar": "99fa570bb6becd28cc2b14154690adf99c646ef511df67b148cac0b49eca431e",
    "SS_Peabody": "c9d0ea8d64a076d39440a3314ae6ea97de3afecd7462cc6370f8bfcaea9faaef",
    "SS_Prisoner": "201f93dc2e23501b0d8a40fc83801626409b52f476c62780e40d20d15701de44",
    "SS_Simon": "6d4e1d67e4b25573c0b8130f0c1c2b723f66aae39b0df036a28df4b9cde79a1c",
}
MINDCA = {
    name.replace("Question_", ""): Original(_MINDCA_ADDRESS, f"{name}_Text.xlsx", sha256)
    for name, sha256 in _MINDCA_HASHES.items()
}
_MINDCA_WRITTEN = ["SF4", "SS_Burglar", "SS_Prisoner"]
_MINDCA_FULL_CREDIT = 2
_MINDCA_NOT_GIVEN = "-99"


def ecpe(mirror: str | None = None) -> Files:
    """2,922 examinees, 28 grammar items and three attributes."""
    data = _read_r(ECPE.fetch(mirror))["data.ecpe"]
    qmatrix = data["q.matrix"].set_axis(["morphosyntactic", "cohesive", "lexical"], axis="columns").astype(int)
    responses = data["data"].rename(columns=str).rename(columns={"id": "student"}).astype(int)
    return {"responses.csv": responses.reset_index(drop=True), "qmatrix.csv": qmatrix.rename_axis("item").reset_index()}


def gadarian(mirror: str | None = None) -> Files:
    """341 open answers on immigration, with the experiment's treatment and the writer's party identification."""
    data = _read_r(GADARIAN.fetch(mirror))["gadarian"].reset_index(drop=True)
    covariates = pd.DataFrame(
        {"id": data.index + 1, "treatment": data["treatment"].astype(int), "pid_rep": data["pid_rep"]}
    )
    return {"texts.csv": covariates.assign(text=data["open.ended.response"]), "covariates.csv": covariates}


def mindca(mirror: str | None = None) -> Files:
    """1,048 children's scores on eight questions, and their written answers to three others."""
    names = {"Child_ID": "student", "Score": "score", "Answer": "text", "Age": "age", "Gender": "gender"}
    sheets = [
        pd.read_excel(original.fetch(mirror), engine="calamine", dtype=str, keep_default_na=False).assign(item=item)
        for item, original in MINDCA.items()
    ]
    answers = pd.concat(sheets).rename(columns=names).astype({"student": int, "score": "Int64"})
    answers["gender"] = answers["gender"].replace(_MINDCA_NOT_GIVEN, None)
    answers = answers.sort_values(["student", "item"], ignore_index=True)
    is_written = answers["item"].isin(_MINDCA_WRITTEN)
    scores = answers[~is_written].pivot(index="student", columns="item", values="score").rename_axis(columns=None)
    texts = answers[is_written].groupby("student").agg(score=("score", "sum"), text=("text", " ".join))
    films = scores.columns.str.startswith("SF")
    return {
        "responses.csv": (scores == _MINDCA_FULL_CREDIT).astype("Int64").reset_index(),
        "responses_partial_credit.csv": scores.reset_index(),
        "qmatrix.csv": pd.DataFrame({"item": scores.columns, "films": films * 1, "stories": ~films * 1}),
        "texts.csv": texts.reset_index(),
        "students.csv": answers.groupby("student")[["age", "gender"]].first().reset_index(),
        "answers.csv": answers[["student", "item", "score", "text"]],
    }


def _read_r(path: Path) -> dict[str, Any]:
    import rdata

    with warnings.catch_warnings(action="ignore"):  # about encodings and classes of R's that these files leave unstated
        return rdata.read_rda(path)
