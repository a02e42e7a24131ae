"""The manual's examples run, in order, in a folder that holds the simulated study; and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from pipelines.folders import write_files

ROOT = Path(__file__).parents[1]
PAGES = {page.relative_to(ROOT).as_posix(): page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}


def examples(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.M)


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if examples(page)])
def test_examples_run(name, cli, study):
    write_files(".", study.files())
    variables = {}
    for language, block in examples(PAGES[name]):
        if language == "python":
            exec(block, variables)
            continue
        commands = re.findall(r"^\$ mixdiag (.*)", block.replace("\\\n", ""), flags=re.M)
        assert commands, block
        for command in commands:
            cli(*shlex.split(command, comments=True))


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_a_page_and_a_heading(name):
    page = PAGES[name]
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.is_file(), file
        if not anchor:
            continue
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), flags=re.M)
        assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
