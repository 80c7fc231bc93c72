"""Shows a view in a cell, with a second output that holds its picture.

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
from xai_widgets.widgets.core.lifetime import keep_while_shown
from xai_widgets.widgets.core.page import static_file
from xai_widgets.widgets.core.worker import is_any_opening

_REST_SECONDS = 1.0
_WIDTH = 720
_NO_PICTURE = {"text/plain": ""}
_drawn_states: "WeakKeyDictionary[Pictured, Hashable]" = WeakKeyDictionary()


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
        return bundle

    def _ipython_display_(self) -> None:
        if is_served():
            _make_page_patient()
        bundle = self._repr_mimebundle_()
        _publish(*(bundle if isinstance(bundle, tuple) else [bundle]))
        kernel = getattr(get_ipython(), "kernel", None)
        if kernel is None or is_served():
            return
        # No one can answer input() in a batch run, and the kernel may end with the cell.
        is_batch = not kernel.get_parent()["content"].get("allow_stdin", True)
        if is_batch:
            with suppress(RuntimeError):  # the picture has the error
                self.wait()
        _drawn_states[self] = self._picture_state() if is_batch else None
        _publish(
            _picture_of(self) if is_batch else _NO_PICTURE, transient={"display_id": self._picture_class}
        )
        _start_following()


def new_picture_class() -> str:
    return f"xw-picture-{uuid4().hex}"


def _publish(formats: dict[str, Any], metadata: Any = None, **options: Any) -> None:
    if "image/png" in formats:
        metadata = {"image/png": {"width": _WIDTH}}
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


@cache
def _start_following() -> None:
    threading.Thread(target=_follow_views, name="xai-widgets pictures", daemon=True).start()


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
            states[view._picture_class] = None if view.comm is None else view._picture_state()
        state = states.get(view._picture_class)
        if state != _drawn_states[view] and state == earlier_states.get(view._picture_class):
            _drawn_states[view] = state
            with suppress(Exception):
                formats = _NO_PICTURE if state is None else _picture_of(view)
            _publish(formats, transient={"display_id": view._picture_class}, update=True)
    return states
