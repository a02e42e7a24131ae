"""The keywords that describe a sampling design, written once for every function that takes them as `**survey`."""

import inspect
import re
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from numbers import Real
from typing import Generic, TypedDict, TypeVar, cast

from mixdiag.core.arguments import as_list, suggestion

DEFAULT_FAY = 0.5

Column = TypeVar("Column")
Function = TypeVar("Function", bound=Callable[..., object])


class SurveyOptions(TypedDict, Generic[Column], total=False):
    """How the students were sampled. `Column` is the way in which a function lets a column be given.

    Parameters
    ----------
    weights : column, optional
        Sampling weights.
    cluster : column, optional
        Schools or classes, for which standard errors allow. By default a column with such a name, if there is one;
        `"none"` takes the students as independent.
    strata : column, optional
        The strata within which clusters or students were sampled.
    replicate_weights : str or sequence of str, optional
        The columns of replicate weights, or a pattern such as `"W_FSTR*"`.
    replicate_method : {"fay", "brr", "jk1", "jk2"}, optional
        How those weights were made.
    fay : float, default 0.5
        Fay's factor.
    """

    weights: Column | None
    cluster: Column | None
    strata: Column | None
    replicate_weights: str | Sequence[str] | None
    replicate_method: str | None
    fay: float


_DEFAULTS: Mapping[str, object] = dict.fromkeys(SurveyOptions.__annotations__) | {"fay": DEFAULT_FAY}


def shows_survey_options(function: Function) -> Function:
    """Have `help(function)` list the survey options one by one, in its signature and after its other parameters.

    They take the place of `**survey`. A function that has another use for its `**` keeps that, and calls
    `take_survey_options`.
    """
    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    added = [inspect.Parameter(name, rest.KEYWORD_ONLY, default=value) for name, value in _DEFAULTS.items()]
    kept = [] if rest.name == "survey" else [rest]
    function.__signature__ = signature.replace(parameters=[*named, *added, *kept])  # type: ignore[attr-defined]
    entries = inspect.cleandoc(SurveyOptions.__doc__ or "").partition("-\n")[2]
    end_of_parameters = re.compile(r"(?=\n\*\*|\n\nReturns\n)")
    function.__doc__ = end_of_parameters.sub(f"\n{entries}", inspect.cleandoc(function.__doc__ or ""), count=1)
    return function


def check_survey_options(survey: Mapping[str, object]) -> None:
    """Refuse a keyword that `**survey` caught and that is no survey option, as Python would have."""
    for name in survey:
        if name not in _DEFAULTS:
            raise TypeError(f"Unexpected keyword argument {name!r}. {suggestion(name, _DEFAULTS)}".strip())


def take_survey_options(keywords: MutableMapping[str, Column]) -> SurveyOptions[Column]:
    """Remove the survey options from `keywords`, and return them."""
    return cast(SurveyOptions[Column], {name: keywords.pop(name) for name in _DEFAULTS if name in keywords})


def survey_columns(survey: SurveyOptions[Column]) -> list[Column | str | None]:
    """The columns that `survey` gives. Such columns are no items."""
    patterns = as_list(survey.get("replicate_weights"))
    return [survey.get("weights"), survey.get("cluster"), survey.get("strata"), *patterns]


def survey_settings(survey: Mapping[str, object]) -> dict[str, object]:
    """Every survey option as a setting to record. Of one that holds students' data, only that it was given."""
    options = {**_DEFAULTS, **survey}
    return {name: value if isinstance(value, str | Real | None) else "given" for name, value in options.items()}
