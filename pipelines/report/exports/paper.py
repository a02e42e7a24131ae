"""The files for a paper. Figures and tables have the numbers that they have in the report."""

from mixdiag.core.progress import note
from pipelines.folders import Content
from pipelines.report.exports import latex, word
from pipelines.report.parts import Report


def paper_files(report: Report) -> dict[str, Content]:
    note(f"Drawing {len(report.figures)} figures for a paper.")
    files: dict[str, Content] = {}
    stems, pictures = {}, {}
    for figure, number in report.figures.items():
        stems[figure] = stem = f"figure-{number:02}-{figure.chart.name.replace('_', '-')}"
        plot = figure.chart.draw()
        files[f"{stem}.svg"] = figure.svg()
        files[f"{stem}.pdf"] = plot.saved_as("pdf")
        files[f"{stem}.png"] = pictures[figure] = plot.saved_as("png")
    return files | {
        "figures.docx": word.figures(report, pictures),
        "tables.docx": word.tables(report),
        "methods.docx": word.methods(report),
        "figures.tex": latex.figures(report, stems),
        "tables.tex": latex.tables(report),
        "methods.tex": latex.methods(report),
    }
