"""The SHAP values of the drawn rows: computed and sent once, for all the views that show them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import anywidget
import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes, Titles, level
from xai_widgets.figures.shap import ShapTable
from xai_widgets.methods.result import counted
from xai_widgets.methods.shap.ordering import by_similarity
from xai_widgets.methods.shap.routes import least_budget
from xai_widgets.methods.shap.summaries import calls_per_row
from xai_widgets.methods.shap.values import ShapValues, shap_values
from xai_widgets.models.outputs import Link
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import checkpoint
from xai_widgets.widgets.core.linked import TableSettings, drawn_rows
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.core.table_view import Settings, TableView
from xai_widgets.widgets.messages.codec import Packed, pack, unpack
from xai_widgets.widgets.messages.decision import Decision, decision
from xai_widgets.widgets.messages.fields import Inline, PerRow
from xai_widgets.widgets.messages.quantity import Quantity, quantity
from xai_widgets.widgets.output.scene import Scene

_ROUGH_ROWS = 200
_FEWEST_ROWS = 5
_NOISE = 1e-9


@dataclass(frozen=True, kw_only=True, eq=False)
class FeedSettings(TableSettings):
    pass


@dataclass(frozen=True, kw_only=True, eq=False)
class Shap:
    """SHAP values, as rows × columns, with each row's prediction."""

    values: PerRow[Packed]
    errors: PerRow[Packed | None]
    predictions: PerRow[Packed]
    responses: PerRow[Packed | None]
    """Given where the browser cannot work it out: the link has no formula, or takes other outputs too."""
    base: float
    decision: Decision | None
    quantity: Quantity
    method: str
    note: str


@dataclass(frozen=True, kw_only=True, eq=False)
class FeedMessage:
    """The SHAP values of a start of the drawn rows. `similar` has those rows with like ones side by side."""

    shap: Inline[Shap]
    similar: PerRow[Packed]
    is_final: bool
    """Whether a force plot can do no better: these are neither rough, nor a sparse matrix's leading columns alone."""


def first_rows(context: Context) -> int:
    """How many rows' SHAP values make a quick first look."""
    return 256 if context.structure.has_quick_shap else 8


