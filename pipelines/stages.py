"""The steps of a study, and the inputs that each takes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from mixdiag.core.errors import InputError, listing

SINGLE_INPUTS = ("responses", "qmatrix", "texts", "items")
LISTED_INPUTS = ("covariates", "sources")


@dataclass(frozen=True)
class Stage:
    command: str
    folder: str
    needs: tuple[str, ...]
    also_takes: tuple[str, ...] = ()
    on_request: bool = False  # it runs only in a study that has a table of options for it, even an empty one

    def inputs_among(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return {name: inputs[name] for name in (*self.needs, *self.also_takes) if inputs.get(name) is not None}


# The topics come last, so that a fault in another step's options shows before the longest wait.
STAGES = (
    Stage("learn-q", "learned-q", ("responses",), ("qmatrix", "items"), on_request=True),
    Stage("fit-lcdm", "lcdm", ("responses", "qmatrix"), ("sources",)),
    Stage("fit-growth", "growth", ("responses", "qmatrix", "time")),
    Stage("item-features", "item-features", ("items",)),
    Stage("explain-items", "item-explanations", ("responses", "qmatrix", "items")),
    Stage("fit-irt", "irt", ("responses",), ("qmatrix",)),
    Stage("compare-models", "comparison", ("responses", "qmatrix")),
    Stage("fit-stm", "stm", ("texts",), LISTED_INPUTS),
)
COMMANDS = tuple(stage.command for stage in STAGES)


def stages_of(tables: Collection[str]) -> list[Stage]:
    """The stages of a study that has options for these commands."""
    return [stage for stage in STAGES if not stage.on_request or stage.command in tables]


def check_commands(names: Collection[str], where: str) -> None:
    if unknown := [name for name in names if name not in COMMANDS]:
        raise InputError(f"{where}: there is no step {listing(unknown)}. The steps are {listing(COMMANDS)}.")


def why_skipped(
    stage: Stage, options: Mapping[str, object], skip: Collection[str], *, has_occasions: bool = False
) -> str:
    """Empty if the stage runs. `has_occasions` says that its responses have a row for each student and occasion."""
    if stage.command in skip:
        return "as asked"
    if has_occasions and "responses" in stage.needs and "time" not in stage.needs:
        return "the responses have several occasions"
    absent = [name for name in stage.needs if name not in options]
    if stage.command == "explain-items" and options.get("explain") == "none":
        absent = [name for name in absent if name != "items"]
    return f"no {' or '.join(absent)}" if absent else ""
