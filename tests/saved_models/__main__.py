"""Store one model of each kind in the current format, for later releases to open: python -m tests.saved_models

Each goes with some simulated new data and the scores that it gave them. Stored formats are never made again.
"""

import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from mixdiag.core.saving import FORMAT_VERSION, MODEL_FILE
from pipelines.folders import read_folder
from tests.validation.tiny_study import FITS, NEW_DATA, run, write_study


def store(target):
    with TemporaryDirectory() as scratch, chdir(write_study(scratch)):
        write_study("new", seed=1, n_students=12)
        for kind, command in FITS.items():
            run(f"{command} --no-report")
            (folder := Path("stored", kind)).mkdir(parents=True)
            shutil.copy(Path(kind, MODEL_FILE), folder)
            if kind in NEW_DATA:
                shutil.copy(Path("new", NEW_DATA[kind]), folder)
                run(f"score {kind} new/{NEW_DATA[kind]} --no-report")
                scores = read_folder("scores")
                for name in set(scores.student_tables or ["items"]) - {"excluded"}:
                    shutil.copy(scores.path / f"{name}.csv", folder / f"expected_{name}.csv")
        shutil.copytree("stored", target)


if __name__ == "__main__":
    place = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    if (target := place.resolve() / f"format_{FORMAT_VERSION}").exists():
        sys.exit(f"{target} exists. Users have models in that format, so it stays as it is.")
    store(target)
