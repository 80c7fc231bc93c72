"""Results kept in a folder between runs."""

from collections.abc import Callable
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import Memory

from xai_widgets.context.fingerprint import fingerprint
from xai_widgets.models.model import Model

MOST_BYTES = 2_000_000_000
_PROBE_ROWS = 64

Outcome = TypeVar("Outcome")


class Cache:
    def __init__(self, folder: str | PathLike[str], model: Model, rows: pd.DataFrame, rest: Any) -> None:
        """`rest` is whatever else the results depend on."""
        self.folder = Path(folder).expanduser().resolve()
        self._model = model
        self._probe = rows.iloc[:: -(-len(rows) // _PROBE_ROWS)]
        try:
            self._key = fingerprint([version("xai-widgets"), pd.__version__, model.estimator, rows, rest])
        except Exception as error:
            raise ValueError(
                f"cache= must tell this model from any other, and part of it cannot be read: {error}. "
                "Leave cache= out, or keep what cannot be pickled out of the model."
            ) from error
        self.folder.mkdir(parents=True, exist_ok=True)
        # A folder of its own, since trimming must not touch what the user keeps with joblib.
        memory = Memory(self.folder / "xai-widgets", verbose=0)
        memory.reduce_size(MOST_BYTES)
        self._kept = memory.cache(_compute, ignore=["compute"])

    def get(self, request: Any, compute: Callable[[], Outcome]) -> Outcome:
        # The model's answers of this moment show a change that was made in place, or in a file that it reads.
        answers = self._model.predict(self._probe, "response").astype(np.float32)
        try:
            key = fingerprint([self._key, answers, request])
        except Exception:  # a scorer of the user's that cannot be read
            return compute()
        return self._kept(key, compute)  # type: ignore[no-any-return]


def _compute(key: str, compute: Callable[[], Outcome]) -> Outcome:
    return compute()
