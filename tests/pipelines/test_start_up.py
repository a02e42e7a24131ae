import subprocess
import sys


def test_help_imports_nothing_heavy():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pipelines.cli", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "fit-lcdm" in shown.stdout
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "scipy", "numba", "matplotlib", "rich", "joblib"}
