"""SHAP on models as people deploy them, beside the same members alone and the model's own `predict`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import category_encoders
import lightgbm
import numpy as np
import shap
import xgboost
from catboost import CatBoostClassifier
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC

import xai_widgets as xw

from .measure import THREADS, Line, census, explain, race, seconds, timed, timed_in_turns

ROWS = 4_000


def exact_shap(ex: xw.Explainer) -> None:
    result = ex.shap()
    assert result.exact and not result.note, result.caption


METHODS: dict[str, Callable[[xw.Explainer], Any]] = {
    "SHAP": exact_shap,
    "interactions": lambda ex: ex.shap_interactions(),
    "ICE": lambda ex: ex.ice(ex.X.columns[0]),
    "two-way PDP": lambda ex: ex.pdp(list(ex.X.columns[[0, 3]])),
}


def beside_members(
    name: str, model: Any, members: list[Any], X: Any, members_input: Any = None, **options: Any
) -> Line:
    """The target holds for each method. `members_input` is X after the model's steps."""
    given = X if members_input is None else members_input

    def apply(method: Callable[[xw.Explainer], Any], each: Any, table: Any) -> Any:
        return method(explain(each, table, **options))

    times = {}
    for label, method in METHODS.items():
        calls = [partial(apply, method, model, X), *(partial(apply, method, each, given) for each in members)]
        wrapped, *each_alone = timed_in_turns(calls)
        times[label] = (wrapped, sum(each_alone))
    ratios = {label: wrapped / bare for label, (wrapped, bare) in times.items()}
    ours, alone = times["SHAP"]
    result = ", ".join(f"{label} {ratio:.1f}×" for label, ratio in ratios.items())
    against = f"its members alone {seconds(alone)}"
    return Line(name, seconds(ours), against, result, "2×", max(ratios.values()) <= 2)


def beside_predict(
    name: str, model: Any, X: Any, most: int | None, rows: int = 1_000, **options: Any
) -> Line:
    explain(model, X).shap(X.index[:20], **options)
    ours = timed(lambda: explain(model, X).shap(X.index[:rows], **options), 2)[0] / rows
    predict = timed(lambda: getattr(model, "predict", model)(X))[0] / len(X)
    against = f"`predict` {1e6 * predict:.2g} µs a row"
    ratio = f"{ours / predict:,.0f}× its time"
    return Line(
        name,
        f"{seconds(ours)} a row",
        against,
        ratio,
        f"{most:,}×" if most else "",
        ours <= (most or 0) * predict,
    )


def run() -> Iterator[Line]:
    X, y = (part[:ROWS] for part in census())
    classifier = lightgbm.LGBMClassifier(verbose=-1, n_jobs=THREADS)
    regressor = lightgbm.LGBMRegressor(verbose=-1, n_jobs=THREADS)

    tuned = TunedThresholdClassifierCV(classifier).fit(X, y)
    yield beside_members("LightGBM with a tuned threshold", tuned, [tuned.estimator_], X)
    calibrated = CalibratedClassifierCV(classifier, method="isotonic", ensemble=False).fit(X, y)
    yield beside_members(
        "LightGBM, calibrated", calibrated, [calibrated.calibrated_classifiers_[0].estimator], X
    )
    logged = TransformedTargetRegressor(regressor, func=np.log1p, inverse_func=np.expm1).fit(X, y)
    yield beside_members("LightGBM on a transformed target", logged, [logged.regressor_], X)
    bag = ensemble.BaggingClassifier(random_state=0).fit(X, y)
    yield beside_members("Bagging of 10 trees", bag, bag.estimators_, X.to_numpy())
    forest = ensemble.RandomForestRegressor(30, max_depth=8, random_state=0)
    stack = ensemble.StackingRegressor([("a", regressor), ("b", forest), ("c", Ridge())]).fit(X, y)
    yield beside_members(
        "A stack of LightGBM, a forest and a line", stack, stack.estimators_, X, background=X[:100]
    )

    words = xw.datasets.census_income()[0][:ROWS]
    yield from probed_step(words, y)

    yield beside_predict("An RBF `SVC`", make_pipeline(StandardScaler(), SVC()).fit(X, y), X, 330, rows=64)
    yield from without_adding_up(classifier, X, y)
    yield combined_categories(words, y)


def probed_step(X: Any, y: Any) -> Iterator[Line]:
    name = "`category_encoders` before XGBoost"
    booster = xgboost.XGBClassifier(n_jobs=THREADS)
    known_step = make_column_transformer(
        (TargetEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    known = make_pipeline(known_step, clone(booster)).fit(X, y)
    probed = make_pipeline(category_encoders.TargetEncoder(), booster).fit(X, y)
    encoder = probed[0]
    yield beside_members(name, probed, [booster], X, encoder.transform(X))

    ours, theirs, listed, whole, one_row = timed_in_turns(
        [
            lambda: exact_shap(explain(probed, X)),
            lambda: shap.TreeExplainer(booster).shap_values(encoder.transform(X)),
            lambda: exact_shap(explain(known, X)),
            lambda: encoder.transform(X),
            lambda: encoder.transform(X[:1]),
        ]
    )
    yield race("The same, beside shap on the encoded table", ours, {"shap": theirs}, None)
    against = f"behind scikit-learn's `TargetEncoder` {seconds(listed)}"
    ratio = f"{ours / listed:.1f}× its time"
    yield Line("The same, beside a step that needs no probing", seconds(ours), against, ratio)
    calls = f"{seconds(whole)} for the table, {seconds(one_row)} for one row"
    yield Line("One call of that encoder", "", calls, "")


def without_adding_up(classifier: Any, X: Any, y: Any) -> Iterator[Line]:
    line = make_pipeline(StandardScaler(), LogisticRegression())
    members = [("a", classifier), ("b", line)]
    models = {
        "LightGBM's probability": classifier,
        "Five calibrated folds of LightGBM": CalibratedClassifierCV(classifier),
        "A soft vote of LightGBM and a line": ensemble.VotingClassifier(members, voting="soft"),
        "A stacked classifier of the two": ensemble.StackingClassifier(members),
    }
    for name, model in models.items():
        yield beside_predict(name, model.fit(X, y), X, 1_000, scale="response")
    line.fit(X, y)
    yield beside_predict("Logistic regression's probability", line, X, None, scale="response")
    yield beside_predict("The same as a black box", lambda rows: line.predict_proba(rows), X, None, rows=200)


def combined_categories(X: Any, y: Any) -> Line:
    words = list(X.select_dtypes(exclude="number"))
    X = X.astype(dict.fromkeys(words, object)).fillna("missing")
    model = CatBoostClassifier(cat_features=words, verbose=0, allow_writing_files=False).fit(X, y)
    explain(model, X).shap(X.index[:20])
    ours = timed(lambda: explain(model, X).shap(X.index[:1_000]), 2)[0] / 1_000
    called = timed(lambda: explain(lambda rows: model.predict_proba(rows), X).shap(X.index[:40]), 1)[0] / 40
    return race(
        "A row of default CatBoost, whose splits combine categories", ours, {"by calls": called}, None
    )
