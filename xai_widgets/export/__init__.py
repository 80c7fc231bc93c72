"""Views and results as one file that opens with no network and no Python."""

from collections.abc import Hashable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from xai_widgets.errors import listing
from xai_widgets.export.page import write_page
from xai_widgets.export.report import compose
from xai_widgets.methods.result import counted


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
    figures : int
        How many results, tables and figures are in it, as they were given. The other attributes do not cover them.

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
    figures: int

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
            lines.append(
                "Its views hold summaries, and no rows."
                if self.figures
                else "It holds summaries, and no rows."
            )
        if self.figures:
            lines.append(f"Results, tables and figures, which are in it as they were given: {self.figures}.")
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
    """Write a dashboard, a view or a report to one file that opens offline.

    Whoever has the file can read all that is in it. The model and the background never go in. A column that
    the model does not use is left out, unless the view is set to it or ``keep`` lists it.

    Parameters
    ----------
    shown : explainer, view, result or list
        An explainer, for its dashboard or its usual view; a view, as it is set; or a list of those and of results,
        DataFrames, matplotlib figures and Markdown strings. Views of one explainer stay linked. Results,
        `LearningCurve`, `SilhouettePlot` and the labs go in as pictures.
    path : str or path-like
        The .html file to write, in a folder that exists. If the export fails, an earlier file stays as it was.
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
    if target.suffix.lower() not in (".html", ".htm"):
        raise ValueError(
            f"to_html writes a web page, so {target.name!r} must end in .html. For a picture, use a view's Save "
            "image, or result.plot().figure.savefig(path)."
        )
    parts = list(shown) if isinstance(shown, list | tuple) else [shown]
    if not parts:
        raise ValueError("The list is empty. Put views, results or Markdown strings in it.")
    report = compose(parts, rows, labels, keep)
    size = write_page(target, title, report)
    contents = report.contents
    columns = tuple(dict.fromkeys(name for each in contents for name in each.columns))
    return Export(
        path=target,
        size=size,
        rows=sum(each.rows for each in contents),
        columns=columns,
        withheld=tuple(
            dict.fromkeys(name for each in contents for name in each.withheld if name not in columns)
        ),
        labels=labels,
        outcomes=any(each.outcomes for each in contents),
        noun=contents[0].noun if contents else "row",
        figures=report.as_given,
    )
