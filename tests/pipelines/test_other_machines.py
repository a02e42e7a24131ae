"""What Windows does to a command, simulated."""

import os
import subprocess
import sys
from pathlib import Path

import click.core
import pytest

from pipelines import cli


def test_output_survives_an_encoding_that_lacks_its_letters(tmp_path):
    (tmp_path / "szczegóły responses.csv").write_text("student,q1\n")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(Path(cli.__file__).parents[2])}
    done = subprocess.run(
        [sys.executable, "-m", "pipelines.cli", "init"], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert "szczegó\\u0142y" in done.stdout.decode("cp1252")


def test_arguments_are_not_expanded_as_paths(monkeypatch):
    class Windows:
        name = "nt"

        def __getattr__(self, attribute):
            return getattr(os, attribute)

    given = []
    monkeypatch.setattr(click.core, "os", Windows())
    monkeypatch.setattr(
        cli, "main", click.command()(click.argument("words", nargs=-1)(lambda words: given.extend(words)))
    )
    monkeypatch.setattr(cli, "gc", type("Untouched", (), {"set_threshold": id, "freeze": list}))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(sys, "argv", ["mixdiag", "~", "*"])
    with pytest.raises(SystemExit):
        cli.launch()
    assert given == ["~", "*"]
