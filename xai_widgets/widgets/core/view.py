"""The live widget of a view: its settings as traits, and its function on a worker."""

import inspect
import threading
from collections.abc import Generator, Hashable, Iterator
from copy import copy
from functools import partial
from typing import Any, ClassVar, Generic, Self

import traitlets

from xai_widgets.errors import UnknownNameError
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.figures.prose import notice
from xai_widgets.widgets.core.lifetime import count_outputs, let_go
from xai_widgets.widgets.core.page import PageWidget
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import Setting, settings_of
from xai_widgets.widgets.core.spec import Reply, Settings, Source, ViewSpec
from xai_widgets.widgets.core.worker import Update, Worker
from xai_widgets.widgets.messages.encoding import Encoder
from xai_widgets.widgets.output.display import Pictured, new_picture_class
from xai_widgets.widgets.output.scene import Scene

_HELD = ("explainer", "explainers", "selection", "views", "_link", "_feed", "_wanted_feed", "_maps", "_data")
"""The attributes through which a view holds an explainer or its rows."""


class View(Pictured, PageWidget, Generic[Source, Settings]):
    """A subclass that names a ``spec`` gets a trait and an argument for each of its settings."""

    spec: ClassVar[ViewSpec[Any, Any]]
    explainer: Any
    _first_argument: ClassVar[str] = "explainer"

    _data = traitlets.Dict().tag(sync=True)
    """The latest message. In a trait, it survives in a saved notebook."""

    _picture_class = traitlets.Unicode().tag(sync=True)
    _replies_shown = 0

    def __init_subclass__(cls, spec: ViewSpec[Any, Any] | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if spec is None:
            return
        cls.spec = spec
        parameters = [inspect.Parameter(cls._first_argument, inspect.Parameter.POSITIONAL_OR_KEYWORD)]
        for setting in settings_of(spec.settings):
            trait = setting.new_trait()
            setattr(cls, setting.name, trait)
            trait.class_init(cls, setting.name)
            parameters.append(_parameter(setting))
        cls.__signature__ = inspect.Signature(parameters)

    def __init__(self, lock: "threading.RLock", settings: Settings, /, **traits: Any) -> None:
        self._worker = Worker(self._show_status, lock)
        self._reply: Reply | None = None
        self._defaulted: str | None = None
        if self.spec.module is not None:
            self._draw_with(f"{self.spec.module}.js", "style.css")
        for name in self.setting_names():
            traits[name] = getattr(settings, name)
        given = {name: value for name, value in traits.items() if value is not None}
        super().__init__(lock, _view_count=0, _picture_class=new_picture_class(), **given)
        self.observe(count_outputs, "_view_count")

    @classmethod
    def setting_names(cls) -> list[str]:
        """The view's own traits, without those that every widget has."""
        return [setting.name for setting in settings_of(cls.spec.settings)]

    def wait(self) -> Self:
        """Block until the computing is over.

        Returns
        -------
        view
            The view itself.

        Raises
        ------
        RuntimeError
            With the view's error, if it has one. The values of withheld columns are masked only on the page.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"age": [20, 30, 40], "dose": [1, 2, 1]})
        >>> xw.ICEPlot(xw.explain(lambda rows: rows.age + rows.dose, X)).wait().feature
        'age'
        """
        self._worker.join()
        if self._full_status.state == "error":
            raise RuntimeError(self._full_status.message)
        return self

    def close(self) -> None:
        """Stop the view's work, remove it from the page, and let go of its explainer."""
        if hasattr(self, "_worker"):
            self._worker.cancel()
        super().close()
        let_go(self)
        for name in _HELD:
            self.__dict__.pop(name, None)
            self._trait_values.pop(name, None)

    def snapshot(self) -> Settings:
        """The settings as they are now, frozen."""
        values = {name: getattr(self, name) for name in self.setting_names()}
        copies = {name: copy(value) for name, value in values.items() if isinstance(value, list | dict)}
        settings: Settings = self.spec.settings(**values | copies)
        return settings

    @property
    def _source(self) -> Source:
        """What the traits look names up in. It never asks the model."""
        raise NotImplementedError

    def _resolve(self, settings: Settings) -> tuple[Source, Settings]:
        """On the worker: what the function is to be given, for the model as it answers now."""
        raise NotImplementedError

    def _read_arguments(
        self, source: Source, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[Settings, dict[str, Any]]:
        """The settings that the view opens with, and the traits that any widget takes, such as ``layout``."""
        names = self.setting_names()
        widget_traits = {name: value for name, value in keywords.items() if name not in names}
        for name in widget_traits:
            if name.startswith("_") or name not in PageWidget.class_trait_names():
                raise UnknownNameError(f"{type(self).__name__} setting", name, names)
        named = {name: value for name, value in keywords.items() if name in names}
        bound = self.__signature__.bind(None, *arguments, **named).arguments
        given = {name: value for name, value in bound.items() if value is not None}
        return self.spec.prepare(source, self.spec.settings(**given)), widget_traits

    def _start(self) -> None:
        inputs = [setting.name for setting in settings_of(self.spec.settings) if setting.recomputes]
        self.observe(self._on_input, inputs)
        self._refresh()

    def _on_input(self, change: Any) -> None:
        with self.lock:
            if change.name != self._defaulted:
                self._refresh()

    def _refresh(self) -> None:
        self._worker.start(partial(self._job, self.snapshot()))

    def _job(self, requested: Settings, progress: Progress) -> Iterator[Update]:
        source, settings = self._resolve(requested)
        shown = yield from self._preview(source, requested, settings, progress)
        settings = self.spec.defaults(source, settings)
        yield partial(self._show_defaults, requested, shown, settings)
        for reply in self.spec.replies(source, settings, progress):
            yield partial(self._show, reply)

    def _preview(
        self, source: Source, requested: Settings, settings: Settings, progress: Progress
    ) -> Generator[Update, None, Settings]:
        """Shows something ahead of the view's own function, and returns the settings that are then on show."""
        yield from ()
        return requested

    def _show_defaults(self, requested: Settings, shown: Settings, settings: Settings) -> None:
        """Puts the defaults into their traits. The running job has them already, so it is not restarted."""
        for name in self.setting_names():
            if getattr(requested, name) is None and getattr(self, name) in (None, getattr(shown, name)):
                self._defaulted = name
                try:
                    setattr(self, name, getattr(settings, name))
                finally:
                    self._defaulted = None

    def _show(self, reply: Reply | None) -> None:
        self._reply = reply
        self._replies_shown += 1
        self._data = {} if reply is None else reply.encode(Encoder(self._disclosure()))

    def _on_request(self, request: object) -> None:
        if request == "stop":
            self._worker.stop()
        elif request == "resume" and self._full_status.state == "error":
            self._refresh()
        elif request == "resume":
            self._worker.resume()
        else:
            super()._on_request(request)

    def _scene(self) -> Scene:
        return Scene(self._source, self.snapshot(), self._reply and self._reply.message, self._disclosure())

    def _picture_state(self) -> Hashable:
        return self._replies_shown, self._full_status.state, repr(self.snapshot())

    def _draw_picture(self, ax: Axes) -> Titles:
        with self.lock:
            scene = self._scene()
            news = self._status
        has_messages = scene.feed if self.spec.feed == "required" else scene.message or scene.feed
        if news["state"] == "error" or not has_messages or self.spec.picture is None:
            return notice(ax, self._purpose(), news["message"] or "Not computed yet.")
        words = self.spec.picture(ax, scene)
        rough = self._reply and self._reply.roughness and f"Rough, from {self._reply.roughness} · "
        return Titles(scene.settings.title or words.title, (rough or "") + words.caption)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {repr(getattr(self, 'explainer', '')).strip('<>')}>"


def _parameter(setting: Setting) -> inspect.Parameter:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if setting.positional else inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(setting.name, kind, default=setting.default)
