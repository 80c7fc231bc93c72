"""More of the zoo: wrappers, ensembles, kernel machines and steps that no list knows."""

import category_encoders as ce
import numpy as np
from sklearn import ensemble, preprocessing
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor

from tests.support.zoo import (
    LGB,
    XGB,
    Case,
    Sk,
    chained,
    forest,
    imputed,
    logistic,
    one_hot,
    own_raw,
    own_response,
    piped,
    words,
)

boosted = LGB("Classifier")
voters = Sk("RandomForestClassifier")
bagged_trees = Sk("BaggingClassifier")
ridge = Sk("Ridge")
small_tree = Sk("DecisionTreeRegressor", max_depth=3)


def wrapped(wrapper, member, **options):
    return lambda: wrapper(member(), **options)


def several(wrapper, *members, **options):
    return lambda: wrapper([(f"m{i}", member()) for i, member in enumerate(members)], **options)


def encoded(final):
    return piped(imputed(), one_hot(), final)


def calibrated(member, **options):
    return wrapped(CalibratedClassifierCV, member, cv=2, ensemble=False, **options)


def calibrated_later(model, X, y):
    return CalibratedClassifierCV(FrozenEstimator(model.fit(X[:200], y[:200]))).fit(X[200:], y[200:])


def of_member(find):
    return lambda model, X: own_raw(find(model), X)


thresholded = of_member(lambda model: model.estimator_)
uncalibrated = of_member(lambda model: model.calibrated_classifiers_[0].estimator)
transformed = of_member(lambda model: model.regressor_)
last_member = of_member(lambda model: model.estimators_[-1])


def path_length(model, X):
    """Counted along each tree's own decision path."""

    def rest(count):
        harmonic = np.log(np.maximum(count, 2) - 1) + np.euler_gamma
        return np.select([count <= 1, count == 2], [0, 1], 2 * harmonic - 2 * (count - 1) / count)

    lengths = []
    for tree, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        cells = X.to_numpy()[:, columns]
        edges = np.ravel(tree.decision_path(cells).sum(axis=1)) - 1
        lengths.append(edges + rest(tree.tree_.n_node_samples[tree.apply(cells)]))
    return np.mean(lengths, axis=0)


class Clipper(TransformerMixin, BaseEstimator):
    """A user's own step."""

    def fit(self, X, y=None):
        self.highest_ = X.quantile(0.9)
        return self

    def transform(self, X):
        return X.clip(upper=self.highest_, axis=1)


def derived(X):
    return X.assign(log_age=np.log(X.age.abs() + 1), no_dose=X.dose == 0).drop(columns="age")


def mix(make, *arguments, **options):
    """A case whose values without a background have a test of their own."""
    return Case(make, *arguments, has_path_oracle=False, **options)


