"""What all results share."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import kind_of, value_text
from xai_widgets.data.wording import REAL_NAMES, Wording
from xai_widgets.errors import check_choice, check_count
from xai_widgets.figures.bars import MOST_LINES
from xai_widgets.figures.curves import Along
from xai_widgets.figures.frame import Axes, Titles, finish, new_axes
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import detached


class Choice(NamedTuple):
    """What `Result.plot` was asked to draw."""

    kind: str = "auto"
    row: Hashable = None
    feature: Hashable = None
    most: int = MOST_LINES
    shows_labels: bool = True


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """Numbers that say what they are. Every result has these attributes.

    Editing what a result hands out does not change the result. Results can be pickled.

    Attributes
    ----------
    output : class label or output name
        What is explained.
    units : str
        Such as "probability" or "log-odds".
    scale : {"raw", "response"}
        Where the model adds up, or else probability or the target's units.
    quantity : str
        The output and units in words, such as "log-odds of >50K".
    method : str
        How the numbers were computed.
    note : str
        What was left out, or why a slower method was taken.
    weighted : bool
        Whether the explainer's ``sample_weight`` counts in it.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"rooms": [1, 2, 3]})
    >>> xw.explain(lambda rows: 100 * rows.rooms, X).shap(method="exact").caption
    'prediction · exact SHAP (enumerated), 3 background rows · 3 rows'
    """

    output: Hashable
    units: str
    scale: Scale
    quantity: str
    method: str
    note: str = ""
    weighted: bool = False
    _wording: Wording = REAL_NAMES
    _worded_quantity: str = ""
    _kinds: ClassVar[tuple[str, ...]] = ()
    """The figures that it has, if there are several."""
    _choices: ClassVar[tuple[str, ...]] = ()
    """Which of ``row`` and ``feature`` its figures take."""

    @property
    def caption(self) -> str:
        """The quantity, the method, the rows and the note, in one line."""
        parts = (self.quantity, *self._details(), "weighted" if self.weighted else "", self.note)
        return " · ".join(filter(None, parts))

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "auto",
        row: Hashable = None,
        feature: Hashable = None,
        max_columns: int = MOST_LINES,
        title: str | None = None,
    ) -> Any:
        """Draw the result with matplotlib, under a title and over its caption.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.
        kind : str, default "auto"
            For results that have several figures:

            - SHAP values of a table: "waterfall" or "force" for one row, and "beeswarm", "bar" or "dependence" for
              many. "auto" takes a waterfall for one row, dependence if `feature` is given, and else a beeswarm.
            - A classifier's evaluation: "roc", "precision_recall", "calibration", "confusion" or "groups".
            - A regression's evaluation: "residuals" or "groups".
            - A text's results: "text" or "bar".
        row : index label or int, optional
            The row of a table's SHAP values, or the position of a network's input. By default the first.
        feature : column name, optional
            The column of a dependence plot, by default the most influential; or the figure that "groups" compares,
            such as "recall".
        max_columns : int, default 10
            How many columns or words get a line of their own.
        title : str, optional
            A heading of your own.

        Returns
        -------
        matplotlib.axes.Axes
            ``ax.figure.savefig("figure.pdf")`` saves it.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
        >>> ax = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X).shap().plot(row=2)
        >>> ax.get_title("left")
        'Row 2: prediction is 310'
        """
        check_choice("kind", kind, ("auto", *self._kinds))
        check_count("max_columns", max_columns, 1, 100)
        for name, value in (("row", row), ("feature", feature)):
            if value is not None and name not in self._choices:
                raise TypeError(f"The figure of a {type(self).__name__} takes no {name}. Leave {name}= out.")
        ax = new_axes() if ax is None else ax
        words = self._figure(ax, Choice(kind, row, feature, max_columns))
        finish(ax, words if title is None else words._replace(title=title))
        return ax

    def _figure(self, ax: Axes, choice: Choice) -> Titles:
        return Titles(self._draw(ax, choice), self._axis_name + self.caption.removeprefix(self.quantity))

    def _draw(self, ax: Axes, choice: Choice) -> str:
        """Draws the marks, and returns a title."""
        raise NotImplementedError

    @property
    def _axis_name(self) -> str:
        """The quantity, as readers see it."""
        return self._worded_quantity or self.quantity

    def _names(self, columns: Any) -> list[Hashable]:
        return [self._wording.column(name) for name in columns]

    def _along(self, grid: pd.Index) -> Along:
        """A column's grid, as readers see it."""
        is_category = kind_of(grid) == "category"
        words = self._wording

        def word(value: Any) -> str:
            shown = (
                words.category(grid.name, value)
                if is_category
                else words.values_of(grid.name).get(value, value)
            )
            return value_text(shown)

        return Along(words.column(grid.name), grid, word, is_category)

    def _details(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.caption}>"

    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            value = object.__getattribute__(self, name)
            if isinstance(value, np.ndarray):
                return np.lib.stride_tricks.as_strided(value, writeable=False)
            return detached(value) if isinstance(value, pd.DataFrame | pd.Series) else value


def described(context: Context, output: int, scale: Scale) -> dict[str, Any]:
    """The fields that name a result's output."""
    outputs = context.outputs
    return {
        "output": outputs.labels[output],
        "units": outputs.units(scale),
        "scale": scale,
        "quantity": outputs.describe(output, scale),
        "weighted": context.rows.weights is not None,
        "_wording": context.table.wording,
        "_worded_quantity": outputs.describe(output, scale, context.table.wording),
    }


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun[:-1]}ies" if noun.endswith("ry") else f"{count:,} {noun}s"


def declined(reason: Exception) -> str:
    return f"model-agnostic, because {reason}"
