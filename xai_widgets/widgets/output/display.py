"""Gives a view that a cell shows a second output, which holds its picture.

JupyterLab and nbconvert take the widget of an output that has one, even where it cannot work. So the picture has an
output of its own, which the live view hides. The picture is drawn again whenever the view has changed and come to rest.
"""

import inspect
import threading
import time
from base64 import b64encode
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from html import escape
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from IPython.core.getipython import get_ipython
from IPython.display import publish_display_data

from xai_widgets.figures.frame import Axes, Titles, as_png
from xai_widgets.runtime.work import is_served
from xai_widgets.widgets.core.lifetime import is_shown, keep_while_shown
from xai_widgets.widgets.core.page import static_file
from xai_widgets.widgets.core.worker import is_any_opening

_REST_SECONDS = 1.0
_WIDTH = 720
_NO_PICTURE = {"text/plain": ""}
_drawn_states: "WeakKeyDictionary[Pictured, Hashable]" = WeakKeyDictionary()
_newly_shown: "list[Pictured]" = []


class Pictured:
    """A widget with a picture. Its `_picture_class` names the style class by which the live view hides that."""

    _picture_class: str
    comm: Any

    def wait(self) -> Any:
        raise NotImplementedError

    def _draw_picture(self, ax: Axes) -> Titles:
        raise NotImplementedError

    def _picture_state(self) -> Hashable:
        """Differs whenever the picture would."""
        raise NotImplementedError

    def _purpose(self) -> str:
        """The first sentence of the docstring."""
        first_paragraph = " ".join(str(inspect.getdoc(type(self))).split("\n\n")[0].split())
        return first_paragraph.partition(". ")[0].rstrip(".")

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle = super()._repr_mimebundle_(**options)  # type: ignore[misc]
        lines = [
            f"{type(self).__name__}: {self._purpose()}.".replace("?.", "?"),
            getattr(getattr(self, "explainer", None), "summary", ""),
            "Run the notebook to see this view.",
        ]
        keep_while_shown(self)
        formats = bundle[0] if isinstance(bundle, tuple) else bundle
        formats["text/plain"] = "\n".join(filter(None, lines))
        if is_served():
            _make_page_patient()
        elif _request().get("code") is not None:
            _follow_cells()
            _newly_shown.append(self)
        return bundle


def _request() -> dict[str, Any]:
    """What the kernel is working on. It holds code if that is a cell."""
    kernel = getattr(get_ipython(), "kernel", None)
    return {} if kernel is None else dict(kernel.get_parent().get("content", {}))


@cache
def _follow_cells() -> None:
    shell: Any = get_ipython()
    shell.events.register("post_run_cell", _add_pictures)
    threading.Thread(target=_follow_views, name="xai-widgets pictures", daemon=True).start()


def _add_pictures(_result: Any) -> None:
    # No one can answer input() in a batch run, and the kernel may end with the cell.
    is_batch = not _request().get("allow_stdin", True)
    while _newly_shown:
        view = _newly_shown.pop(0)
        formats = _NO_PICTURE
        _drawn_states[view] = None
        if is_batch and view.comm is not None:
            with suppress(RuntimeError):  # the picture has the error
                view.wait()
            _drawn_states[view] = view._picture_state()
            formats = _picture_of(view)
        _publish(formats, transient={"display_id": view._picture_class})


def new_picture_class() -> str:
    return f"xw-picture-{uuid4().hex}"


def _publish(formats: dict[str, Any], **options: Any) -> None:
    metadata = {"image/png": {"width": _WIDTH}} if "image/png" in formats else {}
    publish_display_data(formats, metadata, **options)  # type: ignore[no-untyped-call]


def _picture_of(view: Pictured) -> dict[str, str]:
    words = []

    def draw(ax: Axes) -> Titles:
        words.append(view._draw_picture(ax))
        return words[0]

    png = b64encode(as_png(draw)).decode()
    description = f"{words[0].title} ({words[0].caption})"
    attributes = f'class="{view._picture_class}" width="{_WIDTH}" alt="{escape(description)}"'
    return {
        "image/png": png,
        "text/html": f'<img {attributes} src="data:image/png;base64,{png}">',
        "text/plain": description,
    }


@cache
def _make_page_patient() -> None:
    """js/src/served.ts says why."""
    _publish({"text/html": f"<script type=module>{static_file('served.js')}</script>"})


def _follow_views() -> None:
    earlier_states: dict[str, Hashable] = {}
    while True:
        time.sleep(_REST_SECONDS)
        if not is_any_opening():
            earlier_states = _renew_pictures(earlier_states)


def _renew_pictures(earlier_states: dict[str, Hashable]) -> dict[str, Hashable]:
    """Draws the views whose state is new, and has stayed so since the last look."""
    states = {}
    for reference in _drawn_states.keyrefs():
        view = reference()
        if view is None:
            continue
        formats = _NO_PICTURE
        # A view may be closed or changed at any moment. Then no picture is better than an outdated one.
        with suppress(Exception):
            states[view._picture_class] = view._picture_state() if is_shown(view) else None
        state = states.get(view._picture_class)
        if state != _drawn_states[view] and state == earlier_states.get(view._picture_class):
            _drawn_states[view] = state
            with suppress(Exception):
                formats = _NO_PICTURE if state is None else _picture_of(view)
            _publish(formats, transient={"display_id": view._picture_class}, update=True)
    return states
