"""Models and tables as people have them, each with the model's own way to its raw score and response."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from scipy.special import expit
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union

ROWS = 400
NUMBERS = ["age", "dose", "visits"]
WORDS = ["colour", "size"]


def table(kind):
    random = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "age": random.normal(40, 12, ROWS),
            "colour": random.choice(
                ["red", "grün", "blue", "青", "rare"], ROWS, p=[0.3, 0.3, 0.2, 0.18, 0.02]
            ),
            "dose": random.normal(size=ROWS).round(1) * (random.random(ROWS) < 0.8),
            "size": random.choice(["S", "M", "L"], ROWS),
            "visits": random.poisson(3, ROWS),
        }
    )
    signal = (X.age - 40) / 12 * (X["size"] == "M") + X.dose * X.colour.isin(["red", "青"]) + X.visits / 3
    signal += (X.colour == "blue") - 0.7 * (X["size"] == "L") + random.normal(0, 0.3, ROWS)
    if "gaps" in kind:
        gaps = random.random((2, ROWS)) < 0.15
        signal += np.where(gaps[0], 1.0, 0.0) - np.where(gaps[1], 1.0, 0.0)
        X["dose"] = X.dose.mask(gaps[0])
        X["colour"] = X.colour.mask(gaps[1])
    if "categories" in kind:
        X["colour"] = pd.Categorical(X.colour, ["red", "青", "rare", "grün", "blue"])
        X["size"] = pd.Categorical(X["size"], ["S", "M", "L"], ordered="ordered" in kind)
    elif "words" not in kind:
        X[WORDS] = X[WORDS].apply(lambda column: column.astype("category").cat.codes.mask(column.isna()))
    return X, signal - signal.mean()


TARGETS = {
    "number": lambda s: s,
    "positive": lambda s: np.exp(s / 2),
    "share": lambda s: expit(s),
    "two": lambda s: (s > 0).astype(int),
    "yes/no": lambda s: pd.Series(np.where(s > 0, "yes", "no")),
    "three": lambda s: pd.qcut(s, 3, labels=False),
    "pair": lambda s: np.column_stack([s, s**2]),
    "labels": lambda s: np.column_stack([s > 0, s.abs() > 0.7]).astype(int),
}


def final_of(model):
    model = getattr(model, "best_estimator_", model)
    return final_of(model[-1]) if isinstance(model, Pipeline) else model


def own_response(model, X):
    if isinstance(model, xgb.Booster):
        return model.predict(xgb.DMatrix(X, enable_categorical=True))
    for name in ("predict_proba", "decision_function", "predict"):
        if hasattr(model, name):
            answer = getattr(model, name)(X)
            return np.hstack(answer) if isinstance(answer, list) else answer
    return model(X)


def own_raw(model, X):
    if isinstance(model, xgb.Booster):
        return model.predict(xgb.DMatrix(X, enable_categorical=True), output_margin=True)
    model = getattr(model, "best_estimator_", model)
    final = final_of(model)
    if isinstance(final, xgb.XGBModel):
        return model.predict(X, output_margin=True)
    if isinstance(final, lgb.LGBMModel | lgb.Booster):
        return model.predict(X, raw_score=True)
    if isinstance(final, catboost.CatBoost):
        return model.predict(X, prediction_type="RawFormulaVal")
    return model.decision_function(X) if hasattr(model, "decision_function") else own_response(model, X)


def log_prediction(model, X):
    return np.log(model.predict(X))


def mean_of_six_rounds(model, X):
    return model.predict(X, raw_score=True) / 6


@dataclass
class Case:
    """A model, the target and table that it is fitted on, and the method and units that SHAP must report."""

    make: Callable
    target: str = "number"
    data: str = "numbers"
    method: str = "tree_path"
    units: str = "prediction"
    raw: Callable = own_raw
    fit: Callable = lambda model, X, y: model.fit(X, y)
    ice: str | None = None
    change: Callable = lambda X: X
    """Turns the training table into the one that is explained."""
    has_path_oracle: bool = True

    def build(self):
        X, signal = table(self.data)
        model = self.fit(self.make(), X, TARGETS[self.target](signal))
        return model, self.change(X.iloc[:40].copy())


def XGB(kind="Regressor", **options):
    return lambda: getattr(xgb, f"XGB{kind}")(**{"n_estimators": 6, "max_depth": 4} | options)


def LGB(kind="Regressor", **options):
    small = {
        "n_estimators": 6,
        "num_leaves": 12,
        "min_child_samples": 4,
        "min_data_per_group": 4,
        "verbose": -1,
    }
    return lambda: getattr(lgb, f"LGBM{kind}")(**small | options)


def Cat(kind="Regressor", **options):
    small = {"iterations": 6, "depth": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return lambda: getattr(catboost, f"CatBoost{kind}")(**small | options)


def Sk(name, **options):
    home = next(module for module in (ensemble, tree, linear_model, svm) if hasattr(module, name))
    small = {"n_estimators": 4, "max_depth": 6, "random_state": 0, "max_iter": 6 if "Hist" in name else 2000}
    accepted = signature(getattr(home, name)).parameters
    return lambda: getattr(home, name)(**{k: v for k, v in small.items() if k in accepted} | options)


def piped(numbers, words, final, **options):
    def make():
        columns = make_column_transformer((numbers(), NUMBERS), (words(), WORDS), **options)
        return make_pipeline(columns, final())

    return make


def chained(*steps):
    return lambda: make_pipeline(*(step() for step in steps))


def one_hot(**options):
    return lambda: preprocessing.OneHotEncoder(**options)


def imputed(**options):
    return chained(lambda: SimpleImputer(**options), preprocessing.StandardScaler)


def stopped_early(**options):
    def fit(model, X, y):
        noise = np.random.default_rng(0).normal(0, 1.5, len(y))
        return model.fit(X[:250], (y + noise)[:250], eval_set=[(X[250:], y[250:])], **options)

    return fit


def weighted(model, X, y):
    return model.fit(X, y, sample_weight=1 + X.visits.to_numpy())


def without_cross_fitting(model, X, y):
    """Cross-fitted encodings make leaves that no row reaches, and the path oracle needs a row for each."""
    model.fit(X, y)
    model[-1].fit(model[:-1].transform(X), y)
    return model


def booster_of(fit=lambda model, X, y: model.fit(X, y)):
    def fit_and_unwrap(model, X, y):
        fit(model, X, y)
        return model.get_booster() if isinstance(model, xgb.XGBModel) else model.booster_

    return fit_and_unwrap


def reordered(X):
    return X.assign(colour=X.colour.cat.reorder_categories(sorted(X.colour.cat.categories)))


def unseen(X):
    colour = X.colour.cat.add_categories("new")
    return X.assign(colour=colour.mask(X.index % 7 == 0, "new"))


def new_gaps(X):
    return X.assign(dose=X.dose.mask(X.index % 4 == 0))


class Swap(preprocessing.StandardScaler):
    """Looks like a scaler, and mixes its columns."""

    def transform(self, X):
        scaled = super().transform(X)
        return scaled + scaled[:, ::-1] * (scaled > 1)


P = preprocessing
forest = Sk("RandomForestRegressor")
ordinal = P.OrdinalEncoder


def through():
    return "passthrough"


logistic = Sk("LogisticRegression")
words = "words gaps"
gaps = "numbers gaps"
categories = "categories gaps"

ZOO = {
    "tree": Case(Sk("DecisionTreeRegressor", max_depth=None)),
    "tree, string classes": Case(Sk("DecisionTreeClassifier"), "yes/no", gaps, units="probability"),
    "tree, one leaf": Case(Sk("DecisionTreeRegressor", min_samples_split=1000)),
    "tree, best first": Case(Sk("DecisionTreeRegressor", max_leaf_nodes=20)),
    "extra tree": Case(Sk("ExtraTreeRegressor"), data=gaps),
    "forest": Case(forest, data=gaps),
    "forest, weights": Case(forest, fit=weighted),
    "forest, gaps only later": Case(forest, change=new_gaps),
    "forest, three classes": Case(Sk("RandomForestClassifier"), "three", units="probability"),
    "forest, two outputs": Case(forest, "pair"),
    "forest, two labels": Case(Sk("RandomForestClassifier"), "labels", units="probability"),
    "extra trees": Case(Sk("ExtraTreesClassifier"), "two", gaps, units="probability"),
    "gb": Case(Sk("GradientBoostingRegressor")),
    "gb, huber": Case(Sk("GradientBoostingRegressor", loss="huber", subsample=0.7)),
    "gb, two classes": Case(Sk("GradientBoostingClassifier"), "yes/no", units="log-odds"),
    "gb, exponential": Case(
        Sk("GradientBoostingClassifier", loss="exponential"), "two", units="log-odds ÷ 2"
    ),
    "gb, three classes": Case(Sk("GradientBoostingClassifier"), "three", units="logit"),
    "gb, early stop": Case(Sk("GradientBoostingRegressor", n_estimators=99, n_iter_no_change=1, tol=0.05)),
    "gb, zero init": Case(Sk("GradientBoostingRegressor", init="zero")),
    "gb, custom init": Case(Sk("GradientBoostingRegressor", init=linear_model.Ridge()), method="exact"),
    "hgb": Case(Sk("HistGradientBoostingRegressor"), data=gaps),
    "hgb, categories": Case(
        Sk("HistGradientBoostingClassifier"), "two", categories, change=reordered, units="log-odds"
    ),
    "hgb, unseen category": Case(Sk("HistGradientBoostingRegressor"), data=categories, change=unseen),
    "hgb, coded categories": Case(
        Sk("HistGradientBoostingRegressor", categorical_features=[1, 3]), data=gaps
    ),
    "hgb, three classes": Case(Sk("HistGradientBoostingClassifier"), "three", categories, units="logit"),
    "hgb, poisson": Case(
        Sk("HistGradientBoostingRegressor", loss="poisson"), "positive", units="log", raw=log_prediction
    ),
    "hgb, early stop": Case(Sk("HistGradientBoostingRegressor", max_iter=50, early_stopping=True, tol=0.05)),
    "xgb": Case(XGB(), data=gaps),
    "xgb, two classes": Case(XGB("Classifier"), "two", gaps, units="log-odds"),
    "xgb, three classes": Case(XGB("Classifier"), "three", units="logit"),
    "xgb, softmax": Case(XGB("Classifier", objective="multi:softmax"), "three", units="logit"),
    "xgb, categories": Case(XGB(enable_categorical=True, max_cat_to_onehot=1), data=categories),
    "xgb, one-hot splits": Case(XGB(enable_categorical=True, max_cat_to_onehot=9), data=categories),
    "xgb, dart": Case(XGB(booster="dart", rate_drop=0.5), data=gaps),
    "xgb, forest": Case(XGB("RFClassifier"), "three", units="logit"),
    "xgb, early stop": Case(XGB(n_estimators=60, early_stopping_rounds=3), fit=stopped_early(verbose=0)),
    "xgb, zero is missing": Case(XGB(missing=0)),
    "xgb, pruned": Case(XGB(tree_method="exact", gamma=3)),
    "xgb, weights": Case(XGB(), fit=weighted),
    "xgb, two outputs": Case(XGB(), "pair"),
    "xgb, vector leaves": Case(XGB(multi_strategy="multi_output_tree"), "pair"),
    "xgb, two labels": Case(XGB("Classifier"), "labels", units="log-odds"),
    "xgb, logistic": Case(XGB(objective="reg:logistic"), "share", units="log-odds"),
    **{
        f"xgb, {name}": Case(XGB(objective=name), "positive", units="log")
        for name in ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox")
    },
    **{
        f"xgb, {name}": Case(XGB(objective=name), "positive")
        for name in ("reg:absoluteerror", "reg:pseudohubererror", "reg:squaredlogerror")
    },
    "xgb, logitraw": Case(XGB(objective="binary:logitraw"), "two"),
    "xgb, hinge": Case(XGB(objective="binary:hinge"), "two", ice="brute", units="raw score"),
    "xgb, quantiles": Case(XGB(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9])),
    "xgb, ranker": Case(
        XGB("Ranker", objective="rank:pairwise"), "three", fit=lambda m, X, y: m.fit(X, y, qid=X.index // 20)
    ),
    "xgb, linear booster": Case(lambda: xgb.XGBRegressor(booster="gblinear", n_estimators=5), method="exact"),
    "xgb Booster": Case(
        XGB("Classifier", enable_categorical=True), "two", categories, fit=booster_of(), units="log-odds"
    ),
    "xgb Booster, three classes": Case(XGB("Classifier"), "three", fit=booster_of(), units="logit"),
    "xgb Booster, early stop": Case(
        XGB(n_estimators=60, early_stopping_rounds=3), fit=booster_of(stopped_early(verbose=0))
    ),
    "lgb": Case(LGB(), data=gaps),
    "lgb, gaps only later": Case(LGB(), change=new_gaps),
    "lgb, zero is missing": Case(LGB(zero_as_missing=True), data=gaps),
    "lgb, two classes": Case(LGB("Classifier"), "yes/no", units="log-odds"),
    "lgb, steep sigmoid": Case(LGB("Classifier", sigmoid=2.5), "two", units="log-odds ÷ 2.5"),
    "lgb, three classes": Case(LGB("Classifier"), "three", categories, units="logit"),
    "lgb, one against all": Case(LGB("Classifier", objective="multiclassova"), "three", units="log-odds"),
    "lgb, categories": Case(LGB(), data=categories, change=reordered),
    "lgb, unseen category": Case(LGB(), data=categories, change=unseen),
    "lgb, ordered category": Case(LGB(), data="ordered categories"),
    "lgb, coded categories": Case(
        LGB(), data=gaps, fit=lambda m, X, y: m.fit(X, y, categorical_feature=WORDS)
    ),
    "lgb, dart": Case(LGB(boosting_type="dart", drop_rate=0.5)),
    "lgb, forest": Case(
        LGB("Classifier", boosting_type="rf", subsample=0.6, subsample_freq=1),
        "two",
        raw=mean_of_six_rounds,
        units="log-odds",
    ),
    "lgb, early stop": Case(
        LGB(n_estimators=60, learning_rate=0.5),
        fit=stopped_early(callbacks=[lgb.early_stopping(3, verbose=False)]),
    ),
    "lgb, one leaf": Case(LGB(min_child_samples=300)),
    "lgb, poisson": Case(LGB(objective="poisson"), "positive", units="log"),
    "lgb, tweedie": Case(LGB(objective="tweedie"), "positive", units="log"),
    "lgb, square root": Case(LGB(reg_sqrt=True), units="square root"),
    "lgb, softplus": Case(LGB(objective="cross_entropy_lambda"), "share", units="raw score"),
    "lgb, linear leaves": Case(LGB(linear_tree=True), method="exact"),
    "lgb Booster": Case(LGB("Classifier"), "two", categories, fit=booster_of(), units="log-odds"),
    "catboost": Case(Cat(depth=6), data=gaps),
    "catboost, gaps are high": Case(Cat(nan_mode="Max"), data=gaps),
    "catboost, gaps only later": Case(Cat(), change=new_gaps),
    "catboost, two classes": Case(Cat("Classifier", class_names=["yes", "no"]), "yes/no", units="log-odds"),
    "catboost, three classes": Case(Cat("Classifier"), "three", units="logit"),
    "catboost, poisson": Case(Cat(loss_function="Poisson"), "positive", units="log"),
    "catboost, two outputs": Case(Cat(loss_function="MultiRMSE"), "pair"),
    "catboost, depthwise": Case(Cat(grow_policy="Depthwise"), data=gaps),
    "catboost, depthwise, no gaps": Case(Cat(grow_policy="Depthwise")),
    "catboost, leafwise": Case(Cat("Classifier", grow_policy="Lossguide"), "three", units="logit"),
    "catboost, early stop": Case(
        Cat(iterations=60, learning_rate=0.8), fit=stopped_early(early_stopping_rounds=3)
    ),
    "catboost, one-hot": Case(Cat(cat_features=WORDS, one_hot_max_size=9), data="words"),
    "catboost, counters": Case(
        Cat(cat_features=WORDS, one_hot_max_size=3, max_ctr_complexity=1), data="words"
    ),
    "pipeline, one-hot": Case(piped(imputed(), one_hot(), forest), data=words),
    "pipeline, indicators": Case(
        piped(imputed(add_indicator=True), one_hot(drop="first"), XGB()), data=words
    ),
    "pipeline, infrequent": Case(piped(through, one_hot(min_frequency=20, drop="first"), LGB()), data=words),
    "pipeline, sparse into xgb": Case(
        piped(through, one_hot(), XGB("Classifier"), sparse_threshold=1), "two", words, units="log-odds"
    ),
    "pipeline, sparse into lgb": Case(piped(through, one_hot(), LGB(), sparse_threshold=1), data=words),
    "pipeline, sparse into forest": Case(piped(imputed(), one_hot(), forest, sparse_threshold=1), data=words),
    "pipeline, ordinal": Case(
        piped(P.RobustScaler, ordinal, Sk("HistGradientBoostingClassifier")),
        "yes/no",
        words,
        units="log-odds",
    ),
    "pipeline, target encoder": Case(
        piped(P.MinMaxScaler, P.TargetEncoder, Sk("RandomForestClassifier")),
        "three",
        words,
        units="probability",
        fit=without_cross_fitting,
    ),
    "pipeline, bins": Case(
        piped(lambda: P.KBinsDiscretizer(4, strategy="uniform"), ordinal, Cat()), data="words"
    ),
    "pipeline, ufunc": Case(piped(lambda: P.FunctionTransformer(np.arcsinh), ordinal, forest), data=words),
    "pipeline, union": Case(
        piped(lambda: make_union(SimpleImputer(), MissingIndicator()), ordinal, forest), data=words
    ),
    "pipeline, selector": Case(
        piped(imputed(), one_hot(), chained(lambda: SelectKBest(f_regression, k=6), forest)), data=words
    ),
    "pipeline, remainder": Case(
        chained(
            lambda: make_column_transformer(
                (P.OneHotEncoder(), ["size"]), ("drop", ["colour"]), remainder="passthrough"
            ),
            XGB(),
        ),
        data=words,
    ),
    "pipeline, nested frames": Case(
        chained(
            lambda: make_column_transformer(
                (ordinal(), WORDS), remainder="passthrough", verbose_feature_names_out=False
            ).set_output(transform="pandas"),
            lambda: make_column_transformer(
                (make_column_transformer((P.StandardScaler(), ["visits"]), remainder="passthrough"), NUMBERS),
                (P.OneHotEncoder(), WORDS),
            ),
            forest,
        ),
        data=words,
    ),
    "pipeline, function of one column": Case(
        chained(
            lambda: make_column_transformer(
                (P.FunctionTransformer(lambda age: np.c_[age, age % 10]), ["age"]), remainder="passthrough"
            ),
            forest,
        )
    ),
    "pipeline, pca": Case(piped(lambda: PCA(2), ordinal, forest), data="words", method="exact"),
    "pipeline, knn imputer": Case(piped(KNNImputer, ordinal, forest), data=words, method="exact"),
    "pipeline, custom function": Case(
        chained(lambda: P.FunctionTransformer(lambda X: X.assign(age=X.age * X.visits)), forest),
        method="exact",
    ),
    "pipeline, scaler's subclass": Case(chained(Swap, forest), method="exact"),
    "search": Case(
        lambda: GridSearchCV(piped(imputed(), one_hot(), XGB())(), {"xgbregressor__max_depth": [2, 3]}, cv=2),
        data=words,
    ),
    "frozen": Case(forest, fit=lambda model, X, y: FrozenEstimator(model.fit(X, y))),
    "linear": Case(Sk("LinearRegression"), method="linear"),
    "linear, two outputs": Case(Sk("Ridge"), "pair", method="linear"),
    "logistic": Case(
        piped(imputed(add_indicator=True), one_hot(), logistic),
        "yes/no",
        words,
        method="linear",
        units="log-odds",
    ),
    "logistic, three classes": Case(
        piped(imputed(), one_hot(), logistic, sparse_threshold=1),
        "three",
        words,
        method="linear",
        units="logit",
    ),
    "linear, splines": Case(
        piped(P.SplineTransformer, one_hot(), Sk("Ridge")), data="words", method="linear"
    ),
    "linear, products": Case(chained(P.PolynomialFeatures, Sk("Ridge")), method="exact"),
    "poisson": Case(
        piped(imputed(), one_hot(), Sk("PoissonRegressor")),
        "positive",
        words,
        method="linear",
        units="log",
        raw=log_prediction,
    ),
    "scores only": Case(Sk("LinearSVC"), "yes/no", method="linear", units="decision score"),
    "kernel scores only": Case(Sk("SVC"), "three", method="exact", units="decision score"),
    "neighbours": Case(KNeighborsClassifier, "three", method="exact", units="probability"),
    "calibrated": Case(
        lambda: CalibratedClassifierCV(XGB("Classifier")(), cv=2), "two", method="exact", units="probability"
    ),
    "stacked": Case(
        lambda: ensemble.StackingClassifier([("a", logistic()), ("b", Sk("RandomForestClassifier")())], cv=2),
        "two",
        method="exact",
        raw=own_response,
        units="probability",
    ),
    "function": Case(
        lambda: lambda X: X.age * X.colour.eq("red") + X.dose.fillna(3),
        data=words,
        method="exact",
        fit=lambda f, X, y: f,
    ),
}

if tuple(map(int, xgb.__version__.split(".")[:2])) >= (3, 4):
    ZOO["xgb, expectiles"] = Case(
        XGB(objective="reg:expectileerror", expectile_alpha=[0.2, 0.8]), ice="brute", units="raw score"
    )
    ZOO["xgb, reordered categories"] = Case(XGB(enable_categorical=True), data=categories, change=reordered)

if "categorical_features" in signature(tree.DecisionTreeRegressor).parameters:
    for name in ("DecisionTreeRegressor", "RandomForestRegressor", "ExtraTreesRegressor"):
        native = Sk(name, categorical_features="from_dtype")
        ZOO[f"{name}, categories"] = Case(native, data=categories, change=lambda X: unseen(reordered(X)))
