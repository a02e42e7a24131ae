"""The teachers' pages of a large simulated district: `python -m tests.validation.pages [STUDENTS [CLASSES]]`.

The models are fitted to the demo's students, who are then copied under new ids. Only the pages are timed.
"""

import shutil
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import corpora
import pipelines
from pipelines.folders import write_files
from pipelines.report import study_files
from tests.pipelines.report.browser import chromium

_ACTIONS = {
    "search": "byId('search').value = 'S12'; byId('search').oninput()",
    "show everyone": "byId('clear').onclick()",
    "filter": "filters.get(columnsOf('skill')[0]).value = '1'; update()",
    "sort by a skill": "sortBy(columnsOf('skill')[1], 1)",
    "sort by id": "sortBy(byName, -1)",
    "open a student": "location.hash = addressOf(found[0]); route()",
}


def copied(results, ids, n_copies, n_classes):
    """`results` with each of the students in `ids` many times over, in classes."""

    def repeated(table):
        number = ids.get_indexer(table.iloc[:, 0])
        table, number = table[number >= 0], number[number >= 0]
        id_column = table.columns[0]
        copies = (table.assign(**{id_column: [f"S{n}" for n in number + k * len(ids)]}) for k in range(n_copies))
        return pd.concat(copies, ignore_index=True)

    students = {name: repeated(table) for name, table in results.student_tables.items()}
    everyone = np.arange(n_copies * len(ids))
    students["students"] = pd.DataFrame(
        {"id": [f"S{n}" for n in everyone], "class": (everyone % n_classes).astype(str)}
    )
    return replace(results, facts={**results.facts, "classes": "class"}, student_tables=students)


def main(n_students=50_000, n_classes=2_000):
    warnings.simplefilter("ignore")
    files = corpora.simulated_study().files()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        sources = write_files(scratch, {name: text for name, text in files.items() if name.endswith(".txt")})
        diagnosis = pipelines.fit_lcdm(files["responses.csv"], files["qmatrix.csv"], starts=1)
        options = {"n_topics": 4, "starts": 1, "resamples": 0, "sources": sorted(sources.glob("*.txt"))}
        topics = pipelines.fit_stm(files["texts.csv"], **options)
        ids = pd.Index(files["responses.csv"]["student"][:2000])
        steps = [copied(step.results, ids, n_students // len(ids), n_classes) for step in (diagnosis, topics)]

        start, cpu_start = time.perf_counter(), time.process_time()
        pages = study_files("A simulated district", steps)
        folder = write_files(Path(scratch, "pages"), pages)
        cpu = time.process_time() - cpu_start
        print(f"{len(pages):,} files in {time.perf_counter() - start:.1f} s ({cpu:.1f} s of CPU)")
        page = folder / "confidential/students.html"
        print(f"The full list has {page.stat().st_size / 1e6:.0f} MB.")

        with chromium(shutil.which("chromium"), Path(scratch, "profile")) as browser:
            browser.call("Performance.enable", timeDomain="threadTicks")

            def busy():
                metrics = browser.call("Performance.getMetrics")["metrics"]
                return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

            browser.open(page)
            print(f"open: {busy():.2f} s of CPU")
            for name, script in _ACTIONS.items():
                before = busy()
                browser.evaluate(f"{script}; document.body.offsetHeight")
                print(f"{name}: {busy() - before:.2f} s of CPU")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
