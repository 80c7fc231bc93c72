"""What all results share."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import detached


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """Numbers that say what they are. Editing what a result hands out does not change the result."""

    output: Hashable
    """The class or target that is explained."""
    units: str
    scale: Scale
    quantity: str
    """Output and units in words, such as "log-odds of >50K"."""
    method: str
    note: str = ""
    """What was left out, or why a slower method was taken."""

    @property
    def caption(self) -> str:
        return " · ".join(part for part in (self.quantity, *self._details(), self.note) if part)

    @property
    def nbytes(self) -> int:
        return sum(8 * getattr(vars(self)[field.name], "size", 0) for field in fields(self))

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
    }


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def declined(reason: Exception) -> str:
    return f"model-agnostic, because {reason}"
