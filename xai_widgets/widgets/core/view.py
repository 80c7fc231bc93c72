"""What all views share: a worker, the link, and traits that hold the user's own names."""

import inspect
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import anywidget
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.errors import UnknownNameError
from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.importance.screening import ranked_features
from xai_widgets.models.outputs import Scale
from xai_widgets.widgets.core.shared_rows import Link, Synced
from xai_widgets.widgets.core.worker import Job, Worker
from xai_widgets.widgets.messages.codec import Payload, text

_STATIC = Path(__file__).parents[2] / "static"


@cache
def static_file(name: str) -> str:
    """The built script or style sheet of that name, whichever family's folder it lies in."""
    return next(_STATIC.rglob(name)).read_text(encoding="utf-8")


def with_summary(bundle: Any, view: Any) -> Any:
    """The text is what shows where widgets cannot, as on GitHub."""
    purpose = (
        " ".join(str(inspect.getdoc(type(view))).split("\n\n")[0].split()).partition(". ")[0].rstrip(".")
    )
    about = getattr(getattr(view, "explainer", None), "summary", "")
    lines = [
        f"{type(view).__name__}: {purpose}.".replace("?.", "?"),
        about,
        "Run the notebook to see this view.",
    ]
    (bundle[0] if isinstance(bundle, tuple) else bundle)["text/plain"] = "\n".join(filter(None, lines))
    return bundle


class Computed(Synced):
    """A widget whose `_data` is computed in the background. Kept in a trait, it survives a saved notebook."""

    _data = traitlets.Dict().tag(sync=True)
    _status = traitlets.Dict({"state": "ready", "message": "", "fraction": None}).tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        self._worker = Worker(self._deliver)
        super().__init__(**traits)
        self.on_msg(self._on_request)

    def wait(self) -> Self:
        """Blocks until the computing is over. Raises the error that the view shows, if there is one."""
        self._worker.join()
        if self._status["state"] == "error":
            raise RuntimeError(self._status["message"])
        return self

    def _finish(self, is_enough: Callable[[], bool] = lambda: False) -> None:
        """Does the work of a widget that is `unattended`."""
        self._worker.finish(is_enough)
        if self._status["state"] == "error":
            raise ValueError(self._status["message"])

    def close(self) -> None:
        if hasattr(self, "_worker"):
            self._worker.cancel()
        super().close()

    def _deliver(self, traits: dict[str, Any]) -> None:
        for name, value in traits.items():
            setattr(self, name, value)

    def _on_request(self, _widget: Any, content: Any, _buffers: Any) -> None:
        if content == "stop":
            self._worker.stop()
        elif content == "resume":
            self._worker.resume()
        elif content == "resend":  # a page misses what is sent while it loads
            with self._worker.lock:
                self.send_state([name for name in self.keys if name not in ("_esm", "_css")])


class Named(traitlets.TraitType):  # type: ignore[type-arg]
    """Holds one of the user's names, which may be any hashable. The browser sees its position."""

    default_value = None
    allow_none = True

    def __init__(self, help: str) -> None:
        super().__init__(help=help)
        self.tag(sync=True, to_json=self._to_json, from_json=self._from_json)

    def names(self, view: "View") -> list[Hashable]:
        raise NotImplementedError

    def position(self, view: "View", name: Any) -> int:
        raise NotImplementedError

    def validate(self, view: "View", name: Any) -> Any:
        return self.names(view)[self.position(view, name)]

    def _to_json(self, name: Any, view: "View") -> Any:
        return None if name is None else self.position(view, name)

    def _from_json(self, position: Any, view: "View") -> Any:
        return None if position is None else self.names(view)[position]


class Output(Named):
    allow_none = False

    def names(self, view: "View") -> list[Hashable]:
        return list(view.context.outputs.labels)

    def position(self, view: "View", name: Any) -> int:
        return view.context.output_position(name)

    def default(self, view: Any = None) -> Any:
        return view.explainer.output


class Column(Named):
    def names(self, view: "View") -> list[Hashable]:
        return list(view.context.table.names)

    def position(self, view: "View", name: Any) -> int:
        return view.context.table.feature_position(name)


class Columns(Column):
    """A list of columns or, where `least` is 1, a single one. The browser always sees a list."""

    def __init__(self, help: str, least: int, most: int) -> None:
        super().__init__(help)
        self._least = least
        self._most = most

    def positions(self, view: "View", names: Any) -> list[int]:
        return [self.position(view, name) for name in (names if self._is_many(view, names) else [names])]

    def validate(self, view: "View", names: Any) -> Any:
        positions = self.positions(view, names)
        if not self._least <= len(set(positions)) == len(positions) <= self._most:
            count = self._most if self._least == self._most else f"{self._least} to {self._most}"
            raise ValueError(f"{self.name} takes {count} different columns, not {names!r}.")
        return self._from_json(positions, view)

    def _is_many(self, view: "View", names: Any) -> bool:
        return (
            hasattr(names, "__iter__")
            and not isinstance(names, str)
            and not (isinstance(names, tuple) and names in self.names(view))
        )

    def _to_json(self, names: Any, view: "View") -> Any:
        return None if names is None else self.positions(view, names)

    def _from_json(self, positions: Any, view: "View") -> Any:
        names = [self.names(view)[position] for position in positions or ()]
        return names if len(names) > 1 else next(iter(names), None)


