"""Describing a selection that was made on some of the rows, or with some of the columns."""

import numpy as np
import pandas as pd
import pytest

import xai_widgets as xw
from xai_widgets.methods.rules.description import describe

X = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 3)), columns=["a", "b", "c"])
DRAWN = np.arange(len(X)) % 10 == 0


@pytest.fixture(scope="module")
def context():
    return xw.explain(lambda X: 10 * X.a + X.b, X, 10 * X.a).context


@pytest.mark.parametrize("beyond", [False, True], ids=["within the candidates", "and beyond them"])
def test_only_the_candidates_are_compared(context, beyond):
    mask = (X.a > 0).to_numpy() & (DRAWN | beyond)
    found = describe(context, mask, 0, DRAWN)
    drawn = X[DRAWN]
    means = (10 * drawn.a).groupby(drawn.a > 0).mean()
    assert (found.query, found.precision, found.recall, found.size) == ("a >= 0", 1, 1, mask.sum())
    assert found.outcomes.observed.tolist() == pytest.approx([means[True], means[False]])
    assert found.differences["a"] == pytest.approx(1)
    assert found.note == "compared within the 400 of 4,000 rows that could have been chosen"


def test_with_every_candidate_selected_there_is_no_rest(context):
    found = describe(context, DRAWN, 0, DRAWN)
    assert found.text == "All rows that could be chosen are selected."
    assert np.isnan(found.outcomes.prediction["rest"])


@pytest.mark.parametrize("features", [[1, 2], []])
def test_other_features_are_never_named(context, features):
    found = describe(context, (X.a > 0).to_numpy(), 0, features=features)
    assert found.query is None
    assert sorted(found.differences.index) == list(X.columns[features])
