"""A digest of a model or of data, which is the same in every run and changes with anything that they depend on."""

import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from joblib.hashing import NumpyHasher

from xai_widgets.data.grid import Grid
from xai_widgets.models.adapters.torch import tensor_values

_CLASS_PLUMBING = (
    "__dict__", "__doc__", "__firstlineno__", "__slotnames__", "__static_attributes__", "__weakref__", "_abc_impl",
)  # fmt: skip
_CACHED_FUNCTION: Any = type(cache(len))


def fingerprint(value: Any) -> str:
    return model_fingerprint(value)[0]


def model_fingerprint(value: Any) -> tuple[str, bool]:
    """The digest, and whether any of the user's own code went into it."""
    hasher = _Hasher("sha256")
    return str(hasher.hash(value)), hasher.has_own_code


class _Hasher(NumpyHasher):
    """Pickling knows a function or class by its name alone, so the user's own are taken apart here."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.has_own_code = False
        self._met: dict[int, tuple[int, Any]] = {}

    def save(self, value: Any) -> None:
        if isinstance(value, FunctionType | type | ModuleType):
            if id(value) in self._met:
                value = f"as before: {self._met[id(value)][0]}"
            else:
                self._met[id(value)] = len(self._met), value
                value = _definition(value)
        else:
            self.has_own_code |= isinstance(value, CodeType)  # installed code is known by its version alone
            value = _content(value)
        super().save(value)


def _definition(value: Any) -> tuple[Any, ...]:
    if isinstance(value, ModuleType):
        return value.__name__, _version(value.__name__)
    is_function = isinstance(value, FunctionType)
    module = value.__globals__.get("__name__", "") if is_function else value.__module__
    cells = [cell.cell_contents for cell in value.__closure__ or ()] if is_function else []
    if _version(module) is not None:
        return module, value.__qualname__, _version(module), cells
    if not is_function:
        members = {name: each for name, each in vars(value).items() if name not in _CLASS_PLUMBING}
        return value.__qualname__, value.__bases__, members
    names = sorted(set(_names(value.__code__)))
    used = {name: value.__globals__[name] for name in names if name in value.__globals__}
    # A module of the user's may be a global, a cell, or imported in the function itself.
    waiting = [*used.values(), *cells, *(sys.modules.get(name) for name in names)]
    through = {}
    while waiting:
        own = waiting.pop()
        if isinstance(own, ModuleType) and not _version(own.__name__) and own.__name__ not in through:
            through[own.__name__] = {name: vars(own)[name] for name in names if name in vars(own)}
            waiting += through[own.__name__].values()
    return value.__code__, value.__defaults__, value.__kwdefaults__, cells, used, through


def _content(value: Any) -> Any:
    """Without what differs between runs, such as addresses, file names and the way that a frame is stored."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_varnames
    if isinstance(value, frozenset):
        return set(value)
    if isinstance(value, property | cached_property):
        return getattr(value, "fget", None) or value.func  # type: ignore[union-attr]
    if isinstance(value, staticmethod | classmethod | _CACHED_FUNCTION):
        return (value.__wrapped__,)
    if isinstance(value, pd.DataFrame):
        return value.columns, value.index, [_cells(column) for _, column in value.items()]
    if isinstance(value, pd.Series):
        return value.name, value.index, _cells(value)
    if isinstance(value, pd.Index):
        return list(value.names), _cells(value.to_flat_index())
    if isinstance(value, Grid):
        return value.feature.columns, value.cells, value.labels, value.note
    numbers = tensor_values(value)
    return value if numbers is None else (str(value.dtype), numbers)


def _cells(values: Any) -> tuple[Any, ...]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.dtype.categories, values.dtype.ordered, np.array(values.array.codes)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return (np.array(values),)
    # The text of a long array leaves most of it out.
    cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in values.tolist()]
    return str(values.dtype), repr(cells)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


@cache
def _version(module: str) -> str | None:
    """None for the user's own code, which may change without a new version."""
    name = module.partition(".")[0]
    package = sys.modules.get(name)
    file = Path(getattr(package, "__file__", None) or "")
    if name in sys.stdlib_module_names and (
        not file.name or file.is_relative_to(sysconfig.get_path("stdlib"))
    ):
        return sys.version
    is_installed = name == "xai_widgets" or {"site-packages", "dist-packages"} & set(file.parts)
    return str(getattr(package, "__version__", "installed")) if is_installed and name != "__main__" else None
