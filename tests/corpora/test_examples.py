import socket
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pandas as pd
import pytest

from corpora import public


def read(path):
    """The table, without the apostrophe that keeps a spreadsheet from taking a text for a formula."""
    return pd.read_csv(path, keep_default_na=False).map(lambda cell: cell.strip("' \n") if type(cell) is str else cell)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MIXDIAG_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:  # bound but not listening, so that nothing else can have the port
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


@pytest.mark.parametrize(("name", "credit"), [("ecpe", "Templin"), ("gadarian", "Albertson"), ("mindca", "Kovatchev")])
def test_an_example_is_downloaded_once_credited_and_equal_to_the_published_study(cli, data, closed_port, name, credit):
    with serving(data / "originals") as address:
        assert credit in cli("example", name, "--mirror", address).stdout
    assert credit in Path("ABOUT.md").read_text()
    for written in Path().glob("*.csv"):
        ours, theirs = (read(path) for path in (written, data / name / written.name))
        keys = list(ours.columns[:2])
        ours, theirs = (table.sort_values(keys, ignore_index=True) for table in (ours, theirs))
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)  # the copy's party identification has four decimals
    cli("example", name, "--mirror", closed_port, "--out", "from-the-cache")


def test_addresses_and_hashes_are_the_manifests(data):
    ours = {
        f"{file.address}/{file.name}": file.sha256 for file in (public.ECPE, public.GADARIAN, *public.MINDCA.values())
    }
    assert ours == pd.read_csv(data / "originals" / "manifest.csv", index_col="url")["sha256"].to_dict()


def test_offline_it_says_so_and_writes_nothing(cli, closed_port):
    assert "offline" in cli("example", "ecpe", "--mirror", closed_port, exit_code=2).stderr
    assert not list(Path().iterdir())


def test_a_changed_or_missing_file_is_refused(cli, tmp_path_factory):
    (served := tmp_path_factory.mktemp("served")).joinpath(public.ECPE.name).write_text("something else")
    with serving(served) as address:
        assert "hash differs" in cli("example", "ecpe", "--mirror", address, exit_code=2).stderr
        assert "404" in cli("example", "gadarian", "--mirror", address, exit_code=2).stderr
    assert not list(Path().iterdir())


def test_the_demo_says_that_it_is_simulated_and_spares_the_users_files(cli):
    Path("texts.csv").write_text("mine")
    assert "texts.csv" in cli("example", "demo", exit_code=2).stderr
    assert Path("texts.csv").read_text() == "mine"
    assert "Simulated" in cli("example", "demo", "--out", "study").stdout
    assert len(pd.read_csv("study/responses.csv")) == 2323