def rough_samples(context: Context, progress: Progress, outputs: int = 1) -> Iterator[tuple[int, int]]:
    """For a model that must be called: a number of rows and a budget for each round. The rows grow first."""
    most_rows = min(_ROUGH_ROWS, len(context.table))
    cost = most_rows * calls_per_row(context)
    for share in progress.in_rounds(context, outputs * cost):
        if share < 1:
            least = least_budget(context)
            count = min(most_rows, max(_FEWEST_ROWS, int(share * cost) // least))
            budget = max(least, int(share * cost) // count)
            progress.roughness = f"{counted(count, 'row')}, at {budget:,} calls each"
            yield count, budget


def without_noise(values: Floats) -> Floats:
    """What rounding leaves beside a row's real values becomes 0."""
    sizes = np.abs(values)
    return np.where(sizes > _NOISE * sizes.max(axis=1, keepdims=True), values, 0)


def pack_shap(context: Context, output: int, rows: Ints, parts: Sequence[ShapValues]) -> Shap:
    first = parts[0]
    errors = None
    if not all(part.exact for part in parts):
        by_part = [np.zeros(part.values.shape) if part.stderr is None else part.stderr for part in parts]
        errors = pack(np.concatenate(by_part), "float32")
    responses = None
    measured = quantity(context, output, first.scale, with_curve=first.scale == "raw")
    if first.scale == "raw" and (not context.outputs.link.elementwise or measured.curve is not None):
        responses = pack(context.model.predict(context.table.take(rows), "response")[:, output])
    return Shap(
        values=pack(without_noise(np.concatenate([part.values for part in parts])), "float32"),
        errors=errors,
        predictions=pack(np.concatenate([part.prediction for part in parts])),
        responses=responses,
        base=first.base_value,
        decision=decision(context, output),
        quantity=measured,
        method=first.method_in_words,
        note=first.note,
    )


def feed_stages(context: Context, settings: FeedSettings, progress: Progress) -> Iterator[FeedMessage]:
    output = context.output_position(settings.output)
    rows = drawn_rows(context)

    def explain(stage: slice, earlier: list[ShapValues]) -> ShapValues:
        if earlier and earlier[0].method in ("exact", "sampling") and context.structure.is_read:
            return shap_values(context, rows[stage], output, earlier[0].method)
        result = shap_values(context, rows[stage], output)
        if earlier and result.method != earlier[0].method:
            # A check failed on these rows, and values of two definitions must not share a chart.
            redone = shap_values(context, rows[: stage.start], output, result.method)
            earlier[:] = [replace(redone, note=result.note)]
        return result

    def message(parts: list[ShapValues], is_final: bool) -> FeedMessage:
        values = np.concatenate([part.values for part in parts])
        return FeedMessage(
            shap=pack_shap(context, output, rows[: len(values)], parts),
            similar=pack(by_similarity(values), "int32"),
            is_final=is_final,
        )

    first = first_rows(context)
    for count, budget in rough_samples(context, progress):
        yield message([shap_values(context, rows[:count], output, budget=budget)], is_final=False)
        first = count
    for parts in progress.in_stages(context, explain, total=len(rows), first=first):
        yield message(parts, is_final=not context.structure.is_unread and context.table.other_columns is None)


def fed_table(scene: Scene) -> ShapTable:
    """For a view's picture. A column that is withheld pushes nothing, and so is not drawn."""
    context = scene.source
    shap = scene.feed.shap
    values = unpack(shap.values).astype(float)
    rows = drawn_rows(context)[: len(values)]
    shown = np.isin(np.arange(values.shape[1]), [*scene.disclosure.columns, context.table.other_columns])
    return ShapTable(
        values=values * shown,
        base=shap.base,
        features=context.table.features,
        rows=rows,
        weights=context.rows.weights_of(rows),
        quantity=shap.quantity.name,
        units=shap.quantity.units,
    )


def fed_caption(scene: Scene) -> str:
    shap = scene.feed.shap
    rows = f"{shap.values.shape[0]:,} of {counted(len(scene.source.table), 'row')}"
    return " · ".join(filter(None, [shap.quantity.name, shap.method, rows, shap.note]))


def draw_row(
    ax: Axes, shap: Shap, labels: list[str], name: str, kind: str = "waterfall", row: int = 0
) -> Titles:
    """One row's pushes, for a view's picture."""
    values = unpack(shap.values)[row].astype(float)
    measured = shap.quantity
    draw = bars.force if kind == "force" else bars.waterfall
    draw(ax, labels, values, shap.base, quantity=measured.name, units=measured.units, most=bars.MOST_LINES)
    prediction = unpack(shap.predictions)[[row]]
    if shap.responses is not None:
        prediction = unpack(shap.responses)[[row]]
    elif measured.scale == "raw" and measured.link != "unknown":
        prediction = Link(measured.link, measured.gain)(prediction)
    said = measured if measured.link == "unknown" and shap.responses is None else measured.response
    title = f"{name}: {said.name} is {level(prediction[0], said.units)}"
    return Titles(title, " · ".join(filter(None, [measured.name, shap.method, shap.note])))


FEED = ViewSpec(
    module=None,
    settings=FeedSettings,
    message=FeedMessage,
    stages=feed_stages,
    needs_model=False,
    previews=True,
)


class ShapFeed(TableView[FeedSettings], spec=FEED):
    """The hidden widget that holds one output's SHAP values. It waits until a view needs them."""

    _is_needed = False

    @property
    def sent(self) -> int:
        """For how many of the drawn rows the browser has the final values."""
        return int(self._data["values"]["shape"][0]) if self._data.get("isFinal") else 0

    def start(self) -> None:
        """For a view that has just found the model unchanged, so that the feed need not ask it again."""
        if not self._is_needed or self._status["state"] == "error":
            self._is_needed = True
            self._is_model_checked = True
            self._refresh()

    def _refresh(self) -> None:
        if self._is_needed:
            super()._refresh()

    def _page_may_set(self, name: str, value: Any) -> bool:
        return False


class ShapView(TableView[Settings]):
    """A view that draws from the feed for its output."""

    _feed = anywidget.WidgetTrait().tag(sync=True)

    def wait(self) -> Self:
        super().wait()
        if self._feed is not None:
            self._feed.wait()
        return self

    def _scene(self) -> Scene:
        reply = None if self._feed is None else self._feed._reply
        return replace(super()._scene(), feed=reply and reply.message)

    def _picture_state(self) -> Hashable:
        return super()._picture_state(), self._feed and self._feed._replies_shown

    def _refresh(self) -> None:
        # Made here and not on the worker, since a page that is still loading would miss a new widget.
        key = ("feed", self.context.output_position(self.output))
        with self.lock:
            feed = self.explainer.shared.get(key)
            if feed is None or feed.comm is None:
                feed = self._make_widget(lambda: ShapFeed(self.explainer, output=self.output))
                feed._outlive_cell()
                self.explainer.shared[key] = feed
            self._wanted_feed: ShapFeed = feed
            super()._refresh()

    def _resolve(self, settings: Settings) -> tuple[Context, Settings]:
        """The feed is shown only now that its values are known to be those of the model as it is."""
        context, settings = super()._resolve(settings)
        with self.lock:
            checkpoint()
            if self.spec.feed == "required":
                self._wanted_feed.start()
            self._feed = self._wanted_feed
        return context, settings
