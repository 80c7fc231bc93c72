"""What all results share."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import detached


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

    @property
    def caption(self) -> str:
        """The quantity, the method, the rows and the note, in one line."""
        parts = (self.quantity, *self._details(), "weighted" if self.weighted else "", self.note)
        return " · ".join(filter(None, parts))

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
    }


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun[:-1]}ies" if noun.endswith("ry") else f"{count:,} {noun}s"


def declined(reason: Exception) -> str:
    return f"model-agnostic, because {reason}"
