"""The one way in which loops are compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.core import event

from mixdiag.core.progress import note

# Reordering sums lets loops be vectorised; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, keep the code on disk, and release the GIL while it runs.

    Each combination of argument types and layouts compiles anew, so callers pass C-contiguous arrays of fixed types.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _say("No folder can be written to keep compiled code in, so every run compiles it. Set NUMBA_CACHE_DIR.")
    return compiled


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
