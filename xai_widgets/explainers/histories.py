"""Histories and a RETAIN model."""

from collections.abc import Callable, Hashable
from typing import Any

import pandas as pd

from xai_widgets.data.histories import History, read_histories, read_history
from xai_widgets.errors import check_count
from xai_widgets.explainers.base import BaseExplainer
from xai_widgets.methods.result import counted
from xai_widgets.models.adapters import adapter_for
from xai_widgets.models.outputs import Outputs


class HistoryExplainer(BaseExplainer):
    """A RETAIN model and the histories to explain.

    `explain_histories` makes it. As a cell's last line it shows a `RetainPlot`.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> from xai_widgets.deep import RETAIN
    >>> histories, y = xw.datasets.synthetic_histories(40)
    >>> len(xw.explain_histories(RETAIN(max_epochs=1).fit(histories, y), histories))
    40
    """

    noun = "history"

    def __init__(self, model: Any, histories: Any, output: Hashable, view: Callable[[Any], Any]) -> None:
        if not adapter_for(model).reads_histories:
            raise TypeError(
                f"explain_histories takes a fitted xai_widgets.deep.RETAIN, not a {type(model).__name__}."
            )
        self.model = model
        self.items = read_histories(histories)
        self._output = output
        self.outputs.position(self.outputs.labels[0] if output is None else output)
        super().__init__(model, view)

    @property
    def outputs(self) -> Outputs:
        """The model's classes."""
        outputs: Outputs = self.model.outputs
        return outputs

    def __len__(self) -> int:
        return len(self.items)

    def _item(self, i: Any) -> History:
        if pd.api.types.is_list_like(i):
            return read_history(i)
        check_count("The history's position", i, -len(self), len(self) - 1)
        return read_history(self.items[i])

    def contributions(self, i: Any = 0, *, output: Hashable = None) -> Any:
        """Compute what each code of each visit adds to the logit, and each visit's attention.

        Parameters
        ----------
        i : int or history, default 0
            A history's position, or a new history.
        output : class label, optional
            By default the explainer's.

        Returns
        -------
        xai_widgets.deep.Contributions
            They add up exactly to the model's logit.

        Examples
        --------
        >>> import xai_widgets as xw
        >>> from xai_widgets.deep import RETAIN
        >>> histories, y = xw.datasets.synthetic_histories(40)
        >>> ex = xw.explain_histories(RETAIN(max_epochs=1).fit(histories, y), histories)
        >>> len(ex.contributions(0).attention) == len(histories[0])
        True
        """
        return self.model.contributions(self._item(i), self._output if output is None else output)

    def risk(self, i: Any = 0, *, output: Hashable = None, last: int | None = None) -> pd.Series:
        """Compute, for each visit, the probability had the history ended there.

        Parameters
        ----------
        i : int or history, default 0
            A history's position, or a new history.
        output : class label, optional
            By default the explainer's.
        last : int, optional
            Only so many of the latest visits.

        Returns
        -------
        pandas.Series
            By the visit's position.

        Examples
        --------
        >>> import xai_widgets as xw
        >>> from xai_widgets.deep import RETAIN
        >>> histories, y = xw.datasets.synthetic_histories(40)
        >>> ex = xw.explain_histories(RETAIN(max_epochs=1).fit(histories, y), histories)
        >>> len(ex.risk(0, last=2))
        2
        """
        history = self._item(i)
        label = self.contributions(i).output if output is None else output
        visits = range(len(history))[-last if last else None :]
        # One more, so that a history of no visits is no special case.
        probabilities = self.model.predict_proba([history[: visit + 1] for visit in visits] + [[]])[:-1]
        index = pd.Index(visits, name="visit")
        return pd.Series(probabilities[:, self.outputs.position(label)], index, name=label)

    def importance(self, *, output: Hashable = None) -> pd.DataFrame:
        """Rank the codes by their contributions over all histories.

        Parameters
        ----------
        output : class label, optional
            By default the explainer's.

        Returns
        -------
        pandas.DataFrame
            By code, the weightiest first, as from `xai_widgets.deep.RETAIN.importance`.

        Examples
        --------
        >>> import xai_widgets as xw
        >>> from xai_widgets.deep import RETAIN
        >>> histories = [[["cough"], ["fever"]], [["rash"]]] * 10
        >>> ex = xw.explain_histories(RETAIN(max_epochs=1).fit(histories, [1, 0] * 10), histories)
        >>> sorted(ex.importance().index)
        ['cough', 'fever', 'rash']
        """
        return self.model.importance(self.items, self._output if output is None else output)

    def __repr__(self) -> str:
        return f"<HistoryExplainer: {counted(len(self), self.noun)}>"
