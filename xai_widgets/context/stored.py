"""Takes a method's results from the cache folder, and gathers the model's answers that vouch for them."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from xai_widgets.context.context import Context
from xai_widgets.data.grid import Grid
from xai_widgets.models.probe import answers_around
from xai_widgets.runtime.arrays import Floats, Ints

_SAMPLED_ROWS = 10_000
"""The most that a cached method takes when it picks its own rows."""

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def stored(
    context: Context, request: Any, compute: Callable[[], Value], rows: Ints, grids: Sequence[Grid] = ()
) -> Value:
    """From the cache folder, if there is one and the model still answers as it did for these rows and grids."""
    if context.cache is None:
        return compute()

    def evidence() -> Floats:
        return answers_around(context.model.answers, context.table, rows, context.reference, grids)

    return context.cache.get(request, compute, evidence)


def cached(
    method: Callable[Concatenate[Context, Arguments], Value],
) -> Callable[Concatenate[Context, Arguments], Value]:
    """Keeps the method's results in the cache folder. They are checked on its ``rows``, ``grid`` or ``grids``."""
    signature = inspect.signature(method)

    @wraps(method)
    def through_cache(context: Context, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        if context.cache is None:
            return method(context, *args, **kwargs)
        given = signature.bind(context, *args, **kwargs).arguments
        rows = given["rows"] if "rows" in given else context.rows.sample(_SAMPLED_ROWS)
        grids = [given["grid"]] if "grid" in given else given.get("grids", ())
        return stored(context, [method, args, kwargs], partial(method, context, *args, **kwargs), rows, grids)

    return through_cache
