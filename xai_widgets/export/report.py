"""The parts of a page, in order: live views, and HTML for prose, tables and figures."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from html import escape
from io import BytesIO
from typing import Any

import pandas as pd

from xai_widgets.explainers.histories import HistoryExplainer
from xai_widgets.explainers.items import ItemExplainer
from xai_widgets.explainers.table import Explainer
from xai_widgets.export.items import item_contents
from xai_widgets.export.states import Contents
from xai_widgets.export.tables import table_contents
from xai_widgets.figures.frame import as_png
from xai_widgets.methods.result import Choice, Result
from xai_widgets.widgets.core.figures import FigureView
from xai_widgets.widgets.core.item_view import ItemView
from xai_widgets.widgets.core.table_view import TableView

_MOST_TABLE_ROWS = 500
_MOST_TABLE_COLUMNS = 50
_FIGURE_DPI = 200


@dataclass(frozen=True)
class Report:
    sections: list[str]
    """HTML. A view's is an empty place that names it."""
    contents: list[Contents]
    as_given: int
    """How many of the sections are results, tables or figures."""


def compose(parts: Sequence[Any], rows: Any, labels: bool, keep: Any) -> Report:
    by_explainer: dict[Explainer, list[int]] = {}
    items = []
    sections = {}
    for i, part in enumerate(parts):
        if isinstance(part, Explainer | TableView):
            by_explainer.setdefault(part if isinstance(part, Explainer) else part.explainer, []).append(i)
        elif isinstance(part, ItemView | ItemExplainer | HistoryExplainer):
            items.append(i)
        else:
            sections[i] = _as_html(part, labels)
    if not by_explainer and (rows is not None or keep is not None):
        raise ValueError(
            "rows and keep are for the views of tables. This file holds only what is on show: set the view's index."
        )
    as_given = sum(not isinstance(parts[i], str) for i in sections)

    contents = [
        table_contents([parts[i] for i in places], f"table {places[0]}", rows, labels, keep)
        for places in by_explainer.values()
    ]
    contents += [item_contents(parts[i], f"item {i}") for i in items]
    places = [i for own in by_explainer.values() for i in own] + items
    for i, root in zip(places, [root for each in contents for root in each.roots], strict=True):
        sections[i] = f'<section data-shows="{root}"></section>'
    return Report([sections[i] for i in range(len(parts))], contents, as_given)


def _as_html(part: Any, labels: bool) -> str:
    if isinstance(part, str):
        from markdown_it import MarkdownIt

        # The page may load nothing, and HTML in the text may well be a column's name.
        markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
        return f'<section class="xw-text">{markdown.render(part)}</section>'
    if isinstance(part, pd.DataFrame | pd.Series):
        table = pd.DataFrame(part).to_html(
            border=0,
            max_rows=_MOST_TABLE_ROWS,
            max_cols=_MOST_TABLE_COLUMNS,
            show_dimensions="truncate",
            na_rep="",
        )
        return f'<section class="xw-text xw-frame">{table}</section>'
    if isinstance(part, Result):
        return _figure(as_png(partial(part._figure, choice=Choice(shows_labels=labels))), part.caption)
    if isinstance(part, FigureView):
        return _figure(as_png(part.wait()._draw_picture), " ".join(part._words))
    figure: Any = getattr(part, "figure", None)
    if not hasattr(figure, "savefig"):
        raise TypeError(
            "to_html takes explainers, views, results, DataFrames, matplotlib figures and Markdown strings, "
            f"not a {type(part).__name__}."
        )
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=_FIGURE_DPI, bbox_inches="tight")
    return _figure(picture.getvalue(), " ".join(ax.get_title("left") or ax.get_title() for ax in figure.axes))


def _figure(png: bytes, description: str) -> str:
    return f'<figure><img alt="{escape(description)}" src="data:image/png;base64,{b64encode(png).decode()}"></figure>'
