"""The rows that all views of one explainer highlight, and the one row that they focus on."""

import re
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.data.table import Table
from xai_widgets.methods.rules.description import Description, describe
from xai_widgets.methods.rules.measures import ROW_FIGURES, row_figure
from xai_widgets.runtime.arrays import Array, detached

_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|@\w+""")


class Selection(traitlets.HasTraits):
    """The rows that all views of one explainer highlight, and the one row that they focus on.

    It is ``ex.selection``. A drag in any view changes it, and a change in Python shows in every view. Observe
    ``index`` to hear of a new selection, and ``focus`` to hear of a new focused row.

    Attributes
    ----------
    index : pandas.Index
        The selected rows' labels, in the table's order.
    mask : numpy.ndarray of bool
        True for each selected row.
    frame : pandas.DataFrame
        The selected rows of X.
    candidates : numpy.ndarray of bool or None
        For a selection that was made on a sample, True for each row that could have been chosen. Otherwise None.
    focus : index label
        The focused row. Set it to show another row. A new selection moves it to one of its rows.
    focus_position : int
        The focused row's position, which is unambiguous where labels repeat. It can be set too.
    source : str
        The kind of view that made the selection, such as ``"ice"``. Empty if Python made it.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": [22, 35, 47, 61], "visits": [3, 1, 4, 2]})
    >>> ex = xw.explain(lambda X: 2.0 * X.age + X.visits, X)
    >>> ex.selection.observe(lambda change: print(change.new.tolist()), "index")
    >>> ex.selection.set("age > 40")
    [2, 3]
    >>> ex.selection
    <Selection: 2 of 4 rows, focus 2>
    """

    index = traitlets.Any(read_only=True, help="The selected rows' labels, in the table's order.")
    focus = traitlets.Any(help="The label of the focused row.")
    source = traitlets.Unicode(
        read_only=True, help="The kind of view that made the selection; '' for Python."
    )
    focus_position = traitlets.Int(
        0, help="The focused row's position, which is unambiguous where labels repeat."
    )

    def __init__(self, table: Table, context: Callable[[], Context]) -> None:
        super().__init__()
        self._context = context
        self._table = table
        self._mask = np.zeros(len(table), bool)
        self._candidates: Array | None = None
        self._trait_values.update(index=self._table.frame.index[:0], focus=self._label(0))

    @property
    def mask(self) -> Array:
        """True for each selected row."""
        return self._mask.copy()

    @property
    def candidates(self) -> Array | None:
        """True for each row that could have been chosen, or None if every row could."""
        return None if self._candidates is None else self._candidates.copy()

    @property
    def frame(self) -> pd.DataFrame:
        """The selected rows of X."""
        return detached(self._table.frame[self._mask])

    def __len__(self) -> int:
        return int(self._mask.sum())

    def __repr__(self) -> str:
        sample = "" if self._candidates is None else f", made on a sample of {self._candidates.sum():,}"
        return f"<Selection: {len(self):,} of {len(self._mask):,} rows{sample}, focus {self.focus!r}>"

    def set(self, rows: Any, *, candidates: Any = None) -> None:
        """Select rows by a query, by a mask or by index labels.

        Parameters
        ----------
        rows : str, mask, index labels or None
            A pandas query such as ``"age > 40"``, a boolean for each row of X, or one or more labels of its
            index. None selects no rows. Unless X has such columns, a query may also name ``prediction``, ``outcome``
            and ``error``, which is the prediction less the outcome. On a time index, ``"2024-03"`` names a month.
        candidates : str, mask or index labels, optional
            The rows that could have been chosen, with which alone the selection is then compared. By default
            all. To narrow a selection that was made on a sample, pass its own `candidates`.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"age": [22, 35, 47, 61], "visits": [3, 1, 4, 2]})
        >>> ex = xw.explain(lambda X: 2.0 * X.age + X.visits, X)
        >>> ex.selection.set("age > 30")
        >>> ex.selection.set(ex.selection.mask & (X.visits < 3), candidates=ex.selection.candidates)
        >>> ex.selection.index.tolist()
        [1, 3]
        """
        self.replace(
            self._mask_of(rows), candidates=None if candidates is None else self._mask_of(candidates)
        )

    def clear(self) -> None:
        """Select no rows. The focus stays where it is.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> ex = xw.explain(lambda X: 2.0 * X.age, pd.DataFrame({"age": [22, 35, 47, 61]}))
        >>> ex.selection.set([2, 3])
        >>> ex.selection.clear()
        >>> ex.selection
        <Selection: 0 of 4 rows, focus 2>
        """
        self.set(None)

    def describe(self, output: Hashable = None) -> Description:
        """Say who is selected: a rule of at most three conditions, the columns that differ most, and outcomes.

        The selection is compared with the other rows, or with its other `candidates` if it has any.

        Parameters
        ----------
        output : class label or output name, optional
            The class or output whose mean predictions are compared. By default the explainer's.

        Returns
        -------
        Description
            The rule is in its ``text`` and its ``query``.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"age": [22, 35, 47, 61], "visits": [3, 1, 4, 2]})
        >>> ex = xw.explain(lambda X: 2.0 * X.age + X.visits, X)
        >>> ex.selection.set([2, 3])
        >>> ex.selection.describe()
        <2 rows: age ≥ 40 (precision 100%, recall 100%)>
        """
        context = self._context()
        return describe(context, self._mask, context.output_position(output), self._candidates)

    def replace(
        self,
        mask: Array,
        source: str = "",
        focus_position: int | None = None,
        *,
        candidates: Array | None = None,
    ) -> None:
        """Set the selection and the focus in one step, as a view does. `set` takes labels and queries too.

        Parameters
        ----------
        mask : numpy.ndarray of bool
            True for each row to select, by position.
        source : str, default=""
            The kind of view that made the selection.
        focus_position : int, optional
            The row to focus on. By default the focus stays if it is selected, and else moves to the first row
            that is.
        candidates : numpy.ndarray of bool, optional
            True for each row that could have been chosen, by position. By default all.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> ex = xw.explain(lambda X: 2.0 * X.age, pd.DataFrame({"age": [22, 35, 47, 61]}))
        >>> ex.selection.replace(np.array([False, True, True, False]), "my view", focus_position=2)
        >>> ex.selection.source, ex.selection.focus
        ('my view', 2)
        """
        mask = self._checked(mask, "mask")
        if candidates is not None:
            candidates = self._checked(candidates, "candidates")
            if candidates.all() or not mask.any():
                candidates = None
        if focus_position is None:
            stays = mask[self.focus_position] or not mask.any()
            focus_position = self.focus_position if stays else int(mask.argmax())
        is_same = np.array_equal(mask, self._mask) and _same_candidates(candidates, self._candidates)
        before = self.index
        self._mask = mask
        self._candidates = candidates
        # Set by hand, since traitlets cannot compare indexes, and observers must see the whole new state.
        self._trait_values.update(index=self._table.frame.index[mask], source=source)
        self.focus_position = focus_position
        if not is_same:
            self._notify_trait("index", before, self.index)

    def _checked(self, mask: Any, name: str) -> Array:
        """A copy, so that the caller cannot change the selection behind the views' backs."""
        array = np.array(mask)
        if array.dtype != bool or array.shape != self._mask.shape:
            raise ValueError(
                f"{name} must hold True or False for each of the {len(self._mask):,} rows, but it has shape "
                f"{array.shape} and dtype {array.dtype}. To select by labels or by a query, use selection.set."
            )
        return array

    def _mask_of(self, rows: Any) -> Array:
        mask = np.zeros(len(self._mask), bool)
        if isinstance(rows, str) and rows not in self._table.frame.index:
            rows = self._matching(rows)
        if rows is not None:
            mask[self._table.row_positions(rows, allow_none=True)] = True
        return mask

    def _figures(self, query: str) -> dict[str, pd.Series]:
        """Those of the model's figures that the query names, unless X has such a column."""
        frame = self._table.frame
        words = set(re.findall(r"\w+", _QUOTED.sub("", query)))
        wanted = words.intersection(ROW_FIGURES).difference(frame.columns, frame.index.names)
        return {name: row_figure(self._context(), name).set_axis(frame.index) for name in wanted}

    def _matching(self, query: str) -> Any:
        figures = self._figures(query)
        try:
            found = self._table.frame.eval(query, engine="python", level=3, resolvers=[figures])
        except Exception as error:
            raise ValueError(
                f"{query!r} is neither a row label nor a query that X can answer: {error}"
            ) from None
        if not (isinstance(found, pd.Series) and pd.api.types.is_bool_dtype(found)):
            raise ValueError(f"The query {query!r} must be true or false for each row, such as 'age > 40'.")
        return found

    def _label(self, position: int) -> Hashable:
        label: Hashable = self._table.frame.index[position : position + 1].tolist()[0]
        return label

    @traitlets.validate("focus")
    def _check_focus(self, proposal: Any) -> Hashable:
        return self._label(self._table.row_position(proposal.value))

    @traitlets.validate("focus_position")
    def _check_focus_position(self, proposal: Any) -> int:
        position: int = proposal.value
        return range(len(self._mask))[position]

    def notify_change(self, change: Any) -> None:
        """Keep the focus's label and position in step before any observer runs.

        :meta private:
        """
        if change.name == "focus":
            old = self.focus_position
            new = self._table.row_position(change.new)
            self._trait_values["focus_position"] = new
            twin = traitlets.Bunch(change, name="focus_position", old=old, new=new)
        elif change.name == "focus_position":
            twin = traitlets.Bunch(change, name="focus", old=self.focus, new=self._label(change.new))
            self._trait_values["focus"] = twin.new
        else:
            super().notify_change(change)
            return
        super().notify_change(change)
        super().notify_change(twin)


def _same_candidates(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first, second)