WRAPPED = {
    "tuned threshold": mix(
        wrapped(TunedThresholdClassifierCV, encoded(boosted), cv=2),
        "two",
        words,
        units="log-odds",
        raw=thresholded,
    ),
    "fixed threshold, linear": mix(
        wrapped(FixedThresholdClassifier, logistic, threshold=0.2),
        "yes/no",
        method="linear",
        units="log-odds",
    ),
    "log target": mix(
        wrapped(TransformedTargetRegressor, encoded(LGB()), func=np.log, inverse_func=np.exp),
        "positive",
        words,
        units="log",
        raw=transformed,
    ),
    "box-cox target": mix(
        wrapped(TransformedTargetRegressor, forest, transformer=preprocessing.PowerTransformer("box-cox")),
        "positive",
        units="transformed value",
        raw=transformed,
    ),
    "scaled target, two outputs": mix(
        wrapped(TransformedTargetRegressor, forest, transformer=preprocessing.StandardScaler()), "pair"
    ),
    "log1p target, linear": mix(
        wrapped(TransformedTargetRegressor, ridge, func=np.log1p, inverse_func=np.expm1),
        "positive",
        method="linear",
        units="transformed value",
        raw=transformed,
    ),
    "calibrated xgb": mix(
        calibrated(encoded(XGB("Classifier"))), "two", words, units="uncalibrated score", raw=uncalibrated
    ),
    "isotonic forest": mix(
        calibrated(voters, method="isotonic"), "yes/no", units="uncalibrated score", raw=uncalibrated
    ),
    "calibrated, three classes": mix(
        calibrated(boosted), "three", units="uncalibrated score", raw=uncalibrated
    ),
    "calibrated later": mix(
        Sk("LinearSVC"),
        "two",
        method="linear",
        units="uncalibrated score",
        raw=uncalibrated,
        fit=calibrated_later,
    ),
    "bagging": mix(
        wrapped(
            ensemble.BaggingRegressor, small_tree, max_features=0.8, bootstrap_features=True, random_state=0
        )
    ),
    "bagging, three classes": mix(bagged_trees, "three", units="probability"),
    "bagging, linear": mix(
        wrapped(ensemble.BaggingRegressor, ridge, max_features=3, random_state=0), method="linear"
    ),
    "adaboost": mix(
        Sk("AdaBoostClassifier", estimator=Sk("DecisionTreeClassifier", max_depth=3)()),
        "yes/no",
        units="log-odds",
    ),
    "adaboost, three classes": mix(Sk("AdaBoostClassifier", n_estimators=9), "three", units="logit ÷ 0.5"),
    "isolation forest": mix(
        Sk("IsolationForest", max_features=4),
        "two",
        units="path-length score",
        raw=path_length,
        fit=lambda model, X, y: model.fit(X),
    ),
    "one against the rest": mix(
        wrapped(OneVsRestClassifier, boosted), "three", units="log-odds", raw=last_member
    ),
    "one against the rest, forests": mix(
        wrapped(OneVsRestClassifier, voters), "three", units="raw score", raw=last_member
    ),
    "one against the rest, calibrated": mix(
        wrapped(OneVsRestClassifier, calibrated(boosted)),
        "three",
        units="raw score",
        raw=lambda model, X: uncalibrated(model.estimators_[-1], X),
    ),
    "one against the rest, rbf": mix(
        wrapped(OneVsRestClassifier, Sk("SVC")), "three", method="rbf", units="decision score"
    ),
    "several outputs": mix(wrapped(MultiOutputRegressor, encoded(XGB())), "pair", words),
    "several labels": mix(
        wrapped(MultiOutputClassifier, boosted), "labels", units="log-odds", raw=last_member
    ),
    "voting": mix(several(ensemble.VotingRegressor, forest, lambda: "drop", LGB(), weights=[1, 5, 2])),
    "voting, all kinds": mix(
        several(ensemble.VotingRegressor, encoded(forest), encoded(ridge), encoded(Sk("SVR"))),
        data=words,
        method="members",
    ),
    "soft voting": mix(
        several(ensemble.VotingClassifier, voters, Sk("ExtraTreesClassifier"), voting="soft"),
        "yes/no",
        units="probability",
    ),
    "stacking": mix(
        several(ensemble.StackingRegressor, forest, LGB(), cv=2, passthrough=True), method="members"
    ),
    "stacking, three classes": mix(
        several(ensemble.StackingClassifier, voters, Sk("LinearSVC"), cv=2),
        "three",
        method="members",
        units="logit",
    ),
    "nested": mix(
        wrapped(
            FixedThresholdClassifier,
            calibrated(
                encoded(
                    several(
                        ensemble.StackingClassifier, voters, bagged_trees, cv=2, final_estimator=logistic()
                    )
                )
            ),
        ),
        "two",
        words,
        units="uncalibrated score",
        raw=lambda model, X: uncalibrated(model.estimator_, X),
    ),
    "svc": mix(encoded(Sk("SVC")), "yes/no", words, method="rbf", units="decision score"),
    "svr, sparse": mix(
        piped(imputed(), one_hot(), Sk("NuSVR"), sparse_threshold=1), data=words, method="rbf"
    ),
    "one-class svm": mix(Sk("OneClassSVM", gamma=5), "two", method="rbf", units="decision score"),
    "kernel ridge": mix(lambda: KernelRidge(kernel="rbf"), "pair", method="rbf"),
    "target encoder": mix(chained(ce.TargetEncoder, XGB()), data=words),
    "binary encoder, linear": mix(chained(ce.BinaryEncoder, ridge), data="words", method="linear"),
    "derived columns": mix(chained(lambda: preprocessing.FunctionTransformer(derived), forest)),
    "a user's step": mix(chained(Clipper, Sk("SVR")), method="rbf"),
    # Nothing adds up in these.
    "voting with neighbours": Case(
        several(ensemble.VotingRegressor, forest, KNeighborsRegressor), method="exact"
    ),
    "soft voting of boosters": Case(
        several(ensemble.VotingClassifier, voters, boosted, voting="soft"),
        "two",
        method="exact",
        units="probability",
    ),
    "bagged logistic": Case(
        wrapped(ensemble.BaggingClassifier, logistic, n_estimators=3),
        "two",
        method="exact",
        units="probability",
        raw=own_response,
    ),
}
