"""A column of X that is added to the model's raw score and not given to the model, as in training."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xai_widgets.data.table import Table
from xai_widgets.errors import UnknownNameError
from xai_widgets.models.outputs import Outputs
from xai_widgets.runtime.arrays import Floats


@dataclass(frozen=True)
class Offset:
    column: int
    """Its position in the table."""
    replaced_score: float
    """The part of the model's raw score that an offset takes the place of."""

    def values(self, frame: pd.DataFrame) -> Floats:
        """What is added to the raw score of the one output, or of the second of two classes."""
        cells = frame.iloc[:, self.column].to_numpy(float, na_value=np.nan)
        return np.asarray(cells - self.replaced_score)


def offset_column(table: Table, name: object) -> int:
    columns: list[object] = table.frame.columns.tolist()
    if name not in columns:
        raise UnknownNameError("column", name, columns)
    cells = table.frame.iloc[:, columns.index(name)]
    if cells.dtype.kind not in "fiu" or not np.isfinite(cells.to_numpy(float, na_value=np.nan)).all():
        raise ValueError(
            f"The offset {name!r} must be a finite number in every row. For an exposure, pass its logarithm, "
            "and leave out the rows where it is 0."
        )
    return columns.index(name)


def check_takes_offset(outputs: Outputs) -> None:
    if len(outputs.labels) > 1 and not outputs.is_pair:
        raise ValueError("An offset needs a model with one output or two classes. Leave offset= out.")
    if not outputs.link.elementwise or outputs.units("raw") == "probability":
        raise ValueError(
            "An offset is added to a raw score, and this model has none that gives its predictions. Pass a function "
            "that applies the offset itself, and leave offset= out."
        )
