"""What import-linter's layers leave open: circles among files, heaps of files, and the reference in `help()`."""

import inspect
import re
from collections import Counter
from graphlib import TopologicalSorter

import grimp
import pytest

import mixdiag
import pipelines

PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name) for package in (mixdiag, pipelines) for name in package.__all__
}


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("mixdiag", "corpora", "pipelines", cache_dir=None)


def test_no_files_import_each_other_in_a_circle(graph):
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_no_folder_has_over_twenty_modules(graph):
    sizes = Counter(module.rpartition(".")[0] for module in graph.modules if not graph.find_children(module))
    assert max(sizes.values()) <= 20, sizes.most_common(1)


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if name.split(".")[1] != "charts"])
def test_help_names_every_parameter(name):
    value = PUBLIC[name]
    if inspect.isclass(value) and issubclass(value, Exception):
        assert value.__doc__
        return
    for function in [value, *([value.fit] if hasattr(value, "fit") else [])]:
        headings = " ".join(re.findall(r"^\*{0,2}(\w[\w, ]*)(?: :|$)", inspect.getdoc(function), re.MULTILINE))
        named = set(re.findall(r"\w+", headings))
        assert {name for name in inspect.signature(function).parameters if name != "self"} <= named, function
