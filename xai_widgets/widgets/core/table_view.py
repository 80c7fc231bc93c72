"""The widgets of a table's explainer, which are linked through the shared rows."""

from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import anywidget
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.explainers.table import Explainer
from xai_widgets.widgets.core.lifetime import observe_weakly
from xai_widgets.widgets.core.linked import TableSettings
from xai_widgets.widgets.core.names import column_names
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import chosen_columns, setting, settings_of
from xai_widgets.widgets.core.shared_rows import SharedRows
from xai_widgets.widgets.core.view import View
from xai_widgets.widgets.core.worker import Update
from xai_widgets.widgets.messages.encoding import Disclosure
from xai_widgets.widgets.output.scene import Scene

Settings = TypeVar("Settings", bound=TableSettings)


class TableView(View[Context, Settings]):
    """A view of a table's explainer, linked to its other views."""

    explainer: Explainer
    _link = anywidget.WidgetTrait().tag(sync=True)
    _is_model_checked = False
    _observed: tuple[Callable[[], None], ...] = ()

    def __init__(self, explainer: Explainer, *arguments: Any, **keywords: Any) -> None:
        if not isinstance(explainer, Explainer):
            raise TypeError(
                f"{type(self).__name__} takes an explainer of a table first: ex = xw.explain(model, X). "
                "Texts, pictures and histories have TextPlot, ImagePlot and RetainPlot."
            )
        self.explainer = explainer
        if self.spec.needs_model:
            _ = self.context.model  # refuses an explainer that has none
        settings, traits = self._read_arguments(self.context, arguments, keywords)
        if settings.output is None:
            settings = replace(settings, output=explainer.output)
        shared = SharedRows.of(explainer)
        super().__init__(shared.lock, settings, _link=shared, **traits)
        self._start()

    @property
    def context(self) -> Context:
        """What the view computes from.

        :meta private:
        """
        return self.explainer.context

    def wait(self) -> Self:
        super().wait()
        if self._link is not None:
            self._link.usage_worker.join()
        return super().wait()

    def close(self) -> None:
        """Stop the view's work, remove it from the page, and let go of its explainer."""
        observed = self._observed
        self._observed = ()
        for end in observed:
            end()
        if observed:
            self._link.choose(id(self), ())
        super().close()

    @property
    def _source(self) -> Context:
        return self.context

    def _start(self) -> None:
        self._listen(self._link, self._on_opened, "opened")
        self._listen(self._link, self._on_visible_columns, "visible")
        self._listen(self._link, self._on_other_model, "stamp")
        if "focus" in self.spec.follows:
            self._listen(self.explainer.selection, self._on_selection, "focus_position")
        if "selection" in self.spec.follows:
            self._listen(self.explainer.selection, self._on_selection, "index")
        if "cutoff" in self.spec.follows:
            self._listen(self._link, self._on_cutoff, "cutoff")
        self.observe(self._choose_columns, self.setting_names())
        self._choose_columns()
        super()._start()

    def _listen(self, subject: traitlets.HasTraits, handler: Callable[[Any], None], name: str) -> None:
        """Observes another object's trait until this view is closed."""
        self._observed = (*self._observed, observe_weakly(subject, handler, name))

    def _resolve(self, settings: Settings) -> tuple[Context, Settings]:
        with self.lock:
            is_checked = self._is_model_checked
            self._is_model_checked = False
        context = self._link.context if is_checked else self._link.current()
        return context, replace(settings, linked=self._link.linked())

    def _preview(
        self, source: Context, requested: Settings, settings: Settings, progress: Progress
    ) -> Generator[Update, None, Settings]:
        if not (self.spec.previews and source.structure.needs_compiling):
            return requested
        unread = source.unread()
        settings = self.spec.defaults(unread, settings)
        yield partial(self._show_defaults, requested, requested, settings)
        reply = next(self.spec.replies(unread, settings, Progress(staged=True)), None)
        progress.has_more = progress.is_preview = True
        yield partial(self._show, reply and replace(reply, roughness="calls of the model, for now"))
        progress.has_more = progress.is_preview = False
        return settings

    def _scene(self) -> Scene:
        scene = super()._scene()
        return replace(scene, settings=replace(scene.settings, linked=self._link.linked()))

    def _picture_state(self) -> Hashable:
        selection = self.explainer.selection
        return (
            super()._picture_state(),
            selection.focus_position,
            selection.mask.tobytes(),
            self._link.visible,
        )

    def _disclosure(self) -> Disclosure:
        return Disclosure(self._link.visible, features=self._link.features)

    def _page_may_set(self, name: str, value: Any) -> bool:
        for each in settings_of(self.spec.settings):
            if each.name == name:
                columns = each.columns(each.from_wire(value, self.context, self), self.context)
                return bool(self._link.page_may_choose(columns))
        return super()._page_may_set(name, value)

    def _choose_columns(self, _: Any = None) -> None:
        with self.lock:
            if self._observed:  # a view that is closed shows nothing
                self._link.choose(id(self), self._chosen_columns())

    def _chosen_columns(self) -> frozenset[int]:
        return chosen_columns(self.snapshot(), self.context)

    def _follow_renamed_classes(self) -> None:
        """A refit may have given the classes other names."""
        if self.output not in self.context.outputs.labels:
            self.output: Hashable = self.explainer.output

    def _on_input(self, change: Any) -> None:
        self._follow_renamed_classes()
        super()._on_input(change)

    def _on_selection(self, _: Any) -> None:
        self._follow_renamed_classes()
        self._refresh()

    def _on_cutoff(self, _: Any) -> None:
        self._refresh()

    def _on_visible_columns(self, _: Any) -> None:
        self._show(self._reply)
        if "visible columns" in self.spec.follows and self._link.context is not None:
            self._refresh()

    def _on_other_model(self, change: Any) -> None:
        """Once one view finds that the model has changed, none goes on showing the earlier one."""
        if change.old is not None:
            self._show(None)
            self._follow_renamed_classes()
            self._is_model_checked = True  # or a model whose answers never settle would be asked for ever
            self._refresh()

    def _on_opened(self, _: Any = None) -> None:
        if columns := self._link.opened["columns"]:
            self._open(column_names(self.context, columns))

    def _open(self, names: list[Hashable]) -> None:
        """Shows the column, or the pair, that was clicked in another view."""


@dataclass(frozen=True, kw_only=True, eq=False)
class FocusedSettings(TableSettings):
    row: Hashable = setting(None, traitlets.Any(), positional=True, synced=False)
    """Mirrors the focus for the user. Functions read `linked.focus`, which holds where labels repeat."""


class FocusedView(TableView[Settings]):
    """A view of the focused row. Its ``row`` is the selection's focus, in both directions."""

    _is_mirroring = True

    def _start(self) -> None:
        if self.row is not None:
            self.explainer.selection.focus = self.row
        self._mirror_focus()
        super()._start()

    @traitlets.validate("row")
    def _move_focus(self, proposal: Any) -> Any:
        if self._is_mirroring:
            return proposal.value
        self.explainer.selection.focus = proposal.value
        return self.explainer.selection.focus

    def _on_selection(self, change: Any) -> None:
        super()._on_selection(change)
        self._mirror_focus()

    def _mirror_focus(self) -> None:
        self._is_mirroring = True
        try:
            self.row: Hashable = self.explainer.selection.focus
        finally:
            self._is_mirroring = False
