import logging

import pytest

from mixdiag.core.errors import command_line


@pytest.fixture(autouse=True)
def flags_in_messages():
    with command_line():
        yield


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Write a file in an empty working folder, and return its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return name

    return write


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, logger="mixdiag")
    return caplog
