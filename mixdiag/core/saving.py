"""Saved models: one NumPy archive with a JSON header. Nothing is pickled, so loading runs no code.

A class takes part by being a dataclass marked `@saved("name")`. That name and its fields are the format, and neither
the class nor its module is. Once released, the fields change only with `FORMAT_VERSION` and a `@migration`.
"""

import dataclasses
import io
import json
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import InputError
from mixdiag.core.inputs import FilePath

FORMAT_VERSION = 2
MODEL_FILE = "model.npz"

Class = TypeVar("Class", bound=type)
Fields = dict[str, Any]
Migration = Callable[[Fields], Fields]

_classes: dict[str, type] = {}
_names: dict[type, str] = {}
_migrations: dict[tuple[str, int], Migration] = {}


def saved(name: str) -> Callable[[Class], Class]:
    """Let a dataclass be saved under `name`, which never changes once it is released."""

    def register(cls: Class) -> Class:
        _classes[name], _names[cls] = cls, name
        return cls

    return register


def migration(name: str, *, to_version: int) -> Callable[[Migration], Migration]:
    """Mark the function that turns the fields saved under `name` in the version before into those of `to_version`.

    It stands in its class's module, or in one that this imports. Objects among the fields are already migrated. A new
    field whose default is right for older models needs no migration.
    """

    def register(migrate: Migration) -> Migration:
        _migrations[name, to_version] = migrate
        return migrate

    return register


def confidential() -> Any:
    """A dataclass field that holds students' ids, scores or texts. It is never saved, and is None after loading."""
    return dataclasses.field(repr=False, metadata={"confidential": True})


def model_chunks(model: object) -> Iterator[bytes]:
    """The contents of the model file. The model is read at once, but compressed only when they are taken."""
    arrays: dict[str, Any] = {}
    header = json.dumps({"format_version": FORMAT_VERSION, "model": _encode(model, arrays)})

    def compressed() -> Iterator[bytes]:
        file = io.BytesIO()
        np.savez_compressed(file, allow_pickle=False, header=np.frombuffer(header.encode(), np.uint8), **arrays)
        yield file.getvalue()

    return compressed()


def model_bytes(model: object) -> bytes:
    """The contents of the model file. The same model always gives the same bytes."""
    return b"".join(model_chunks(model))


def write_model(model: object, path: Path) -> None:
    """Write `model` to the file `path`."""
    path.write_bytes(model_bytes(model))


def load(folder: FilePath) -> Any:
    """Open the model that `save` or a command wrote.

    Parameters
    ----------
    folder : str or Path
        A results folder, such as `lcdm`, or its `model.npz`.

    Returns
    -------
    Result
        The fitted model, without students. One that an earlier release saved is brought up to date.
    """
    path = Path(folder) if Path(folder).is_file() else Path(folder) / MODEL_FILE
    if not path.is_file():
        raise InputError(f"{folder}: there is no {MODEL_FILE} here. Name the folder that a fit wrote, such as lcdm.")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            if archive.zip.testzip() is not None:
                raise ValueError("a checksum in the archive is wrong")
            header = json.loads(archive["header"].tobytes())
            if header["format_version"] <= FORMAT_VERSION:
                return _decode({"object": header["model"]["object"]}, archive, header["format_version"])
    except ImportError:  # a fault of the installation, not of the file
        raise
    except Exception as error:  # a file can fail in any way, in the archive, the header or a class's own checks
        raise InputError(
            f"{path} is damaged, or is not a mixdiag model. Restore it from a copy, or fit again."
        ) from error
    raise InputError(
        f"{path} has format version {header['format_version']}, and this mixdiag reads up to {FORMAT_VERSION}. "
        "Upgrade mixdiag to open it."
    )


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    def each(values: Any) -> list[Any]:
        return [_encode(item, arrays) for item in values]

    match value:
        case np.generic():
            return value.item()
        case Caution():
            return {"caution": [value.concern.name, str(value)]}
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype == object:
            return {"objects": each([value.shape, *value.ravel()])}
        case np.ndarray():
            arrays[key := f"array_{len(arrays)}"] = value
            return {"array": key}
        case pd.DataFrame():
            return {"frame": each([value.index, value.columns, [_column(c) for _, c in value.items()]])}
        case pd.Series():
            return {"series": each([value.index, value.name, _column(value)])}
        case pd.Index():
            return {"index": each([value.tolist(), list(value.names)])}
        case pd.CategoricalDtype():
            return {"categories": each([value.categories, value.ordered])}
        case Mapping():
            return {"dict": each(value.items())}
        case frozenset():
            return {"frozenset": each(sorted(value))}
        case tuple() | list():
            return {"tuple" if isinstance(value, tuple) else "list": each(value)}
    if type(value) not in _names:
        raise TypeError(f"{type(value).__name__} cannot be saved: it is no plain value, and is not marked @saved")
    kept = [field.name for field in dataclasses.fields(value) if not field.metadata.get("confidential")]
    kept += getattr(value, "saved_properties", ())
    return {"object": [_names[type(value)], {name: _encode(getattr(value, name), arrays) for name in kept}]}


