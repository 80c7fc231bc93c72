"""Models that do not add up, and CatBoost's combined categories: read, and checked against brute force."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import xai_widgets as xw
from tests.support import oracles
from tests.support.zoo import LGB, TARGETS, WORDS, XGB, Cat, table
from xai_widgets.models.model import Model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
boosted = LGB("Classifier")


def members():
    return [("a", boosted()), ("b", make_pipeline(StandardScaler(), LogisticRegression()))]


NOT_ADDING_UP = {
    "probability": (boosted, "two"),
    "softmax": (XGB("Classifier"), "three"),
    "logistic": (LogisticRegression, "two"),
    "folds": (lambda: CalibratedClassifierCV(boosted(), cv=3), "two"),
    "isotonic folds": (lambda: CalibratedClassifierCV(boosted(), method="isotonic", cv=2), "three"),
    "folds of a kernel machine": (lambda: CalibratedClassifierCV(SVC(), cv=2), "two"),
    "soft vote": (lambda: VotingClassifier(members(), voting="soft", weights=[1, 3]), "three"),
    "stack": (lambda: StackingClassifier(members(), cv=2), "two"),
}


@pytest.fixture
def asked_rows(monkeypatch):
    counts = []
    answers = Model.answers

    def counting(self, frame, scale="response"):
        counts.append(len(frame))
        return answers(self, frame, scale)

    monkeypatch.setattr(Model, "answers", counting)
    return counts


@pytest.mark.parametrize("name", NOT_ADDING_UP)
def test_probabilities_are_exact_with_few_calls(name, asked_rows):
    make, target = NOT_ADDING_UP[name]
    X, signal = table("numbers")
    model = make().fit(X, TARGETS[target](signal))
    background = X[-40:]
    ex = xw.explain(model, X[:60], background=background, output=1)
    result = ex.shap(scale="response")
    assert result.exact and result.note.startswith("by sets of columns")
    assert sum(asked_rows) < 60 * 40 * 2**5 / 10
    worth = oracles.background_worth(lambda rows: model.predict_proba(rows)[:, 1], X, 3, background)
    assert_allclose(result.values.iloc[3], oracles.shapley(worth, 5), atol=2e-6)
    pairs = ex.shap_interactions([3], scale="response")
    assert_allclose(pairs.values[0], oracles.shapley_interactions(worth, 5), atol=2e-6)


def test_sampling_on_our_reading_equals_sampling_by_calls(asked_rows):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 24))).add_prefix("x")
    model = boosted().fit(X, X.x0 * X.x1 + X.iloc[:, 2:].sum(axis=1) > 0)
    read = xw.explain(model, X).shap(range(6), scale="response")
    assert not read.exact and sum(asked_rows) < 10_000
    called = xw.explain(lambda rows: model.predict_proba(rows), X).shap(range(6))
    assert_allclose(read.values, called.values, atol=1e-6)
    assert_allclose(read.stderr, called.stderr, atol=1e-6)


@pytest.mark.parametrize(("target", "in_pipeline"), [("two", False), ("three", False), ("two", True)])
def test_combined_categories_are_exact_also_for_unseen_ones(target, in_pipeline):
    X, signal = table("words")
    signal = signal + 3 * ((X.colour == "red") == (X["size"] == "M"))
    trees = Cat("Classifier", cat_features=WORDS, iterations=200, depth=3, one_hot_max_size=0)()
    model = make_pipeline(FunctionTransformer(), trees) if in_pipeline else trees
    model.fit(X, TARGETS[target](signal - signal.median()))
    rows = X[:12].assign(colour=["new", *X.colour[1:12]])
    result = xw.explain(model, rows, output=1).shap()
    assert "combine several columns" in result.note and result.method == "tree"

    def raw(frame):
        scores = trees.predict(frame, "RawFormulaVal")
        return scores if scores.ndim == 1 else scores[:, 1]

    for row in (0, 1):
        expected = oracles.shapley(oracles.background_worth(raw, rows, row, rows), 5)
        assert_allclose(result.values.iloc[row], expected, atol=1e-9)
