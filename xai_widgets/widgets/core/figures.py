"""The frame of the views that refit on every touch: a bqplot figure among ordinary widgets."""

from collections.abc import Callable, Hashable, Sequence
from html import escape
from typing import Any, Self

import ipywidgets
import numpy as np
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.figures.bqplot import copy_figure
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.figures.prose import notice
from xai_widgets.runtime.arrays import Floats
from xai_widgets.widgets.core.lifetime import count_outputs, hold_weakly, let_go
from xai_widgets.widgets.core.page import static_file
from xai_widgets.widgets.core.worker import Status, Worker, failure
from xai_widgets.widgets.messages.encoding import Disclosure, Encoder, visible_columns
from xai_widgets.widgets.output.display import Pictured, new_picture_class

# A figure cannot ask the page for its theme, so these hold up on white and on black.
TEAL = "#1a93a1"
AMBER = "#d98218"
GREY = "#8a919c"
CATEGORIES = ("#1f9fa1", "#e08a1e", "#8f6bd9", "#72b23f", "#d96bb0", "#a67c52", "#5a9fe3")


class FigureView(Pictured, ipywidgets.VBox):
    """bqplot is imported by subclasses when they are first made, since it is slow to import."""

    title = traitlets.Unicode(help="A heading in place of the view's own.")
    _ends: Sequence[Callable[[], None]] = ()
    """What ends its observing of other objects."""

    def __init__(
        self, name: str, figure: Any, controls: Sequence[Any], features: Sequence[Feature] = (), **traits: Any
    ) -> None:
        """`features` are the table's columns, which an error may not quote until they are known to be used."""
        self._worker = Worker(self._show_status)
        self.figure = figure
        self.error = ""
        self._disclosure = Disclosure(features=features)
        self._latest: Any = None
        self._head = ipywidgets.HTML()
        self._foot = ipywidgets.HTML()
        self._notice = ipywidgets.HTML()
        self._action = ipywidgets.Button(description="Stop", layout={"width": "auto", "display": "none"})
        self._action.on_click(self._stop_or_resume)
        save = ipywidgets.Button(description="Save image", layout={"width": "auto"})
        save.on_click(lambda _: figure.save_png(f"{name}.png", scale=2))
        bar = ipywidgets.HBox([*controls, save, self._action, self._notice], layout={"flex_flow": "row wrap"})
        self._picture_class = new_picture_class()
        self._words = Titles("", "")
        self._times_shown = 0
        hiding = (
            f".{self._picture_class}, .jp-OutputArea-child:has(.{self._picture_class}) {{ display: none }}"
        )
        style = ipywidgets.HTML(
            f"<style>{static_file('figure.css')}{hiding}</style>", layout={"display": "none"}
        )
        super().__init__([style, self._head, bar, figure, self._foot], _view_count=0, **traits)
        self.observe(self._resend, "_view_count")
        self.add_class("xw-figure")
        self.add_class(f"xw-{name}")
        self.observe(count_outputs, "_view_count")
        self.observe(self._resend, "title")
        hold_weakly(self)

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
        >>> import xai_widgets as xw
        >>> xw.SilhouettePlot([[0], [1], [8], [9]], k=2).wait().error
        ''
        """
        self._worker.join()
        if self.error:
            raise RuntimeError(self.error)
        return self

    def close(self) -> None:
        """Stop the view's work, remove it from the page, and let go of its explainer."""
        if hasattr(self, "_worker"):
            self._worker.cancel()
        super().close()
        let_go(self)
        for end in self._ends:
            end()
        for name in ("explainer", "selection", "_context", "_ends"):
            self.__dict__.pop(name, None)

    def _picture_state(self) -> Hashable:
        return self._times_shown, self._notice.value

    def _draw_picture(self, ax: Axes) -> Titles:
        with self._worker.lock:
            if self.error or self._latest is None:
                message = Encoder(self._disclosure).encode(failure(RuntimeError(self.error)))["message"]
                return notice(ax, self._purpose(), message if self.error else "Not computed yet.")
            copy_figure(ax, self.figure)
            return self._words

    def _draw(self, data: Any) -> None:
        raise NotImplementedError

    def _withhold_unused(self, context: Context) -> None:
        """On the worker: finds the columns that an error may quote."""
        used = context.table.feature_positions(context.used_names())
        visible = visible_columns(context, used, chosen=())
        self._disclosure = Disclosure(visible, features=context.table.features)

    def _write(self, *, title: str, sentence: str, caption: str, help: str) -> None:
        self._words = Titles(self.title or title, f"{sentence} {caption}")
        self._head.value = (
            f'<div class="xw-title">{escape(self.title or title)}</div><p>{escape(sentence)}</p>'
        )
        folded = f"<details><summary>How to read this</summary>{escape(help)}</details>"
        self._foot.value = f"<small>{escape(caption)}</small>{folded}"

    def _resend(self, _: Any) -> None:
        """A page misses what is sent while it loads, so each new view of the figure gets it all again."""
        with self._worker.lock:
            if self._latest is not None:
                self._show(self._latest)
            figure = self.figure
            for widget in (
                *figure.marks,
                *figure.axes,
                figure,
                self._head,
                self._foot,
                self._notice,
                self._action,
                self._action.layout,
            ):
                widget.send_state()

    def _show(self, data: Any) -> None:
        self._latest = data
        self._times_shown += 1
        self._draw(data)
        hold_weakly(self)  # it may have new marks

    def _show_status(self, news: Status) -> None:
        self.error = news.message if news.state == "error" else ""
        if news.state == "busy":
            words = "Computing" if news.fraction is None else f"{news.message}: {news.fraction:.0%}"
            action = "Stop"
        elif news.state == "paused":
            words = "Paused."
            action = "Continue"
        else:
            words = Encoder(self._disclosure).encode(news)["message"]
            action = "Try again"
        self._notice.value = f'<span data-state="{news.state}">{escape(words)}</span>'
        if news.state in ("error", "paused"):
            self.add_class("xw-stale")
        else:
            self.remove_class("xw-stale")
        self._action.description = action
        self._action.layout.display = "none" if news.state == "ready" else None

    def _stop_or_resume(self, button: Any) -> None:
        if button.description == "Stop":
            self._worker.stop()
        else:
            self._worker.resume()


def move_mark(mark: Any, x: Any, y: Any, **traits: Any) -> None:
    """In one message, since a mark cannot be drawn while its arrays differ in length."""
    with mark.hold_sync():
        mark.x = x
        mark.y = y
        for name, value in traits.items():
            setattr(mark, name, value)


def new_figure(marks: Sequence[Any], across: Any, up: Any, *, left: int) -> Any:
    import bqplot

    margins = {"top": 12, "bottom": 44, "left": left, "right": 24}
    layout = {"width": "100%", "height": "340px"}
    return bqplot.Figure(
        marks=marks,
        axes=[across, up],
        fig_margin=margins,
        layout=layout,
        min_aspect_ratio=0.01,
        max_aspect_ratio=100,
        display_toolbar=False,
        padding_y=0.07,
    )


def round_ticks(low: float, high: float) -> Floats:
    """About five, where bqplot would take more than a narrow cell holds."""
    rough = (high - low) / 6 or abs(high) / 10 or 0.1
    power = 10 ** np.floor(np.log10(rough))
    step = next(power * lead for lead in (1, 2, 5, 10) if power * lead >= rough)
    multiples = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    return np.asarray(multiples * step + 0.0)  # adding zero turns -0 into 0
