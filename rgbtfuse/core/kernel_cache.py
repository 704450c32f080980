"""Numba's cache of compiled kernels, made safe across upgrades and quick to load."""

import contextlib
import hashlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):
    """Raises `RuntimeError` where no folder can be written."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class first imports all of the compiler, which takes longer than most commands.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # damaged, or naming a type that an upgrade removed: compile again
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs time, not the job
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # Numba watches only the kernel's own file, though what it calls is compiled into it.
        digest = hashlib.sha256()
        for name in sorted(_kernel_modules(self._py_func.__module__, set())):
            digest.update(Path(str(sys.modules[name].__file__)).read_bytes())
        return (*super()._index_key(sig, codegen), digest.hexdigest())


def _kernel_modules(name: str, found: set[str]) -> set[str]:
    """Add a module to `found`, and those of this package from which it takes kernels or whole modules."""
    found.add(name)
    for value in list(vars(sys.modules[name]).values()):
        if isinstance(value, ModuleType):
            origin = value.__name__
        elif type(value).__module__.startswith("numba"):
            origin = value.__module__
        else:
            continue
        if origin.startswith("rgbtfuse.") and origin not in found:
            _kernel_modules(origin, found)
    return found
