"""Prints what scikit-learn, SciPy, pandas and xai_widgets compute for the inputs of the TypeScript's unit tests."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyClassifier

import xai_widgets as xw
from xai_widgets.data.features import Feature

Fixture = dict[str, Any]


class GivenScores(DummyClassifier):
    """A classifier whose probability is its input."""

    def predict_proba(self, X: pd.DataFrame) -> Any:
        return np.column_stack([1 - X.score, X.score])

    def predict(self, X: pd.DataFrame) -> Any:
        return (X.score >= 0.5).astype(int).to_numpy()


def ranking(decimals: int, sharpness: float) -> Fixture:
    random = np.random.default_rng(decimals)
    scores = random.uniform(size=300).round(decimals)
    truth = (random.uniform(size=300) < scores**sharpness).astype(float)
    known = random.uniform(size=300) > 0.1
    y = truth[known].astype(int)
    X = pd.DataFrame({"score": scores[known]})
    evaluation = xw.explain(GivenScores().fit(X, y), X, y).evaluate()
    cutoff = float(np.sort(X.score)[150])
    flagged = (X.score >= cutoff).astype(int)
    costs = [[1, 1], [1, 7], [5, 1], [1, 0], [0, 1]]
    return {
        "scores": scores,
        "truth": np.where(known, truth, np.nan),
        "auc": metrics.roc_auc_score(y, X.score),
        "evenRowsAuc": metrics.roc_auc_score(truth[::2][known[::2]], scores[::2][known[::2]]),
        "averagePrecision": metrics.average_precision_score(y, X.score),
        "ks": stats.ks_2samp(X.score[y == 1], X.score[y == 0]).statistic,
        "ksCutoff": evaluation.ks_cutoff,
        "cheapest": [[pair, evaluation.cheapest_cutoff(*pair)] for pair in costs],
        "cutoff": cutoff,
        "confusion": metrics.confusion_matrix(y, flagged).ravel(),
        "precision": metrics.precision_score(y, flagged),
        "recall": metrics.recall_score(y, flagged),
        "specificity": metrics.recall_score(y, flagged, pos_label=0),
        "lift": metrics.precision_score(y, flagged) / y.mean(),
    }


def many_classes() -> Fixture:
    random = np.random.default_rng(0)
    actual = random.integers(-1, 4, 200)
    likeliest = np.where(random.uniform(size=200) < 0.5, np.abs(actual), random.integers(0, 4, 200))
    known = actual >= 0
    return {
        "actual": actual,
        "likeliest": likeliest,
        "confusion": metrics.confusion_matrix(actual[known], likeliest[known]).ravel(),
        "precision": metrics.precision_score(actual[known], likeliest[known], average=None),
        "recall": metrics.recall_score(actual[known], likeliest[known], average=None),
    }


def errors(count: int) -> Fixture:
    random = np.random.default_rng(count)
    truth = random.lognormal(size=count)
    predictions = truth + random.normal(0.3, 1, count)
    misses = predictions - truth
    return {
        "predictions": [*predictions, 5],
        "truth": [*truth, np.nan],
        "mae": metrics.mean_absolute_error(truth, predictions),
        "maeInterval": list(stats.ttest_1samp(np.abs(misses), 0).confidence_interval()),
        "bias": misses.mean(),
        "biasInterval": list(stats.ttest_1samp(misses, 0).confidence_interval()),
        "rmse": metrics.mean_squared_error(truth, predictions) ** 0.5,
        "r2": metrics.r2_score(truth, predictions),
    }


def shap() -> Fixture:
    """Column 0's push depends on column 2, and rows 0 to 39 are the candidates."""
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 12))
    values = X * random.uniform(0.1, 3, 12)
    values[:, 0] = X[:, 0] * np.sign(X[:, 2])
    sizes = pd.DataFrame(np.abs(values))
    mask = X[:, 1] > 0
    order = random.permutation(120)
    by_side = sizes[:40].groupby(mask[:40]).mean()
    return {
        "X": X.T,
        "values": values,
        "byImportance": sizes.mean().sort_values(ascending=False).index.to_numpy(),
        "mask": mask.astype(int),
        "selected": by_side.loc[True].to_numpy(),
        "rest": by_side.loc[False].to_numpy(),
        "order": order,
        "sliceMeans": values[order].reshape(8, 15, 12).mean(axis=1),
    }


def quantiles() -> Fixture:
    values = np.random.default_rng(0).lognormal(size=500)
    return {"values": values, "classes": pd.qcut(values, 5, labels=False)}


def surface() -> Fixture:
    """The surface is a + 2b + ab on whole numbers, with each one-way dependence averaged over the rows."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"a": random.integers(0, 3, 200), "b": random.integers(0, 4, 200)})
    rows["y"] = np.where(random.uniform(size=200) < 0.1, np.nan, random.normal(size=200))
    a, b = np.meshgrid(np.arange(3), np.arange(4), indexing="ij")
    product = (a - rows.a.mean()) * (b - rows.b.mean())
    return {
        "rows": {name: values.to_numpy() for name, values in rows.items()},
        "values": a + 2 * b + a * b,
        "aMeans": [(value + 2 * rows.b + value * rows.b).mean() for value in range(3)],
        "bMeans": [(rows.a + 2 * value + rows.a * value).mean() for value in range(4)],
        "interaction": product - rows.a.cov(rows.b, ddof=0),
        "counts": pd.crosstab(rows.a, rows.b).to_numpy(),
        "observed": rows.pivot_table("y", "a", "b").to_numpy(),
        "centre": (rows.a + 2 * rows.b + rows.a * rows.b).mean(),
    }


def texts() -> Fixture:
    numbers = [0.00123456, 0.98765, 3.14159, -27.1828, 99.4, 1234.56, -9876543.21]
    dates = pd.Series(
        pd.to_datetime(["1969-07-20", "2024-02-29 13:45", "2001-09-09 01:46:40"], format="ISO8601")
    )
    places = Feature("when", (0,), dates.to_frame()).numbers()
    written = [str(date).removesuffix(" 00:00:00").removesuffix(":00") for date in dates]
    return {
        "numbers": [[x, f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}"] for x in numbers],
        "percents": [[x, f"{x:.0%}"] for x in (0, 0.126, 0.5, 0.874, 1)],
        "tails": [[x, f"{x:.1%}"] for x in (0.0012, 0.0456, 0.9123, 0.9987)],
        "dates": list(zip(places, written, strict=True)),
    }


def fixtures() -> Fixture:
    shares = [(0, 1), (0, 20), (7, 20), (20, 20), (333, 10_000)]
    return {
        "rankings": [ranking(decimals=1, sharpness=1), ranking(decimals=8, sharpness=4)],
        "manyClasses": many_classes(),
        "errors": [errors(count) for count in (2, 5, 6, 400)],
        "wilson": [[*pair, list(stats.binomtest(*pair).proportion_ci(method="wilson"))] for pair in shares],
        "student": [[degrees, stats.t.ppf(0.975, degrees)] for degrees in (*range(1, 31), 100, 100_000)],
        "shap": shap(),
        "quantiles": quantiles(),
        "surface": surface(),
        "texts": texts(),
    }


if __name__ == "__main__":
    print(json.dumps(fixtures(), default=lambda array: array.tolist()))
