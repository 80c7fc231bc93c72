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
from xai_widgets.export.items import item_contents
from xai_widgets.export.page import write_page
from xai_widgets.export.states import Contents
from xai_widgets.export.tables import table_contents
from xai_widgets.methods.result import counted
from xai_widgets.widgets.core.item_view import ItemView
from xai_widgets.widgets.core.table_view import TableView


@dataclass(frozen=True, repr=False, kw_only=True)
class Export:
    """What went into a file. Made by `to_html`.

    Attributes
    ----------
    path : pathlib.Path
        The file.
    size : int
        Its size in bytes.
    rows : int
        How many rows, texts, pictures or histories have values of their own in it.
    columns : tuple
        The columns whose values are in it.
    withheld : tuple
        The columns that are left out because the model does not use them.
    labels : bool
        Whether the index labels are in it.
    outcomes : bool
        Whether each row's y is in it.
    noun : str
        What `rows` counts: "row", "text", "image" or "history".

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X.assign(name=list("ABCDEFGH")))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report = xw.to_html(xw.ICEPlot(ex, "age"), f"{folder}/age.html", rows=X.index[:5])
    >>> report.rows, report.columns, report.withheld
    (5, ('age', 'dose'), ('name',))
    """

    path: Path
    size: int
    rows: int
    columns: tuple[Hashable, ...]
    withheld: tuple[Hashable, ...]
    labels: bool
    outcomes: bool
    noun: str

    def __repr__(self) -> str:
        lines = [f"Wrote {self.path} ({max(0.1, self.size / 1e6):.1f} MB)."]
        if self.columns:
            labels = "with their index labels" if self.labels else "numbered from 0"
            outcomes = ", and their outcomes" if self.outcomes else ""
            lines.append(f"It holds {counted(self.rows, 'row')}, {labels}{outcomes}.")
            lines.append(f"{counted(len(self.columns), 'column')}: {listing(self.columns, 40)}.")
        elif self.rows:
            lines.append(f"It holds the {counted(self.rows, self.noun)} on show.")
        else:
            lines.append("It holds summaries, and no rows.")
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
    """Write an explainer's dashboard, or a view as it is set, to one file that opens offline.

    Whoever has the file can read all that is in it. The model and the background never go in. A column that
    the model does not use is left out, unless the view is set to it or ``keep`` lists it.

    Parameters
    ----------
    shown : explainer or view
        An explainer, for its dashboard or its usual view, or any view but those that refit on every touch:
        `LearningCurve`, `SilhouettePlot` and the labs.
    path : str or path-like
        The file to write, in a folder that exists. If the export fails, an earlier file stays as it was.
    rows : index labels or mask, optional
        The rows of a table that go in. By default all, up to the number that views draw; and for more than 20
        classes, up to 100,000 ÷ classes.
    labels : bool, default=False
        Whether the rows' index labels go in. Otherwise rows are numbered from 0.
    keep : column name or list of column names, optional
        Columns that go in although the model does not use them, besides those in ``explain(..., keep=)``.
    title : str, default="The model, explained"
        The page's heading.

    Returns
    -------
    Export
        What went into the file.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X.assign(name=list("ABCDEFGH")))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report = xw.to_html(xw.ICEPlot(ex, "age"), f"{folder}/age.html", rows=X.index[:5])
    >>> report.rows, report.columns, report.withheld
    (5, ('age', 'dose'), ('name',))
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
        path=target,
        size=size,
        rows=contents.rows,
        columns=contents.columns,
        withheld=contents.withheld,
        labels=labels,
        outcomes=contents.outcomes,
        noun=contents.noun,
    )


def _contents(shown: Any, rows: Any, labels: bool, keep: Any) -> Contents:
    if isinstance(shown, Explainer | TableView):
        return table_contents(shown, rows, labels, keep)
    if not isinstance(shown, ItemView | ItemExplainer | HistoryExplainer):
        raise TypeError(
            f"to_html takes an explainer or one of its views, not a {type(shown).__name__}. The learning curve, the "
            "silhouettes and the labs refit in Python on every touch: use their Save image, or xai-widgets serve."
        )
    if rows is not None or keep is not None:
        raise ValueError(
            "rows and keep are for tables. This file holds only what is on show: set the view's index."
        )
    return item_contents(shown)
