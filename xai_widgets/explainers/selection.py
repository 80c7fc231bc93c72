"""The rows that all views of one explainer highlight, and the one row that they focus on."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.methods.rules.description import Description, describe
from xai_widgets.runtime.arrays import Array, detached


class Selection(traitlets.HasTraits):
    """Observe ``index`` to hear of a new selection, and ``focus`` to hear of a new focused row."""

    index = traitlets.Any(read_only=True, help="The selected rows' labels, in the table's order.")
    focus = traitlets.Any(help="The label of the focused row.")
    source = traitlets.Unicode(
        read_only=True, help="The kind of view that made the selection; '' for Python."
    )
    focus_position = traitlets.Int(
        0, help="The focused row's position, which is unambiguous where labels repeat."
    )

    def __init__(self, context: Callable[[], Context]) -> None:
        super().__init__()
        self._context = context
        self._table = (table := context().table)
        self._mask = np.zeros(len(table), bool)
        self._candidates: Array | None = None
        self._trait_values.update(index=table.frame.index[:0], focus=self._label(0))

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
        return f"<Selection: {len(self):,} of {len(self._mask):,} rows, focus {self.focus!r}>"

    def set(self, rows: Any) -> None:
        """Selects by a mask, by index labels, or by a pandas query such as ``"age > 40"``."""
        mask = np.zeros(len(self._mask), bool)
        if isinstance(rows, str) and rows not in self._table.frame.index:
            rows = self._matching(rows)
        if rows is not None:
            mask[self._table.row_positions(rows, allow_none=True)] = True
        self.replace(mask)

    def clear(self) -> None:
        self.set(None)

    def describe(self, output: Hashable = None) -> Description:
        """Who is selected: a rule of at most three conditions, the columns that differ most, and outcomes."""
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
        """Takes a mask by position. Unless it is given, the focus moves into the new selection.

        To copy another selection, pass its `candidates` too.
        """
        if candidates is not None and (candidates.all() or not mask.any()):
            candidates = None
        if focus_position is None:
            stays = mask[self.focus_position] or not mask.any()
            focus_position = self.focus_position if stays else int(mask.argmax())
        changed = not np.array_equal(mask, self._mask) or not _same_candidates(candidates, self._candidates)
        before = self.index
        self._mask = mask
        self._candidates = candidates
        # Set by hand, since traitlets cannot compare indexes, and observers must see the whole new state.
        self._trait_values.update(index=self._table.frame.index[mask], source=source)
        self.focus_position = focus_position
        if changed:
            self._notify_trait("index", before, self.index)

    def _matching(self, query: str) -> Any:
        try:
            found = self._table.frame.eval(query, engine="python", level=2)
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
        return range(len(self._mask))[proposal.value]  # type: ignore[no-any-return]

    def notify_change(self, change: Any) -> None:
        """Keeps the focus's label and position in step before any observer runs."""
        if change.name == "focus":
            old = self.focus_position
            new = self._table.row_position(change.new)
            self._trait_values["focus_position"] = new
            twin = traitlets.Bunch(change, name="focus_position", old=old, new=new)
        elif change.name == "focus_position":
            twin = traitlets.Bunch(change, name="focus", old=self.focus, new=self._label(change.new))
            self._trait_values["focus"] = twin.new
        else:
            return super().notify_change(change)
        super().notify_change(change)
        super().notify_change(twin)


def _same_candidates(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first, second)
