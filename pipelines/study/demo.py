"""The workflow of `mixdiag demo`: the simulated study's files, and all their analysis."""

from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from corpora.examples import example
from mixdiag.core.results import DEFAULT_SEED
from pipelines.folders import write_files
from pipelines.study.runner import run
from pipelines.study.study_file import STUDY_FILE
from pipelines.study.template import recognised, study_toml

_SETTINGS: dict[str, dict[str, object]] = {
    # The raters' scores are set aside, to show what unscored essays add.
    "fit-lcdm": {"students": "classes.csv", "classes": "class", "writing": "texts.csv", "score-column": "none"},
    "fit-stm": {"topics": "2-8"},
}


@dataclass
class Demo:
    """The study is run when it is written, as only then is it known which steps are there already."""

    seed: int = DEFAULT_SEED
    text: str = field(default="", init=False)

    def write(self, out: str | Path, *, overwrite: bool = False, report: bool = True) -> Path:
        """Write the inputs, `study.toml` and the results into `out`, all or none."""
        made, target = example("demo", seed=self.seed), Path(out).resolve()
        toml = study_toml(
            recognised(list(made.files)), title="A simulated reading test", seed=self.seed, settings=_SETTINGS
        )
        files = {**made.credited_files, STUDY_FILE: toml}
        # The inputs are read from a copy, under the names that they will have, so `out` changes only once.
        with TemporaryDirectory(ignore_cleanup_errors=True) as copy, chdir(write_files(copy, files)):
            study = run(out=target)
            study.write(overwrite=overwrite, report=report, files=files)
        self.text = study.text
        return Path(out)
