"""Finds the columns that `pandas.get_dummies` or a one-hot encoder made of one category."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from xai_widgets.data.table import Table


def dummy_groups(table: Table) -> dict[Hashable, list[Hashable]]:
    """By their common stem: columns of 0 and 1, in no group yet, of which no row has more than one set."""
    by_stem: dict[str, list[str]] = defaultdict(list)
    for feature in table.features:
        name = feature.name
        is_plain = isinstance(name, str) and not feature.is_group and name == feature.series.name
        if (
            is_plain
            and "_" in str(name)
            and feature.series.dtype.kind in "biuf"
            and feature.series.isin([0, 1]).all()
        ):
            for end in (i for i, letter in enumerate(str(name)) if letter == "_" and i):
                by_stem[str(name)[:end]].append(str(name))
    groups: dict[Hashable, list[Hashable]] = {}
    taken: set[str] = set()
    for stem in sorted(by_stem, key=len):
        columns = by_stem[stem]
        if len(columns) > 1 and taken.isdisjoint(columns):
            is_set = table.frame[columns].to_numpy(np.int8)
            if is_set.sum(axis=1, dtype=np.intp).max() <= 1:
                is_free = stem not in table.names and stem not in table.frame.columns
                groups[stem if is_free else f"{stem}_*"] = list(columns)
                taken.update(columns)
    return groups
