"""Histories and a RETAIN model."""

from collections.abc import Callable, Hashable
from typing import Any

import pandas as pd

from xai_widgets.data.histories import History, read_histories, read_history
from xai_widgets.errors import check_count
from xai_widgets.methods.result import counted
from xai_widgets.models.heads import comes_from


class HistoryExplainer:
    """Made by `explain_histories`. Its methods take a history's position, or a history."""

    noun = "history"

    def __init__(self, model: Any, histories: Any, output: Hashable, show: Callable[[Any], Any]) -> None:
        if not comes_from(model, "xai_widgets", "RETAIN"):
            raise TypeError(
                f"explain_histories takes a fitted xai_widgets.deep.RETAIN, not a {type(model).__name__}."
            )
        self.model = model
        self.items = read_histories(histories)
        self._output = output
        self._show = show
        self.outputs.position(self.outputs.labels[0] if output is None else output)

    @property
    def outputs(self) -> Any:
        return self.model.outputs

    def __len__(self) -> int:
        return len(self.items)

    def item(self, i: Any) -> History:
        if pd.api.types.is_list_like(i):
            return read_history(i)
        check_count("The history's position", i, -len(self), len(self) - 1)
        return read_history(self.items[i])

    def contributions(self, i: Any = 0, *, output: Hashable = None) -> Any:
        """What each code of each visit adds to the logit, and each visit's attention."""
        return self.model.contributions(self.item(i), self._output if output is None else output)

    def risk(self, i: Any = 0, *, output: Hashable = None, last: int | None = None) -> pd.Series:
        """By visit: the probability had the history ended there. ``last`` keeps to the latest visits."""
        history = self.item(i)
        label = self.contributions(i).output if output is None else output
        visits = range(len(history))[-last if last else None :]
        # One more, so that a history of no visits is no special case.
        probabilities = self.model.predict_proba([history[: visit + 1] for visit in visits] + [[]])[:-1]
        return pd.Series(
            probabilities[:, self.outputs.position(label)], pd.Index(visits, name="visit"), name=label
        )

    def importance(self, *, output: Hashable = None) -> pd.DataFrame:
        """The codes over all histories, the weightiest first."""
        return self.model.importance(self.items, self._output if output is None else output)

    def __repr__(self) -> str:
        return f"<HistoryExplainer: {counted(len(self), 'history').replace('historys', 'histories')}>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self._show(self)._repr_mimebundle_(**options)
