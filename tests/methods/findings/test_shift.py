"""A shift against the model's own mean predictions, and against closed forms."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.linear_model import LinearRegression

import xai_widgets as xw

RANDOM = np.random.default_rng(0)


def table(count, a=0, b=0, ignored=0):
    frame = pd.DataFrame(RANDOM.normal([a, b, ignored], 1, (count, 3)), columns=["a", "b", "ignored"])
    return frame.assign(kind=pd.Categorical(RANDOM.choice(list("xy"), count)))


BEFORE = table(700)
NOW = table(450, a=1, b=-0.3, ignored=50)
WEIGHTS = RANDOM.random(450)


def test_trees_split_the_change_in_log_odds_and_an_ignored_drift_is_last():
    model = LGBMClassifier(n_estimators=20, verbose=-1).fit(
        BEFORE.assign(ignored=0.0), BEFORE.a + BEFORE.b + (BEFORE.kind == "x") > 0.5
    )
    reference = BEFORE[BEFORE.columns[::-1]].astype({"kind": object})
    found = xw.explain(model, NOW, sample_weight=WEIGHTS, reference=reference).shift()
    now, before = (model.predict(rows, raw_score=True) for rows in (NOW, BEFORE))
    assert found.values.sum() == pytest.approx(np.average(now, weights=WEIGHTS) - before.mean())
    assert found.values.index.tolist() == ["a", "b", "kind", "ignored"] and found.values["ignored"] == 0
    assert found.units == "log-odds" and found.stderr is None and found.values["a"] > 0 > found.values["b"]


@pytest.mark.parametrize("is_called", [False, True])
def test_a_linear_model_gives_slope_times_drift(is_called):
    now, before = (rows.drop(columns="kind") for rows in (NOW, BEFORE))
    model = LinearRegression().fit(before, before @ [2, 3, 0])
    found = xw.explain(
        (lambda rows: rows @ [2, 3, 0]) if is_called else model, now, sample_weight=WEIGHTS
    ).shift(before)
    drift = np.average(now, axis=0, weights=WEIGHTS) - before.mean()
    np.testing.assert_allclose(found.values[now.columns], drift * [2, 3, 0], atol=1e-9)


def test_an_interaction_is_shared_within_the_standard_errors():
    before = BEFORE.assign(a=1.0, b=2.0)
    found = xw.explain(lambda rows: rows.a * rows.b, NOW.assign(a=3.0, b=7.0)).shift(before)
    assert found.values.sum() == pytest.approx(19) == found.mean - found.reference_mean
    assert abs(found.values["a"] - 2 * (2 + 7) / 2) < 3 * found.stderr["a"] < 0.5


def test_it_asks_for_a_reference_with_the_same_columns():
    ex = xw.explain(lambda rows: rows.a, NOW)
    assert not ex.shift(NOW).values.any()
    with pytest.raises(ValueError, match="reference=X_train"):
        ex.shift()
    with pytest.raises(ValueError, match="reference lacks columns that X has: 'b'"):
        ex.shift(BEFORE.drop(columns="b"))
