"""A simulated reading test: should the made-up town of Port Ellery dim its streetlights? Nothing in it is real."""

from importlib.resources import files


def material(name: str) -> str:
    """The text of one of the test's files."""
    return (files(__name__) / name).read_text(encoding="utf-8")
