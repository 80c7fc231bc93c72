"""A widget lives while an output shows it or the user's code holds it, and no longer.

ipywidgets holds every widget until it is closed, and IPython every cell's last value. Either would keep an explainer
and its rows alive, also in the saved notebook. A widget that is collected closes itself.
"""

import gc
import weakref
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import ipywidgets
import traitlets
from IPython.core.getipython import get_ipython
from ipywidgets.widgets.widget import _instances

Handler = Callable[[Any], None]

_shown: set[Any] = set()
_removed: set[Any] = set()
"""Those whose last output has gone. They are let go when a cell has run, since moving a cell removes its output too."""


def hold_weakly(widget: ipywidgets.Widget) -> None:
    """Makes ipywidgets' references to the widget and its parts weak ones."""
    if widget.comm is None:
        return
    if _instances.get(widget.model_id) is widget:
        _instances[widget.model_id] = weakref.proxy(widget)
        receive = weakref.WeakMethod(widget._handle_msg)
        widget.comm.on_msg(lambda message: _call(receive, message))
    for part in _parts(widget):
        hold_weakly(part)


def observe_weakly(subject: traitlets.HasTraits, handler: Handler, name: str) -> Callable[[], None]:
    """Returns what ends the observing. Unless the caller keeps that, the subject soon forgets the handler."""
    reference = weakref.ref(handler)

    def relay(change: Any) -> None:
        _call(reference, change)

    def end(_kept: Handler = handler) -> None:
        subject.unobserve(relay, name)

    subject.observe(relay, name)
    return end


def keep_while_shown(view: Any) -> None:
    """Call it when the view is displayed."""
    _follow_cells()
    _removed.discard(view)
    _shown.add(view)


def is_shown(view: Any) -> bool:
    return view in _shown and view not in _removed


def count_outputs(change: Any) -> None:
    """Observes ``_view_count``, which the page keeps."""
    if change.new:
        keep_while_shown(change.owner)
    else:
        _removed.add(change.owner)


def let_go(view: Any) -> None:
    _shown.discard(view)
    _removed.discard(view)


def release_removed(_result: Any = None) -> None:
    if _removed:
        _forget_removed()
        gc.collect()


def _forget_removed() -> None:
    removed = list(_removed)
    for view in removed:
        let_go(view)
    in_use = {id(getattr(view, "explainer", None)) for view in list(_shown)}
    explainers = {id(view.explainer) for view in removed if hasattr(view, "explainer")}
    _forget_outputs({id(view) for view in removed} | (explainers - in_use))


def _forget_outputs(identities: set[int]) -> None:
    """Takes these objects out of IPython's ``Out``."""
    shell = get_ipython()
    if shell is None:
        return
    outputs = shell.user_ns["_oh"]
    for count in [count for count, value in outputs.items() if id(value) in identities]:
        del outputs[count]
        shell.user_ns.pop(f"_{count}", None)
        shell.user_ns_hidden.pop(f"_{count}", None)


@cache
def _follow_cells() -> None:
    shell = get_ipython()
    if shell is not None:
        shell.events.register("post_run_cell", release_removed)


def _call(reference: Callable[[], Handler | None], argument: Any) -> None:
    handler = reference()
    if handler is not None:
        handler(argument)


def _parts(widget: ipywidgets.Widget) -> Iterator[ipywidgets.Widget]:
    for name in widget.keys:
        value = getattr(widget, name)
        if isinstance(value, dict):
            value = list(value.values())
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, ipywidgets.Widget):
                yield each
