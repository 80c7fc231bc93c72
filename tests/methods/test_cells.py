"""Cells that a float cannot hold are explained as the small numbers that they stand for are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xai_widgets as xw

LEVELS = np.arange(48) % 4

ORDERED = {
    "large integers": (2**60 + LEVELS, lambda cells: cells % 4),
    "unsigned": (2**63 + LEVELS.astype("uint64"), lambda cells: cells % 4),
    "nullable": (pd.array(-(2**62) + LEVELS, "Int64"), lambda cells: cells % 4),
    "times": (pd.to_datetime(17 * 10**17 + LEVELS), lambda cells: cells.dt.nanosecond),
    "zoned times": (pd.to_datetime(17 * 10**17 + LEVELS, utc=True), lambda cells: cells.dt.nanosecond),
    "durations": (pd.to_timedelta(10**17 + LEVELS), lambda cells: cells.dt.nanoseconds),
}
OBJECTS = {
    "lists": ([[1] * level for level in LEVELS], lambda cells: cells.map(len)),
    "arrays and gaps": (
        [np.ones(level + 1) if level else None for level in LEVELS],
        lambda cells: cells.map(lambda cell: 0 if cell is None else len(cell) - 1),
    ),
    "arrays that print alike": (
        [[np.array([1 + level * 2.0**-40])] for level in LEVELS],
        lambda cells: cells.map(lambda cell: (cell[0][0] - 1) * 2**40),
    ),
    "equal values of other types": (
        [[1, True, None, np.nan][level] for level in LEVELS],
        lambda cells: cells.map(lambda cell: [int, bool, type(None), float].index(type(cell))),
    ),
}


def explainers(name):
    """One of the odd cells, and one of their levels."""
    cells, level_of = (ORDERED | OBJECTS)[name]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(len(LEVELS), 2)), columns=["a", "b"])
    odd = X.assign(c=pd.Series(cells, dtype=object if name in OBJECTS else None))
    return (
        xw.explain(lambda X: np.asarray(level_of(X.c), float) * (1 + X.a) + X.b, odd),
        xw.explain(lambda X: X.c * (1 + X.a) + X.b, X.assign(c=LEVELS)),
    )


@pytest.mark.parametrize("name", ORDERED | OBJECTS)
def test_pairs(name):
    odd, plain = explainers(name)
    assert_allclose(odd.interactions().strength, plain.interactions().strength)


@pytest.mark.parametrize("name", ORDERED)
@pytest.mark.parametrize("settings", [{}, {"binned": False}, {"categorical": ["c"]}], ids=str)
def test_lime(name, settings):
    odd, plain = (ex.lime(1, n_samples=256, **settings) for ex in explainers(name))
    assert odd.weights.to_dict() == pytest.approx(plain.weights.to_dict())


@pytest.mark.parametrize("name", ORDERED)
def test_the_surrogate_tree(name):
    odd, plain = (ex.surrogate_tree() for ex in explainers(name))
    assert odd.leaves.tolist() == plain.leaves.tolist()
    assert odd.rules.text.str.contains("c ≥").any()
