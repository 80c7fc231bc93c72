"""The tree engine's compiled loops, and the decorators that compile them with numba.

All kernels follow these conventions:

- A *player* is a column, or group of columns, of the user's table. Each split belongs to one player.
- `data` is columns × rows, so that a loop over rows reads memory in order and is vectorised.
- A kernel adds to an output array that it is given, so a forest can be processed in batches of trees.
- Compiled code never allocates. Scratch arrays are made in Python and passed in a named tuple. This spares numba's
  reference counting, which is slow in inner loops.
- Kernels release the GIL. Fast-math is off, so a row's result is the same to the last bit in any block or thread.
"""

import sys
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

from xai_widgets.runtime.work import monitor

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCE_FILES = sorted(Path(__file__).parent.rglob("*.py"))
_SOURCE_HASH = sha256(b"".join(path.read_bytes() for path in _SOURCE_FILES)).hexdigest()[:8]


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls, and caches it on disk if there is a folder to write to."""
    # numba's cache watches only a kernel's own file. With the hash in its name, a changed helper renews it too.
    function.__qualname__ += "_" + _SOURCE_HASH
    try:
        compiled = njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:
        # Neither the package's folder nor the user's cache folder is writable, so each process compiles for
        # itself. A temporary folder is no substitute: other users could put code there for numba to load.
        compiled = njit(nogil=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def is_compiled(compiled: Any) -> bool:
    """Whether a kernel has been compiled in this process, or in an earlier one with this version of Python."""
    folder = compiled.stats.cache_path
    pattern = f"*.{compiled.__qualname__}-*.py{sys.version_info.major}{sys.version_info.minor}*.nbi"
    return bool(compiled.signatures) or (folder is not None and any(Path(folder).glob(pattern)))


def helper(function: Function) -> Function:
    """Compiles a function that only other compiled functions call."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline_helper(function: Function) -> Function:
    """Compiles a helper into its callers. For one that runs per node, where passing its arrays would be slow."""
    return cast(Function, njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


class _CompileNotice(event.Listener):
    """Tells the user once why the first call is slow."""

    announced = False

    def on_start(self, started: Any) -> None:
        is_kernel = started.data["dispatcher"].py_func.__module__.startswith(__name__)
        if is_kernel and not self.announced:
            self.announced = True
            monitor.get().announce(
                "Compiling the tree engine. Each method does this on its first use after installing."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
