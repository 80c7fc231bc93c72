"""When each row happened, by a time index or a column of dates."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from xai_widgets.data.features import Feature
from xai_widgets.data.table import Table
from xai_widgets.runtime.arrays import Floats

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_GLANCED_VALUES = 50


def holds_dates(feature: Feature) -> bool:
    """Also as periods, or as the text that `read_csv` leaves."""
    if feature.kind != "category" or feature.is_group:
        return feature.kind == "date"
    values = feature.series.head(_GLANCED_VALUES).dropna().tolist()
    return bool(values) and all(
        isinstance(value, pd.Period | pd.Timestamp) or (isinstance(value, str) and _ISO_DATE.fullmatch(value))
        for value in values
    )


def times_in(feature: Feature) -> Floats:
    """Wall-clock milliseconds, and NaN for a row with no date."""
    if feature.kind == "date":
        return feature.numbers()
    times = np.full(len(feature.categories) + 1, np.nan)
    for code, value in enumerate(feature.categories):
        with suppress(ValueError, TypeError):
            stamp = value.start_time if isinstance(value, pd.Period) else pd.Timestamp(value)
            times[code] = stamp.tz_localize(None).timestamp() * 1000
    return times[np.nan_to_num(feature.numbers(), nan=-1).astype(np.intp)]


def index_times(table: Table) -> Feature | None:
    """The first level of the index that holds dates, as a feature of its own."""
    index = table.frame.index
    for level in map(index.get_level_values, range(index.nlevels)):
        if level.dtype.kind not in "iuf":
            feature = Feature(level.name or "time", (0,), pd.DataFrame({"time": level}))
            if holds_dates(feature):
                return feature
    return None
