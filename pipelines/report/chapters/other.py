"""The chapter of any other step, such as a simulation study: its figures and tables as they are."""

from collections.abc import Iterator

from mixdiag.plots.wording import capitalised, counted, joined, names
from pipelines.report.blocks import Block, Chapter, Headline, Point, table
from pipelines.report.results import Results

_SIZES = {"n_students": "student", "n_documents": "text", "n_items": "item"}


def chapters(results: Results) -> Iterator[Chapter]:
    facts = results.facts
    if results.folder.startswith("replication-"):
        runs, conditions = counted(facts["settings"]["runs"], "run"), names(facts["settings"]["conditions"], 20)
        yield Chapter(
            title=f"Simulation study: {facts['study']}",
            findings=[Point(f"All data are simulated. The conditions: {conditions}.")],
            cautions=[f"Every figure rests on {runs} for each condition, and has sampling error."],
            blocks=all_blocks(results),
        )
        return
    simulated = "All data are simulated from a model that is taken to be true. Real answers will fit it less well."
    yield Chapter(
        title=capitalised(results.folder.replace("-", " ")),
        analysed=sizes(results),
        headline=_design_headline(results) if "designs" in results.tables else None,
        findings=[Point(simulated)] if facts.get("simulated") else [],
        blocks=all_blocks(results),
    )


def _design_headline(results: Results) -> Headline:
    enough = [
        f"{counted(row['n_items'], 'item')} and {counted(row['n_students'], 'student')}"
        for row in results.facts["enough"]
    ]
    answer = f"The target is met with {'; or '.join(enough)}." if enough else "None of these designs meets the target."
    figure = next(results.figures("designs"))
    return Headline("How many items and students are enough?", answer, figure, f"{answer} {figure.chart.description}")


def sizes(results: Results) -> str:
    return joined(counted(results.facts[key], noun) for key, noun in _SIZES.items() if results.facts.get(key))


def all_blocks(results: Results) -> list[Block]:
    shown = {name: rows for name, rows in results.tables.items() if name != "runs"}
    tables = (block for name, rows in shown.items() for block in table(capitalised(name.replace("_", " ")), rows))
    return [*(figure for figure in results.drawn if not figure.chart.is_secure), *tables]
