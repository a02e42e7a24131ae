import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEADER = "from mixdiag.numerics.kernels import kernel\n"
FIT = """
import numpy as np, mixdiag as md
rng = np.random.default_rng(0)
required = np.array([[1, 0], [0, 1]] * 3 + [[1, 1]] * 2)
shares = (rng.random((40, 2)) < 0.5) @ required.T / required.sum(axis=1)
scores = (rng.random((40, 8)) < 0.2 + 0.6 * shares).astype(int)
models = {"item_7": "rrum", "item_8": "crum"}
print(md.LCDM(required, model=models, starts=1, tolerance=1e-3).fit(scores).log_likelihood)
"""


def output(code, folder, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_kept_code_is_renewed_when_an_imported_kernel_changes_and_only_then(tmp_path):
    inner = HEADER + "@kernel\ndef inner():\n    return {}\n"
    (tmp_path / "inner.py").write_text(inner.format(1))
    (tmp_path / "outer.py").write_text(HEADER + "from inner import inner\n@kernel\ndef outer():\n    return inner()\n")
    (tmp_path / "other.py").write_text(HEADER + "@kernel\ndef other():\n    return 7\n")
    code = "from outer import outer; from other import other; print(outer(), other(), len(other.stats.cache_hits))"
    assert output(code, tmp_path) == ["1", "7", "0"]
    (tmp_path / "inner.py").write_text(inner.format(2))
    assert output(code, tmp_path) == ["2", "7", "1"]


def test_a_fit_is_the_same_without_compiling(tmp_path):
    compiled, plain = (float(output(FIT, tmp_path, NUMBA_DISABLE_JIT=flag)[0]) for flag in "01")
    assert plain == pytest.approx(compiled, abs=0.01)