def _column(series: pd.Series) -> tuple[Any, Any]:
    plain = isinstance(series.dtype, np.dtype)
    dtype = series.dtype if isinstance(series.dtype, pd.CategoricalDtype) else str(series.dtype)
    return dtype, series.to_numpy() if plain else series.to_numpy(dtype=object, na_value=None)


def _decode(node: Any, archive: Mapping[str, np.ndarray], version: int) -> Any:
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind == "array":
        return archive[content]
    if kind == "object":
        name, encoded = content
        cls = _class_named(name)
        fields = {field: _decode(value, archive, version) for field, value in encoded.items()}
        return _build(cls, _migrated(name, fields, version))
    return _CONTAINERS[kind]([_decode(item, archive, version) for item in content])


def _series(index: pd.Index, name: Any, column: tuple[Any, Any]) -> pd.Series:
    return pd.Series(column[1], index=index, name=name, dtype=column[0])


def _frame(index: pd.Index, names: pd.Index, columns: list[tuple[Any, Any]]) -> pd.DataFrame:
    rows = pd.RangeIndex(len(index))  # labels may repeat, and so cannot align the columns
    frame = pd.DataFrame({i: _series(rows, None, column) for i, column in enumerate(columns)}, index=rows)
    return frame.set_axis(index).set_axis(names, axis="columns")


_CONTAINERS: dict[str, Callable[[list[Any]], Any]] = {
    "objects": lambda items: np.fromiter(items[1:], dtype=object).reshape(items[0]),
    "categories": lambda parts: pd.CategoricalDtype(*parts),
    "frame": lambda parts: _frame(*parts),
    "series": lambda parts: _series(*parts),
    "index": lambda parts: pd.Index(parts[0]).set_names(parts[1]),
    "caution": lambda parts: Caution(Concern[parts[0]], parts[1]),
    "dict": dict,
    "frozenset": frozenset,
    "tuple": tuple,
    "list": list,
}


def library_modules(first: str = "") -> Iterator[str]:
    """The names of the library's modules, with those of the subpackage `first` before the others."""
    root = Path(__file__).parents[1]
    paths = [path.relative_to(root).with_suffix("").parts for path in root.rglob("*.py")]
    for parts in sorted(paths, key=lambda parts: (parts[0] != first, len(parts), parts)):
        yield ".".join([root.name, *parts]).removesuffix(".__init__")


def _class_named(name: str) -> type:
    """Import the library's modules until one has the class. The file names no module: its name only orders them."""
    modules = library_modules(first=name.partition(".")[0])
    while name not in _classes:
        import_module(next(modules))
    return _classes[name]


def _migrated(name: str, fields: Fields, version: int) -> Fields:
    for later in range(version + 1, FORMAT_VERSION + 1):
        if migrate := _migrations.get((name, later)):
            fields = migrate(fields)
    return fields


def _build(cls: Any, values: Fields) -> object:
    properties = {key: values.pop(key) for key in getattr(cls, "saved_properties", ())}
    withheld = {field.name: None for field in dataclasses.fields(cls) if field.metadata.get("confidential")}
    built = cls(**values, **withheld)
    vars(built).update(properties)  # where `cached_property` looks first
    return built
