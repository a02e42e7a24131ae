"""Saved models: one NumPy archive with a JSON header. Nothing is pickled, so loading runs no code.

A class takes part by being a dataclass marked `@saved("name")`. Its name and its fields are the format: once released
they change only with `FORMAT_VERSION` and a migration.
"""

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError

FORMAT_VERSION = 1
MODEL_FILE = "model.npz"

Class = TypeVar("Class", bound=type)

_classes: dict[str, type] = {}
_names: dict[type, str] = {}
# A saved name starts with the subpackage whose import registers it. No other module can be named by a file.
_SUBPACKAGES = ("data", "features", "diagnosis", "topics", "explanation", "irt")


def saved(name: str) -> Callable[[Class], Class]:
    """Let a dataclass be saved under `name`, which reads `subpackage.noun`."""

    def register(cls: Class) -> Class:
        _classes[name], _names[cls] = cls, name
        return cls

    return register


def confidential() -> Any:
    """A dataclass field that holds students' ids, scores or texts. It is never saved, and is None after loading."""
    return dataclasses.field(repr=False, metadata={"confidential": True})


def write_model(model: object, path: Path) -> None:
    """Write `model` to the file `path`."""
    arrays: dict[str, Any] = {}
    header = json.dumps({"format_version": FORMAT_VERSION, "model": _encode(model, arrays)})
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=np.frombuffer(header.encode(), np.uint8), **arrays)


def load(folder: str | Path) -> Any:
    """Open the model that `save` or a command wrote to `folder`."""
    path = Path(folder) if Path(folder).is_file() else Path(folder) / MODEL_FILE
    if not path.is_file():
        raise InputError(f"{folder}: there is no {MODEL_FILE} here. Name the folder that a fit wrote, such as lcdm.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {header['format_version']}, and this mixdiag reads up to "
                    f"{FORMAT_VERSION}. Upgrade mixdiag to open it."
                )
            return _decode(header["model"], archive)
    except InputError:
        raise
    except (OSError, EOFError, LookupError, TypeError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as e:
        raise InputError(f"{path} is damaged, or is not a mixdiag model. Restore it from a copy, or fit again.") from e


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    def each(values: Any) -> list[Any]:
        return [_encode(item, arrays) for item in values]

    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype == object:
            return {"objects": each(value)}
        case np.ndarray():
            arrays[key := f"array_{len(arrays)}"] = value
            return {"array": key}
        case pd.DataFrame():
            return {"frame": each([value.index, value.columns, [_column(c) for _, c in value.items()]])}
        case pd.Series():
            return {"series": each([value.index, value.name, _column(value)])}
        case pd.Index():
            return {"index": each([value.tolist(), list(value.names)])}
        case Mapping():
            return {"dict": each(value.items())}
        case frozenset():
            return {"frozenset": each(sorted(value))}
        case tuple() | list():
            return {"tuple" if isinstance(value, tuple) else "list": each(value)}
    kept = [field.name for field in dataclasses.fields(value) if not field.metadata.get("confidential")]
    kept += getattr(value, "saved_properties", ())
    return {"object": [_names[type(value)], {name: _encode(getattr(value, name), arrays) for name in kept}]}


def _column(series: pd.Series) -> tuple[str, Any]:
    plain = isinstance(series.dtype, np.dtype)
    return str(series.dtype), series.to_numpy() if plain else series.to_numpy(dtype=object, na_value=None)


def _decode(node: Any, archive: Mapping[str, np.ndarray]) -> Any:
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind == "array":
        return archive[content]
    if kind == "object":
        return _build(content[0], {name: _decode(value, archive) for name, value in content[1].items()})
    return _CONTAINERS[kind]([_decode(item, archive) for item in content])


def _series(index: pd.Index, name: Any, column: tuple[str, Any]) -> pd.Series:
    return pd.Series(column[1], index=index, name=name, dtype=column[0])


def _frame(index: pd.Index, names: pd.Index, columns: list[tuple[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame({i: _series(index, None, column) for i, column in enumerate(columns)}, index=index)
    return frame.set_axis(names, axis="columns")


_CONTAINERS: dict[str, Callable[[list[Any]], Any]] = {
    "objects": lambda items: np.fromiter(items, dtype=object),
    "frame": lambda parts: _frame(*parts),
    "series": lambda parts: _series(*parts),
    "index": lambda parts: pd.Index(parts[0]).set_names(parts[1]),
    "dict": dict,
    "frozenset": frozenset,
    "tuple": tuple,
    "list": list,
}


def _build(name: str, values: dict[str, Any]) -> object:
    if (subpackage := name.partition(".")[0]) in _SUBPACKAGES:
        import_module(f"mixdiag.{subpackage}")
    cls: Any = _classes[name]
    properties = {key: values.pop(key) for key in getattr(cls, "saved_properties", ())}
    withheld = {field.name: None for field in dataclasses.fields(cls) if field.metadata.get("confidential")}
    built = cls(**values, **withheld)
    vars(built).update(properties)  # where `cached_property` looks first
    return built
