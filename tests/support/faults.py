"""Faults planted in real tables, for the tests and the benchmark of `findings`."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets

import xai_widgets as xw


def _sklearn_table(load):
    X, y = load(return_X_y=True, as_frame=True)
    return X, y


def census():
    X, y = xw.datasets.census_income()
    return X[:8_000], (y[:8_000] == ">50K").astype(int)


def diabetes():
    X, y = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return X, y


# Each table, with a column of numbers that matters in it.
TABLES = {
    "census income": (census, "age"),
    "heart disease": (xw.datasets.heart_disease, "max_heart_rate"),
    "breast cancer": (lambda: _sklearn_table(datasets.load_breast_cancer), "worst texture"),
    "diabetes": (diabetes, "bmi"),
    "wine": (lambda: _sklearn_table(datasets.load_wine), "proline"),
}
GRAVE_KINDS = {"leak", "identifier", "placeholder", "out_of_range", "unseen_category"}


class Case:
    """A table that is split into rows to fit on and rows to explain. A fault changes it, and returns its column."""

    def __init__(self, table, seed):
        load, self.column = TABLES[table]
        X, self.y = load()
        self.X = X.copy()
        self.random = np.random.default_rng(seed)
        self.is_new = self.random.random(len(X)) < 0.4
        self.is_amount = self.y.nunique() > 10
        self.also_fitted = np.zeros(len(X), bool)
        self.fitted_y = None
        self.weights = None

    def some(self, share):
        return self.random.random(len(self.X)) < share

    def explainer(self):
        X = self.X.apply(lambda column: column if column.dtype.kind in "iufb" else column.astype("category"))
        y = self.y if self.fitted_y is None else self.fitted_y
        is_fitted = ~self.is_new | self.also_fitted
        kind = LGBMRegressor if self.is_amount else LGBMClassifier
        model = kind(
            n_estimators=60,
            num_leaves=8,
            learning_rate=0.08,
            min_child_samples=10,
            colsample_bytree=0.6,
            verbose=-1,
        )
        model.fit(
            X[is_fitted],
            y[is_fitted],
            sample_weight=None if self.weights is None else self.weights[is_fitted],
        )
        return xw.explain(model, X[self.is_new], self.y[self.is_new], reference=X[is_fitted])


def leak(case):
    case.X["paid"] = (case.y + case.random.normal(0, case.y.std() / 6, len(case.y))) * 100
    return "paid"


def leak_by_missing(case):
    is_high = case.y > (case.y.median() if case.is_amount else 0)
    case.X["closed"] = pd.Series(case.random.normal(size=len(case.y))).where(is_high ^ case.some(0.02))
    return "closed"


def identifier(case):
    case.X["record"] = 1_000 + case.random.permutation(len(case.X))
    return "record"


def placeholder(case):
    case.X.loc[case.some(0.06), case.column] = case.random.choice([-999, -1, 99_999])
    return case.column


def out_of_range(case):
    case.X.loc[case.some(0.08) & case.is_new, case.column] *= 100
    return case.column


def unseen_category(case):
    bands = pd.qcut(case.X.pop(case.column), 4, labels=list("abcd")).astype(object)
    case.X["band"] = bands.mask(case.some(0.08) & case.is_new, "e")
    return "band"


def twins(case):
    own = case.X[case.column]
    case.X["copy"] = 2.54 * (own + case.random.normal(0, own.std() / 20, len(own)))
    return "copy"


def weak_spot(case):
    is_hit = case.is_new & (case.X[case.column] > case.X[case.column].quantile(0.7))
    case.fitted_y = case.y
    case.y = case.y.mask(
        is_hit, case.y + 3 * case.y.std() if case.is_amount else (case.y + 1) % case.y.nunique()
    )
    return case.column


def miscalibrated(case):
    if case.is_amount:
        case.fitted_y = 1.4 * case.y
    else:  # as when one class is oversampled among noisy labels
        case.fitted_y = case.y.mask(case.some(0.45), 1)


def seen_rows(case):
    case.also_fitted = case.some(0.2)


FAULTS = {
    "leak": [leak, leak_by_missing],
    **{
        each.__name__: [each]
        for each in (
            identifier,
            placeholder,
            out_of_range,
            unseen_category,
            twins,
            weak_spot,
            miscalibrated,
            seen_rows,
        )
    },
}


def is_found(findings, kind, column):
    return any(column is None or column in columns for columns in findings["columns"][findings.kind == kind])
