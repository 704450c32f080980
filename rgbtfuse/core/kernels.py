"""The one way in which Numba kernels are compiled."""

import contextlib
import functools
import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

from rgbtfuse.core.kernel_cache import KernelCache

_log = logging.getLogger("rgbtfuse")

# glibc hands freed memory back to the system once there is twice as much as the largest block freed so far
# (mallopt(3)), and faulting a frame's planes in again costs more than fusing them. This frees a large block.
np.empty(31 << 20, np.uint8)

# No "reassoc": sums keep their order, so a pixel's value does not depend on its place in a vector.
_ORDERED_MATH = {"contract", "nsz", "nnan", "ninf"}
_DEFAULTS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": _ORDERED_MATH,
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any] | None = None, *, cache: bool = True, **options: Any) -> Any:
    """Compile a function that only loops over arrays: cached on disk, and free of the GIL.

    Use it bare, or with `numba.njit` options. NaN must not reach a kernel unless it sets ``fastmath=False``.
    """
    if function is None:
        return functools.partial(kernel, cache=cache, **options)
    dispatcher = numba.njit(**(_DEFAULTS | options))(function)
    if cache:
        with contextlib.suppress(RuntimeError):
            dispatcher._cache = KernelCache(function)
    return dispatcher


subkernel = kernel(cache=False, no_cpython_wrapper=True)
"""Compiles, in less time, a function that only kernels call. It is cached as part of them."""


@functools.cache
def _announce_compilation() -> None:
    _log.warning("Compiling kernels for this processor. This happens once; later runs start at once.")


class _CompilationNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("rgbtfuse"):
            _announce_compilation()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
