"""The chapter of any other step, such as scoring or a simulation study: its figures and tables as they are."""

from pipelines.report.blocks import Block, Chapter, Results, table
from pipelines.report.wording import counted, joined

_SIZES = {"n_students": "student", "n_documents": "text", "n_items": "item"}


def chapter(results: Results) -> Chapter:
    facts = results.facts
    sizes = joined(counted(facts[key], noun) for key, noun in _SIZES.items() if facts.get(key))
    if results.folder.startswith("replication-"):
        title, settings = f"Simulation study: {facts['study']}", facts["settings"]
        finding = (
            f"All data are simulated: {counted(settings['runs'], 'run')} under {joined(settings['conditions'], 20)}."
        )
    else:
        title = results.folder.replace("-", " ").capitalize()
        finding = (
            f"A saved model was applied to {sizes}."
            if results.folder == "scores"
            else sizes and f"These results cover {sizes}."
        )
    blocks: list[Block] = [*results.drawn]
    for name, rows in results.tables.items():
        blocks += table(name.replace("_", " ").capitalize(), rows) if name != "runs" else ()
    return Chapter(title=title, analysed=sizes, findings=[finding], blocks=blocks)
