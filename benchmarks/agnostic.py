"""The error of model-agnostic SHAP, for the same number of model rows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import shap
from shapiq import approximator
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import sums

from .measure import Line, boosted, census, explain

BUDGET = 30_000
BACKGROUND = 100
ROWS = 20
APPROXIMATORS: dict[str, Callable[..., Any]] = {
    "KernelSHAP": lambda n, seed: approximator.KernelSHAP(n, pairing_trick=True, random_state=seed),
    "LeverageSHAP": lambda n, seed: approximator.LeverageSHAP(n, random_state=seed),
    "OddSHAP": lambda n, seed: approximator.OddSHAP(n, random_state=seed),
    "RegressionMSR": lambda n, seed: approximator.RegressionMSR(n, "SV", random_state=seed),
}


def for_model(name: str, predict: Callable[[Any], Any]) -> Iterator[Line]:
    cells = census()[0].to_numpy()
    X = cells[:ROWS]
    background = cells[-BACKGROUND:]
    columns = cells.shape[1]
    ex = explain(predict, X, background=background)
    exact = ex.shap(method="exact").values.to_numpy()

    def error(values: Any) -> float:
        return float(np.sqrt(np.mean((np.asarray(values) - exact) ** 2)))

    def by_shapiq(make: Callable[..., Any], row: int) -> Any:
        def game(coalitions: Any) -> Any:
            mixed = np.where(np.atleast_2d(coalitions)[:, None], X[row], background)
            return predict(mixed.reshape(-1, columns)).reshape(len(mixed), -1).mean(axis=1, dtype=float)

        return make(columns, row).approximate(BUDGET // BACKGROUND, game).get_n_order_values(1)

    ours = error(ex.shap(method="sampling", budget=BUDGET).values)
    np.random.seed(0)  # noqa: NPY002 (shap draws from the global generator)
    explainer = shap.KernelExplainer(predict, background)
    kernel = error(explainer.shap_values(X, nsamples=BUDGET // BACKGROUND, l1_reg=False, silent=True))
    errors = {
        label: error([by_shapiq(make, row) for row in range(ROWS)]) for label, make in APPROXIMATORS.items()
    }
    best = min(errors, key=errors.__getitem__)
    work = f"Error at 30,000 model rows, {name}"
    for peer, theirs, goal, words in (
        ("KernelExplainer", kernel, 3, "a third"),
        (f"shapiq's best ({best})", errors[best], 2, "a half"),
    ):
        yield Line(
            work,
            f"{ours:.2g}",
            f"{peer} {theirs:.2g}",
            f"{ours / theirs:.2f} of it",
            words,
            ours * goal <= theirs,
        )

    runs = [
        explain(predict, X[:5], background=background, seed=seed).shap(budget=BUDGET) for seed in range(40)
    ]
    stderr = np.array([run.stderr for run in runs])
    inside = np.abs(np.array([run.values for run in runs]) - exact[:5]) <= 1.96 * stderr
    share = inside[stderr > 1e-7].mean()
    yield Line(
        f"95% intervals that hold the exact value, 40 seeds, {name}",
        f"{share:.1%}",
        "",
        "",
        "93% to 97%",
        0.93 <= share <= 0.97,
    )


def coverage_of_hard_cases() -> Iterator[Line]:
    """The models are sums of small terms, so their exact values can be enumerated term by term."""
    cases = {
        "products of 200 lognormal columns, in threes": (sums.product, 200, 3, sums.lognormal(200)),
        "the same with rare dummies": (sums.product, 200, 3, sums.rare_dummies(200)),
        "a six-way AND among 60 columns": (sums.all_positive, 6, 6, sums.normal(60)),
    }
    for name, (term, used, size, draw) in cases.items():
        model = sums.SumOfTerms((term, sums.runs(used, size)))
        errors, stderr = sums.sampled_against_exact(model, draw, seeds=20, rows=4)
        share = np.mean((errors <= 1.96 * stderr)[errors > 1e-9])
        work = f"95% intervals that hold the exact value, 20 seeds, {name}"
        yield Line(work, f"{share:.1%}", "", "", "93%", bool(share >= 0.93))


def run() -> Iterator[Line]:
    X, y = census()
    yield from for_model("XGBoost as a function", lambda rows: boosted().predict(rows, output_margin=True))
    network = make_pipeline(StandardScaler(), MLPClassifier((64, 32), max_iter=20, random_state=0)).fit(
        X.to_numpy(), y
    )
    yield from for_model("a neural network", lambda rows: network.predict_proba(rows)[:, 1])
    yield from coverage_of_hard_cases()
