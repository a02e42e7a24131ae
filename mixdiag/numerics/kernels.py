"""The one way in which loops are compiled."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import config, event
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic, is_jitted

from mixdiag.core.progress import note

Function = TypeVar("Function", bound=Callable[..., object])

IS_COMPILED = not vars(config)["DISABLE_JIT"]  # NUMBA_DISABLE_JIT=1 runs kernels as Python, for debuggers and coverage

# Reordering sums lets loops be vectorised; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_SUBROUTINE_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, keep the code on disk, and release the GIL while it runs.

    Each combination of argument types and layouts compiles anew, so callers pass C-contiguous arrays of fixed types.
    The kept code is renewed when its file changes, or a kernel, constant or part of `numerics` that the file imports.
    """
    if not IS_COMPILED:
        return function
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:
        _say("No folder can be written to keep compiled code in, so every run compiles it. Set NUMBA_CACHE_DIR.")
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """A kernel that only other kernels call. It needs no entry from Python, and so compiles in much less time."""
    return cast(Function, numba.njit(**_SUBROUTINE_OPTIONS)(function))


def instruction(generator: Callable[..., object]) -> Callable[[Function], Function]:
    """Decorate a function whose compiled form is the numba intrinsic `generator`. Its body serves uncompiled runs."""

    def chosen(function: Function) -> Function:
        return cast(Function, intrinsic(generator)) if IS_COMPILED else function

    return chosen


def _short_loops(_: object) -> tuple[object, Callable[..., None]]:
    # LLVM vectorises no loop of a function with this attribute.
    return numba.void(), lambda context, builder, signature, args: builder.function.attributes.add("noimplicitfloat")


@instruction(_short_loops)
def short_loops() -> None:
    """Tell the compiler that this kernel's inner loops are short and scattered, so that vectorising would slow them."""


class _Cache(FunctionCache):
    """numba's store of compiled code. By itself it watches only a kernel's own file, and is slow to open."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _fingerprint(sys.modules[function.__module__])

    def load_overload(self, signature: object, context: BaseContext) -> object:
        rtsys.initialize(context)  # all that compiled code needs; numba would first import the whole compiler
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
        return None


@cache
def _fingerprint(module: ModuleType) -> str:
    """A digest of all that goes into a module's compiled code."""
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    for name, value in list(vars(module).items()):
        home = value.__name__ if isinstance(value, ModuleType) else str(getattr(value, "__module__", ""))
        if isinstance(value, int | float):
            digest.update(f"{name}={value}".encode())
        elif home != module.__name__ and (is_jitted(value) or home.startswith("mixdiag.numerics.")):
            digest.update(_fingerprint(sys.modules[home]).encode())
    return digest.hexdigest()


@cache
def _say(message: str) -> None:
    note(message)


class _CompileNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("mixdiag."):
            _say("Compiling the numerical code for this machine. This takes some seconds, the first time only.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
