"""The base of the widgets that a page talks to, and the built files that they send it."""

import os
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

import anywidget
import traitlets

from xai_widgets.widgets.core.lifetime import hold_weakly
from xai_widgets.widgets.core.worker import Status, failure, status
from xai_widgets.widgets.messages.encoding import Disclosure, Encoder, Wire, encode_summary

Made = TypeVar("Made")

_STATIC = Path(__file__).parents[2] / "static"


@cache
def static_file(name: str) -> str:
    """The built script or style sheet of that name, whichever family's folder it lies in."""
    return next(_STATIC.rglob(name)).read_text(encoding="utf-8")


@cache
def _watched_widgets() -> WeakSet["PageWidget"]:
    """The widgets that are sent their files again after each build. `make watch` asks for this."""
    # Only developers have this package.
    import watchfiles

    widgets = WeakSet[PageWidget]()

    def follow_builds() -> None:
        for _ in watchfiles.watch(_STATIC):
            static_file.cache_clear()
            for widget in list(widgets):
                widget._read_static_files()

    threading.Thread(target=follow_builds, daemon=True).start()
    return widgets


class PageWidget(anywidget.AnyWidget):
    """Decides what a page may change, and sends its state again to a page that missed it."""

    _esm = "export default {}"
    _status = traitlets.Dict(encode_summary(status("ready"))).tag(sync=True)

    def __init__(self, lock: "threading.RLock", /, **traits: Any) -> None:
        self.lock = lock
        """Held while a worker changes this widget, or any that is linked to it."""
        self._full_status = status("ready")
        """With nothing masked."""
        self._cell = copy_context()
        super().__init__(**traits)
        hold_weakly(self)
        self.on_msg(lambda _widget, request, _buffers: self._on_request(request))

    def _make_widget(self, make: Callable[[], Made]) -> Made:
        """Makes another widget on behalf of the cell that made this one. marimo refuses one that has no cell."""
        return self._cell.copy().run(make)

    def _outlive_cell(self) -> None:
        """For a widget that views share. marimo would close its comm when the cell that made it is run again."""
        self.comm.close = lambda **_: None

    def close(self) -> None:
        if self.comm is not None:
            self.comm.__dict__.pop("close", None)
        super().close()

    def _draw_with(self, script: str, style: str) -> None:
        """Names the built files that draw this widget. Call it before `__init__`."""
        self._script_name = script
        self._style_name = style
        self._read_static_files()
        if os.environ.get("XAI_WIDGETS_WATCH"):
            _watched_widgets().add(self)

    def _read_static_files(self) -> None:
        self._esm = static_file(self._script_name)
        self._css = static_file(self._style_name)

    def set_state(self, sync_data: Wire) -> None:
        """Takes the changes that a page sends, and puts back on the page those that it may not make.

        :meta private:
        """
        known = {name: value for name, value in sync_data.items() if name in self.keys}
        accepted = {name: value for name, value in known.items() if self._page_may_set(name, value)}
        try:
            super().set_state(accepted)
        except Exception as error:  # under Voila it would leave no trace, and the page would keep the value
            accepted = {}
            self._show_status(failure(error))
        self.send_state([name for name in known if name not in accepted])

    def _page_may_set(self, name: str, value: Any) -> bool:
        return name == "_view_count" or not name.startswith("_")

    def _on_request(self, request: object) -> None:
        if request == "ping":
            self.send("here")
        elif request == "resend":  # a page misses what is sent while it loads
            with self.lock:
                self.send_state([name for name in self.keys if name not in ("_esm", "_css")])

    def _disclosure(self) -> Disclosure:
        return Disclosure()

    def _show_status(self, news: Status) -> None:
        self._full_status = news
        self._status = Encoder(self._disclosure()).encode(news)
