"""Splits RETAIN's logit into one term per code of each visit, by the formula of Choi and others (2016).

A code's term is alpha × (the output's weights · (beta × the code's embedding)) × its amount, with its visit's alpha and
beta.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from xai_widgets.deep.retain.coding import CodedHistory, batches_by_length
from xai_widgets.deep.retain.network import RetainNetwork
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes, level
from xai_widgets.methods.result import Choice, Result, counted
from xai_widgets.runtime.arrays import Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contributions(Result):
    """The result of `RETAIN.contributions`: one history's logit, as a sum over its codes.

    Attributes
    ----------
    values : DataFrame
        A row per code of each visit, with the columns ``visit`` (its position, oldest first), ``code``, ``amount``
        and ``contribution``. A code that training did not see contributes 0.
    attention : ndarray of shape (n_visits,)
        Each visit's weight. The weights of the visits that have a known code sum to one.
    bias : float
        The logit of a history without visits.
    logit : float
        `bias` plus all the contributions.
    probability : float
        The model's probability of `output`.
    output : label
        The class that was explained.
    units : str
        The units of the contributions, `bias` and `logit`.
    scale : {"raw"}
        No link function is applied to the numbers.
    quantity : str
        The class and the units, in words.
    method : {"retain"}
        What computed the values.
    note : str
        How many of the codes were not seen in training, if any.
    caption : str
        What the numbers are, in one line.

    Examples
    --------
    >>> from xai_widgets.deep import RETAIN
    >>> model = RETAIN(max_epochs=1).fit([[["cough"]], [["fever"]]], [0, 1])
    >>> result = model.contributions([["cough"], ["cough", "fever"]])
    >>> result.values[["visit", "code"]]
       visit   code
    0      0  cough
    1      1  cough
    2      1  fever
    >>> result.attention.shape
    (2,)
    """

    values: pd.DataFrame
    attention: Floats
    bias: float
    logit: float
    probability: float

    def _draw(self, ax: Axes, choice: Choice) -> str:
        values = self.values
        labels = [f"{code}, visit {visit}" for visit, code in zip(values.visit, values.code, strict=True)]
        pushes = values.contribution.to_numpy()
        ends = ("no visits", "this history")
        bars.waterfall(
            ax,
            labels,
            pushes,
            self.bias,
            quantity=self.quantity,
            units=self.units,
            most=choice.most,
            ends=ends,
        )
        return f"The probability is {level(self.probability, 'probability')}"

    def _details(self) -> list[str]:
        return ["exact contributions (RETAIN)", counted(len(self.attention), "visit")]


class Decomposition(NamedTuple):
    """One history's logit of one class."""

    history: CodedHistory
    logit: float
    bias: float
    alpha: Floats
    """Per visit, from the latest back."""
    contributions: Floats
    """Per entry of the history."""


def decompose(
    network: RetainNetwork, histories: Sequence[CodedHistory], class_position: int
) -> Iterator[Decomposition]:
    """Each history's decomposition, the longest history first."""
    output = class_position
    sign = 1
    if network.head.out_features == 1:  # two classes share one logit, and the first gets its negative
        output = 0
        sign = 1 if class_position == 1 else -1
    weight = sign * network.head.weight[output]
    bias = float(sign * network.head.bias[output])
    for batch in batches_by_length(histories):
        forward = network([histories[i] for i in batch])
        for row, i in enumerate(batch):
            history = histories[i]
            alpha = forward.alpha[row]
            weighted_embeddings = forward.beta[row][history.visits_ago] * network.embedding[history.codes]
            per_unit_amount = alpha[history.visits_ago] * (weighted_embeddings @ weight)
            yield Decomposition(
                history=history,
                logit=sign * float(forward.logits[row, output]),
                bias=bias,
                alpha=alpha.numpy(),
                contributions=per_unit_amount.numpy() * history.amounts,
            )
