"""A view as one file that opens with no network and no Python."""

from collections.abc import Hashable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from xai_widgets.errors import listing
from xai_widgets.explainers.histories import HistoryExplainer
from xai_widgets.explainers.items import ItemExplainer
from xai_widgets.explainers.table import Explainer
from xai_widgets.export.contents import Contents, of_items, of_table
from xai_widgets.export.page import write_page
from xai_widgets.methods.result import counted
from xai_widgets.widgets.core.view import View
from xai_widgets.widgets.dashboard import Dashboard
from xai_widgets.widgets.lime.text import ItemView


@dataclass(frozen=True, repr=False)
class Export:
    """What went into a file."""

    path: Path
    size: int
    """In bytes."""
    rows: int
    """How many rows, texts, pictures or histories have values of their own in it."""
    columns: tuple[Hashable, ...]
    """The columns whose values are in it."""
    withheld: tuple[Hashable, ...]
    """The columns that are left out because the model does not use them."""
    labels: bool
    """Whether the index labels are in it."""
    outcomes: bool
    """Whether each row's y is in it."""
    noun: str

    def __repr__(self) -> str:
        lines = [f"Wrote {self.path} ({max(0.1, self.size / 1e6):.1f} MB)."]
        if self.columns:
            named = "with their index labels" if self.labels else "numbered from 0"
            lines.append(
                f"It holds {counted(self.rows, 'row')}, {named}{', and their outcomes' * self.outcomes}."
            )
            lines.append(f"{counted(len(self.columns), 'column')}: {listing(self.columns, 40)}.")
        else:
            lines.append(
                f"It holds the {counted(self.rows, self.noun)} on show."
                if self.rows
                else "It holds summaries, and no rows."
            )
        if self.withheld:
            lines.append(
                f"Left out, since the model does not use them: {listing(self.withheld, 40)}. keep= adds them."
            )
        return "\n".join(lines)


def to_html(
    shown: Any,
    path: str | PathLike[str],
    *,
    rows: Any = None,
    labels: bool = False,
    keep: Any = None,
    title: str = "The model, explained",
) -> Export:
    """Writes an explainer's dashboard, or a view as it is set, to one file. Returns what went into it.

    The model and the background never do. ``rows`` is index labels or a mask, all rows by default. They are
    numbered from 0 unless ``labels`` is true. A column that the model does not use is left out, unless the view is set
    to it or ``keep`` lists it.
    """
    if not isinstance(path, str | PathLike):
        raise TypeError(
            "to_html takes the explainer or view first, and then a file's name: xw.to_html(ex, 'a.html')."
        )
    if isinstance(rows, int):
        raise TypeError(
            f"rows is labels or a mask, not a count. For the first {rows:,}, pass rows=X.index[:{rows}]."
        )
    target = Path(path).expanduser().resolve()
    if target.is_dir() or not target.parent.is_dir():
        problem = "is a folder" if target.is_dir() else "lies in a folder that does not exist"
        raise FileNotFoundError(
            f"{target} {problem}. Name a file in an existing folder, such as 'report.html'."
        )
    contents = _contents(shown, rows, labels, keep)
    size = write_page(target, title, contents)
    return Export(
        target,
        size,
        contents.rows,
        contents.columns,
        contents.withheld,
        labels,
        contents.outcomes,
        contents.noun,
    )


def _contents(shown: Any, rows: Any, labels: bool, keep: Any) -> Contents:
    if isinstance(shown, Explainer):
        return of_table(Dashboard, shown, None, rows, labels, keep)
    if isinstance(shown, View):
        return of_table(type(shown), shown.explainer, shown, rows, labels, keep)
    if not isinstance(shown, ItemView | ItemExplainer | HistoryExplainer):
        raise TypeError(
            f"to_html takes an explainer or one of its views, not a {type(shown).__name__}. The learning curve, the "
            "silhouettes and the labs refit in Python on every touch: use their Save image, or xai-widgets serve."
        )
    if rows is not None or keep is not None:
        raise ValueError(
            "rows and keep are for tables. This file holds only what is on show: set the view's index."
        )
    return of_items(shown)