def choice(*options: str, help: str) -> Any:
    return traitlets.Enum(options, options[0], help=help).tag(sync=True)


def switch(default: bool, help: str) -> Any:
    return traitlets.Bool(default, help=help).tag(sync=True)


class Drawn(Computed):
    """A widget with a module of its own in the browser, and settings that it computes from."""

    _module: ClassVar[str]
    _inputs: ClassVar[tuple[str, ...]] = ()
    """The traits that the computing depends on, besides `output`. All others only change the drawing."""
    _computed_ahead: ClassVar[tuple[str, ...]] = ()
    """Those among them that still work in an exported file."""

    def __init__(self, hidden: dict[str, Any], /, **settings: Any) -> None:
        known = [name for name in self.class_traits() if name[0] != "_"]
        for name in settings:
            if name not in known:
                raise UnknownNameError(f"{type(self).__name__} setting", name, self.setting_names())
        self._esm = static_file(f"{self._module}.js")
        self._css = static_file("style.css")
        super().__init__(**hidden, **{name: value for name, value in settings.items() if value is not None})

    @classmethod
    def setting_names(cls) -> list[str]:
        """The view's own traits, without those that every widget has."""
        return [name for name in cls.class_traits() if name[0] != "_" and name not in Synced.class_traits()]

    def _start(self, inputs: tuple[str, ...]) -> None:
        self.observe(self._refresh, inputs)
        self._refresh()

    def _work(self) -> Job | None:
        """Reads the traits now, and returns the work to do for them."""
        raise NotImplementedError

    def _refresh(self, _: Any = None) -> None:
        try:
            job = self._work()
        except Exception as error:
            self._worker.cancel()
            self._status = {"state": "error", "message": str(error), "fraction": None}
            return
        if job is not None:
            self._worker.start(job)

    def _ahead(self, alone: bool) -> Payload:
        """Computes all that an exported file needs, and returns the state that is to differ from the widget's."""
        self._finish()
        return {}

    def _fixed(self) -> list[str]:
        """The settings that an exported file cannot change."""
        return [name for name in ("output", *self._inputs) if name not in self._computed_ahead]

    def _variants(self, name: str, values: Iterable[Any]) -> Payload:
        """The data for each value of one setting, between which an exported file switches."""
        self._finish()
        own = getattr(self, name)
        variants = {}
        for value in (*values, own):
            setattr(self, name, value)
            self._finish()
            variants[str(self.get_state(name)[name])] = self._data
        return {"_variants": {name: variants}}

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return with_summary(super()._repr_mimebundle_(**options), self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {repr(getattr(self, 'explainer', '')).strip('<>')}>"


class View(Drawn):
    """A view of a table's explainer, linked to its other views."""

    _follows: ClassVar[tuple[str, ...]] = ()
    """The selection's traits that `_job` depends on."""
    _needs_model: ClassVar[bool] = True
    _shows_rows: ClassVar[bool] = True
    """If not, a file of this view alone holds no rows."""

    _link = anywidget.WidgetTrait().tag(sync=True)
    output = Output("The class or output that is explained.")

    def __init__(self, explainer: Explainer, **traits: Any) -> None:
        if not isinstance(explainer, Explainer):
            raise TypeError(
                f"{type(self).__name__} takes an explainer of a table first: ex = xw.explain(model, X). "
                "Texts, pictures and histories have TextPlot, ImagePlot and RetainPlot."
            )
        self.explainer = explainer
        self.context = explainer.context
        if self._needs_model:
            _ = self.context.model
        super().__init__({"_link": Link.of(explainer)}, **traits)
        self._link.observe(self._on_opened, "opened")
        for name in self._follows:  # to traitlets, an empty list of names would mean all of them
            explainer.selection.observe(self._follow, name)
        self._start(("output", *self._inputs))

    def close(self) -> None:
        if self.comm is not None and self._link is not None:
            self._link.unobserve(self._on_opened, "opened")
            for name in self._follows:
                self.explainer.selection.unobserve(self._follow, name)
        super().close()

    def _job(self, output: int) -> Job | None:
        return None

    def _work(self) -> Job | None:
        self.context = self.explainer.context
        return self._job(self.context.output_position(self.output))

    def _left_out(self) -> str:
        return "Settings that would ask the model again need Python, and are left out."

    def _offered(self, output: int, count: int, shown: list[int]) -> list[int]:
        """The columns that are computed ahead for a file: those on show, and the most influential."""
        return list(dict.fromkeys([*shown, *ranked_features(self.context, output)[:count].tolist()]))

    def _follow(self, _: Any) -> None:
        self._refresh()

    def _open(self, names: list[Hashable]) -> None:
        """Shows the column, or the pair, that was clicked in another view."""

    def _on_opened(self, _: Any = None) -> None:
        if columns := self._link.opened["columns"]:
            self._open([self.context.table.features[column].name for column in columns])


def quantity(context: Context, output: int, scale: Scale) -> Payload:
    """What the numbers are, and what the other scale is called and how to get there."""
    outputs = context.outputs
    return {
        "name": text(outputs.describe(output, scale)),
        "units": outputs.units(scale),
        "raw": {"name": text(outputs.describe(output, "raw")), "units": outputs.units("raw")},
        "response": {"name": text(outputs.describe(output, "response")), "units": outputs.units("response")},
        "link": outputs.link.name,
        "gain": outputs.link.gain,
        "scale": scale,
    }
