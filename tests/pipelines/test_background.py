import multiprocessing
import time
from functools import partial

import pytest

import mixdiag as md
from pipelines.study.background import in_background


def _never_ends(started):
    started.touch()
    time.sleep(3600)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("has_started", [False, True])
def test_an_error_ends_running_and_waiting_steps_without_a_traceback(tmp_path, capfd, has_started):
    started = tmp_path / "started"
    work = {name: partial(_never_ends, started) for name in "abcdef"}
    others = set(multiprocessing.active_children())
    with pytest.raises(md.InputError, match="a fault"), md.parallel(2), in_background(work):
        while has_started and not started.exists():
            assert set(multiprocessing.active_children()) - others
            time.sleep(0.05)
        raise md.InputError("a fault")
    assert set(multiprocessing.active_children()) <= others
    assert capfd.readouterr().err == ""
