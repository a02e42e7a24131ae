"""Running a study's steps: from `study.toml`, which reuses unchanged steps, or from Python objects."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pipelines
from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError
from mixdiag.core.inputs import TableSource, TableSources
from mixdiag.core.parallel import is_on_cluster, n_jobs
from mixdiag.core.progress import note
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import Layout
from pipelines.folders import ResultsFolder, read_folder
from pipelines.folders.summary import is_unedited
from pipelines.stages import Stage, check_commands, stages_of, why_skipped
from pipelines.step import Step
from pipelines.study.background import in_background
from pipelines.study.command_options import Call, digest
from pipelines.study.outcome import Study
from pipelines.study.study_file import DEFAULT_TITLE, STUDY_FILE, StudyFile, read_study_file

_SMALL_BYTES = 20_000_000  # of a step's inputs. Larger steps use every core by themselves, and much memory


def mixed_format(
    responses: TableSource | None = None,
    qmatrix: TableSource | None = None,
    texts: TableSource | None = None,
    items: TableSource | None = None,
    *,
    covariates: TableSources = (),
    sources: TableSources = (),
    n_topics: int | str | Sequence[int] | None = None,
    classes: str | None = None,
    layout: Layout | None = None,
    seed: int = DEFAULT_SEED,
    title: str = DEFAULT_TITLE,
    skip: Collection[str] = (),
    options: Mapping[str, Mapping[str, object]] | None = None,
) -> Study:
    """Run every step that these files or tables allow. Nothing is written until `Study.write`.

    Parameters
    ----------
    responses, qmatrix, texts, items : file or table, optional
        The scores, the attributes of each item, the written answers, and the items' stems or features.
    covariates : files or tables, optional
        What may explain the use of topics, beside mastery.
    sources : files or texts, optional
        Passages and prompts, to measure borrowing.
    n_topics : int or range, optional
        The number of topics, or the numbers to search among.
    classes : str, optional
        The column of school classes, each of which gets a page of its own.
    layout : Layout, optional
        How to read the files, where that is ambiguous.
    seed : int, default 0
        The random seed.
    title : str
        The title of the report.
    skip : collection of str, optional
        Steps to leave out, named as commands.
    options : mapping, optional
        Further keywords by step: `{"fit-lcdm": {"model": "dina"}}` passes `model` to `pipelines.fit_lcdm`.

    Returns
    -------
    Study
    """
    skip, options = [skip] if isinstance(skip, str) else skip, options or {}
    check_commands([*skip, *options], "mixed_format")
    inputs: dict[str, object] = {"responses": responses, "qmatrix": qmatrix, "texts": texts, "items": items}
    inputs |= {"covariates": covariates, "sources": sources}
    steps: dict[str, Step] = {}
    skipped = {}
    for stage in stages_of(options):
        keywords = stage.inputs_among(inputs) | {"layout": layout}
        keywords |= {"seed": seed} if stage.command != "item-features" else {}
        keywords |= {"n_topics": n_topics} if stage.command == "fit-stm" else {}
        keywords |= {"classes": classes} if stage.command in ("fit-lcdm", "fit-growth") else {}
        keywords |= options.get(stage.command, {})
        growth = {"responses": responses, **options.get("fit-growth", {})}
        has_occasions = "time" in growth and growth["responses"] is keywords.get("responses")
        if reason := why_skipped(stage, keywords, skip, has_occasions=has_occasions):
            skipped[stage.command] = reason
            continue
        if stage.command == "fit-stm" and "lcdm" in steps and not keywords.get("mastery"):
            keywords["covariates"] = [steps["lcdm"].result, *as_list(keywords.get("covariates"))]
        with _naming(stage, f'Its keywords go in options={{"{stage.command}": ...}}'):
            steps[stage.folder] = getattr(pipelines, stage.command.replace("-", "_"))(**keywords)
    if not steps:
        raise InputError("No step has its inputs. Give responses and a Q-matrix, texts, or items.")
    return Study(title=title, fitted=steps, skipped=skipped)


def run(
    study_file: str | Path = STUDY_FILE, *, out: str | Path | None = None, seed: int | None = None, refit: bool = False
) -> Study:
    """Run the study that a `study.toml` describes. Nothing is written until `Study.write`.

    Parameters
    ----------
    study_file : str or Path, default "study.toml"
        The file, or its folder.
    out : str or Path, optional
        The folder for results; by default the one that the file names, or its own.
    seed : int, optional
        In place of the file's seed.
    refit : bool, default False
        Also fit the steps whose results lie in `out`, whole, from the same inputs, settings and diagnosis.

    Returns
    -------
    Study
    """
    plan = read_study_file(study_file)
    plan = replace(plan, out=plan.out if out is None else Path(out), seed=plan.seed if seed is None else seed)
    skipped = plan.skipped()
    stages = [stage for stage in plan.stages if stage.command not in skipped]
    if not stages:
        raise InputError(
            f"{plan.path}: no step has its inputs. Name responses, qmatrix, texts or items under [inputs]."
        )
    tasks = [_Task(plan, stage, refit=refit) for stage in stages]  # checks every option first

    apart = _for_other_processes(plan, tasks)
    has_topics_here = "fit-stm" not in [*skipped, *apart]
    with in_background(apart, first=_compile_topics if has_topics_here else None) as started:
        fitted, unchanged = _outcomes(plan, tasks, started)
    return Study(
        title=plan.title, fitted=fitted, unchanged=unchanged, skipped=skipped, out=plan.out, inputs=[plan.path]
    )


def _for_other_processes(plan: StudyFile, tasks: Sequence["_Task"]) -> dict[str, Callable[[], Step]]:
    """The steps that wait for no diagnosis, by command, if others run meanwhile and the study is small."""
    if n_jobs() == 1 or is_on_cluster() or max(task.call.n_bytes for task in tasks) > _SMALL_BYTES:
        return {}
    due = [task for task in tasks if task.takes_diagnosis or not task.reusable(task.key(""))]
    apart = [task for task in due[1:] if not task.takes_diagnosis and task.stage.command != "fit-lcdm"]
    return {task.stage.command: partial(_fit_apart, plan, task.stage) for task in apart}


def _compile_topics() -> None:
    from mixdiag.topics.estimation.starts import compile_kernels

    compile_kernels()


def _fit_apart(plan: StudyFile, stage: Stage) -> Step:
    return _Task(plan, stage).fit(None)


def _outcomes(
    plan: StudyFile, tasks: Sequence["_Task"], started: Mapping[str, Callable[[], Step]]
) -> tuple[dict[str, Step], dict[str, ResultsFolder]]:
    """The steps that were fitted and those found unchanged, by folder. Those already `started` are awaited last."""
    fitted: dict[str, Step] = {}
    unchanged: dict[str, ResultsFolder] = {}
    upstream = ""
    log_likelihood = None
    for task in sorted(tasks, key=lambda task: task.stage.command in started):
        stage = task.stage
        key = task.key(upstream)
        earlier = task.reusable(key)
        with _naming(stage, f"In {plan.path.name}, its options go under [{stage.command}], without dashes"):
            fit = started.get(stage.command, partial(task.fit, fitted.get("lcdm")))
            step = task.renamed(earlier) if earlier else fit()
        if step is not None:
            origin: dict[str, object] = {"study": {"key": key, "names": task.names}}
            if task.takes_diagnosis:
                origin["diagnosis_log_likelihood"] = log_likelihood
            fitted[stage.folder] = replace(step, facts={**step.facts, **origin})
        elif earlier:
            note(f"{stage.command}: unchanged, so read from {earlier.path}.")
            unchanged[stage.folder] = earlier
        if stage.command == "fit-lcdm":
            log_likelihood = (fitted.get("lcdm") or unchanged["lcdm"]).facts["log_likelihood"]
            upstream = digest([key, log_likelihood])
    return {stage.folder: fitted[stage.folder] for stage in plan.stages if stage.folder in fitted}, unchanged


class _Task:
    """One step of a study file. What the file says of the study's own diagnosis stands for the one of this run."""

    def __init__(self, plan: StudyFile, stage: Stage, *, refit: bool = False) -> None:
        self.stage = stage
        self._folder = plan.out / stage.folder
        self._refit = refit
        self._reusable: dict[str, ResultsFolder | None] = {}
        self._diagnosis_folder = plan.out / "lcdm"
        diagnosed = "fit-lcdm" not in plan.skipped()
        options = plan.options(stage)
        where = f"{plan.path}, [{stage.command}]"

        def is_own(value: object) -> bool:
            own = [(plan.out / name).resolve() for name in ("lcdm", "profiles.csv")]
            return diagnosed and (value is True or (plan.path.parent / str(value)).resolve() in own)

        self.takes_diagnosis = False
        if stage.command == "explain-items" and is_own(options.get("lcdm")):
            self.takes_diagnosis = bool(options.pop("lcdm"))
        if stage.command == "fit-stm" and diagnosed and is_own(options.get("mastery", True)):
            self.takes_diagnosis = bool(options.pop("mastery", True))
            options["covariates"] = [file for file in as_list(options.get("covariates")) if not is_own(file)]
        # Topics are named after they have been read, so their names stay out of the key.
        naming = {"name": options.pop("name")} if "name" in options else {}
        self.names = naming and Call.of(stage.command, naming, plan.path.parent, where).context.params["names"]
        self.call = Call.of(stage.command, options, plan.path.parent, where)

    def key(self, diagnosis: str) -> str:
        """Changes with the step's inputs and settings, and with the key of the `diagnosis` if it takes that."""
        return digest([self.call.key, diagnosis if self.takes_diagnosis else ""])

    def reusable(self, key: str) -> ResultsFolder | None:
        """The earlier results, if they were made under this `key` and are whole. Their files are read only once."""
        if key not in self._reusable:
            self._reusable[key] = None if self._refit else _made_under(key, self._folder)
        return self._reusable[key]

    def fit(self, diagnosis: Step | None) -> Step:
        objects: dict[str, object] = {"names": self.names} if self.names else {}
        if self.takes_diagnosis:
            from pipelines.workflows.diagnosis import read_diagnosis

            result = diagnosis.result if diagnosis else read_diagnosis(self._diagnosis_folder)
            given = self.call.context.params.get("covariates")
            objects |= {"covariates": (result, *given)} if given is not None else {"lcdm": result}
        note(f"{self.stage.command}: fitting.")
        if self.names:
            note("Names go to topics by number, and these are fitted afresh. Check that the names suit their words.")
        return self.call(**objects)

    def renamed(self, earlier: ResultsFolder) -> Step | None:
        """The earlier step with the topic names that the file gives now; None if they are as they were."""
        if (before := earlier.facts["study"]["names"]) == self.names:
            return None
        note(f"{self.stage.command}: unchanged but for the names of the topics.")
        return pipelines.name_topics(earlier.path, dict.fromkeys(before, "") | self.names)


def _made_under(key: str, folder: Path) -> ResultsFolder | None:
    try:
        earlier = read_folder(folder)
    except InputError:
        return None
    is_same = is_unedited(earlier.facts) and earlier.facts.get("study", {}).get("key") == key
    return earlier if is_same and earlier.is_whole() else None


@contextmanager
def _naming(stage: Stage, hint: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f'{error}\nThis stopped {stage.command}. {hint}; skip = ["{stage.command}"] leaves it out.'
        ) from error
