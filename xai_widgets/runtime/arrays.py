"""Array types, and the way that frames are handed out."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

_COPY_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3

# glibc keeps twice as much freed memory as the largest block that it has seen freed. Without this one, whose pages are
# never touched, it hands each step's scratch arrays back to the system, and page faults add half to the time.
np.empty(16_000_000, np.uint8)


def detached(frame: Any) -> Any:
    """A frame or Series whose edits cannot reach the original, nor the other way round."""
    return frame.copy(deep=not _COPY_ON_WRITE)
