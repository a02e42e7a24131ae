"""The chapter of any other step, such as scoring or a simulation study: its figures and tables as they are."""

from pipelines.report.blocks import Block, Chapter, Results, table
from pipelines.report.wording import counted, joined, names

_SIZES = {"n_students": "student", "n_documents": "text", "n_items": "item"}


def chapter(results: Results) -> Chapter:
    facts = results.facts
    blocks: list[Block] = [*results.drawn]
    for name, rows in results.tables.items():
        blocks += table(name.replace("_", " ").capitalize(), rows) if name != "runs" else ()
    if results.folder.startswith("replication-"):
        runs, conditions = counted(facts["settings"]["runs"], "run"), names(facts["settings"]["conditions"], 20)
        return Chapter(
            title=f"Simulation study: {facts['study']}",
            findings=[f"All data are simulated. The conditions: {conditions}."],
            cautions=[f"Every figure rests on {runs} for each condition, and has sampling error."],
            blocks=blocks,
        )
    sizes = joined(counted(facts[key], noun) for key, noun in _SIZES.items() if facts.get(key))
    findings = [sizes and f"A saved model was applied to {sizes}."]
    if facts.get("simulated"):
        findings = ["All data are simulated from a model that is taken to be true. Real answers will fit it less well."]
    return Chapter(
        title=results.folder.replace("-", " ").capitalize(), analysed=sizes, findings=findings, blocks=blocks
    )
