"""The compiled loops. They release the GIL, and take rows as columns × rows so that they vectorise.

Fast-math is off, so a row's result is the same to the last bit whichever block or thread it lands in.
"""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

from xai_widgets.runtime.work import monitor

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's cache watches only a kernel's own file, not those of the helpers that it calls.
_SOURCES = sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """An entry point, cached on disk."""
    function.__qualname__ += "_" + _SOURCES.hexdigest()[:8]
    return cast(Function, njit(nogil=True, cache=True, error_model="numpy")(function))


def helper(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, which spares the threads from sharing reference counts."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, njit(error_model="numpy", **options)(function))


class _CompileNotice(event.Listener):
    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith(__name__):
            self.announced = True
            monitor.get().announce(
                "Compiling the tree engine. Each method does this on its first use after installing."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
