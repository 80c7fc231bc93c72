"""A view apart from any widget: its settings, its function, and what an exported file computes for it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar, cast

from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import wire_settings
from xai_widgets.widgets.messages.encoding import Encoder, Wire
from xai_widgets.widgets.output.scene import Scene


class _HasStamp(Protocol):
    @property
    def stamp(self) -> int: ...


Source = TypeVar("Source", bound=_HasStamp)
"""What a view computes from: a table's context, or an explainer of texts, pictures or histories."""
Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Reply:
    """A message, with the settings and the state of the model that it was computed for."""

    message: object
    settings: Any
    wire_inputs: Wire
    """Those of the settings that the function computes from, as far as the browser knows them."""
    model: int
    roughness: str = ""
    """What it rests on, if a better one is to follow."""
    focus: int | None = None
    """The focused row's position, if the message depends on it."""

    def encode(self, encoder: Encoder) -> Wire:
        encoded = encoder.encode(self.message)
        if not encoded:
            return {}
        if self.focus is not None:
            encoded["focus"] = self.focus
        return encoded | {"settings": self.wire_inputs, "model": self.model, "rough": self.roughness}


@dataclass(frozen=True)
class FilePlan(Generic[Settings]):
    """What is computed for a file, in which no Python can answer a change of settings."""

    shown: Settings
    """The settings that the view opens with."""
    computed: Settings | None = None
    """The settings to run the function with, if they differ: for more columns, say, and fewer rows."""
    adjustable: str | None = None
    """A setting that recomputes in a notebook, and that still works in the file."""
    alternatives: Sequence[Any] = ()
    """Values of that setting, each of which gets a message of its own."""
    offered: list[int] | None = None
    """The columns that the pickers offer, if not all."""


def _unchanged(source: Any, settings: Settings) -> Settings:
    return settings


def _no_messages(source: Any, settings: Any, progress: Progress) -> Iterator[object]:
    return iter(())


def _as_shown(source: Any, settings: Settings) -> FilePlan[Settings]:
    return FilePlan(settings)


@dataclass(frozen=True, kw_only=True, eq=False)
class ViewSpec(Generic[Source, Settings]):
    module: str | None
    """The name of the script that draws it."""
    settings: type[Settings]
    message: type | None = None
    stages: Callable[[Source, Settings, Progress], Iterator[object]] = _no_messages
    """The view's function. Each message replaces the one before."""
    prepare: Callable[[Source, Settings], Settings] = _unchanged
    """Refuses what the view cannot show, and fills in the defaults that take no time."""
    defaults: Callable[[Source, Settings], Settings] = _unchanged
    """Fills in the defaults that may ask the model, such as the opening column."""
    file_plan: Callable[[Source, Settings], FilePlan[Settings]] = _as_shown
    picture: Callable[[Axes, Scene], Titles] | None = None
    """Draws its main result for readers with no kernel, once the messages that it waits for are there."""
    other_traits: Mapping[str, Any] = field(default_factory=dict)
    """The types of the widget's traits that are no settings, for the browser."""

    # The rest is for views of tables.
    needs_model: bool = True
    previews: bool = False
    """Whether it shows an answer from calls of the model while the tree engine is first compiled."""
    feed: Literal["none", "optional", "required"] = "none"
    """Whether it draws from the shared SHAP values. If they are optional, it never starts them."""
    follows: tuple[Literal["focus", "selection", "visible columns", "cutoff"], ...] = ()
    """What the function reads of `Linked`, so that it is run again when that changes."""
    draws_rows: bool = True
    """If not, a file of this view alone holds no rows but the focused one."""
    drawn_columns: Callable[[Any], list[int]] | None = None
    """For a view that draws no labels and few columns of the shared rows: those that a message names."""

    def replies(self, source: Source, settings: Settings, progress: Progress) -> Iterator[Reply]:
        inputs = wire_settings(settings, source, only_inputs=True)
        focus = cast(Any, settings).linked.focus if "focus" in self.follows else None
        for message in self.stages(source, settings, progress):
            yield Reply(message, settings, inputs, source.stamp, progress.roughness, focus)

    def last_reply(self, source: Source, settings: Settings) -> Reply | None:
        """Runs the function to its end."""
        last = None
        for reply in self.replies(source, settings, Progress()):
            last = reply
        return last
