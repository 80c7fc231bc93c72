"""What all kinds of LIME share: evenly spread samples, and a small weighted model fitted to them.

The method is that of Ribeiro, Singh and Guestrin (2016), on scrambled Sobol points in place of random ones. Any
aligned run of 2^k such points is evenly spread by itself. So whole runs are fitted, the jackknife over those runs gives
the standard errors, and the remaining samples are held out to measure the fidelity.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from scipy.stats.qmc import Sobol

from xai_widgets.errors import check_choice, check_count
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes, level
from xai_widgets.methods.lime.surrogates import (
    LinearSurrogate,
    TreeSurrogate,
    WeightedSamples,
    select_features,
)
from xai_widgets.methods.result import Choice, Result, counted
from xai_widgets.models.outputs import Outputs
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.free_memory import require_memory

SELECTIONS = ("highest_weights", "forward", "lasso_path", "tree")
SURROGATES = ("linear", "tree")
LEAST_SAMPLES = 100
MOST_SAMPLES = 1_000_000

_FITTED_SHARE = 0.85  # at most
_LEAST_EFFECTIVE_SAMPLES = 4

_Surrogate = LinearSurrogate | TreeSurrogate


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Lime(Result):
    """A small model fitted to the big one's answers around one row, text or image.

    The ``lime`` method of every explainer returns a subclass of this. The weights describe the small model, the
    surrogate, so read `fidelity` first.

    Attributes
    ----------
    weights : pandas.Series
        By feature, largest first: how much higher the prediction is where the feature's condition holds, or the word
        or region is present, than where not.
    stderr : pandas.Series
        The weights' standard errors. 1.96 of them to either side make a 95% interval.
    ranks : pandas.Series
        The weights' ranks by size, from 1. Weights that are too close to rank share one.
    fidelity : float
        The weighted R² of the surrogate against the model, on samples that it was not fitted to.
    prediction : float
        The model's response for the explained output.
    local_prediction : float
        What the surrogate predicts in the model's place.
    predictions : pandas.Series
        The model's response for every class or output.
    n_samples : int
        How many variants the model was asked about.
    exact : bool
        Always False, since LIME samples.
    output : hashable
        The class or target that is explained.
    units : str
        What the numbers are in, such as "probability" or "log-odds".
    scale : {"response"}
        Always the model's response, never its raw score.
    quantity : str
        The output and the units in words, such as "probability of >50K".
    method : {"linear surrogate", "tree surrogate"}
        The kind of model that was fitted to the samples.
    note : str
        What was left out, if anything. Often empty.
    caption : str
        One line that says what the numbers are and how they were computed.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"garden": [True, False] * 10, "lift": [True, True, False, False] * 5})
    >>> local = xw.explain(lambda X: 30 * X.garden + 10 * X.lift, X).lime(0, n_samples=200)
    >>> local.weights.round(2).to_dict()
    {'garden': 30.0, 'lift': 10.0}
    >>> round(local.fidelity, 2)
    1.0
    """

    weights: pd.Series
    stderr: pd.Series
    ranks: pd.Series
    fidelity: float
    prediction: float
    local_prediction: float
    predictions: pd.Series
    n_samples: int
    exact: bool = False

    def _draw(self, ax: Axes, choice: Choice) -> str:
        bars.pushes(
            ax,
            self._labels(),
            self.weights,
            errors=self.stderr,
            quantity=f"weight in the {self._axis_name}",
            units=self.units,
            most=choice.most,
        )
        return self._title()

    def _labels(self) -> list[Any]:
        return list(self.weights.index)

    def _title(self) -> str:
        return f"The {self._axis_name} is {level(self.prediction, self.units)}"

    def _details(self) -> list[str]:
        return [
            f"estimated by LIME ({self.method}), {counted(self.n_samples, 'sample')}",
            f"held-out R² {self.fidelity:.2f}",
        ]


@dataclass(frozen=True)
class Fitting:
    """The settings that decide what is fitted to the model's answers."""

    n_features: int
    selection: str = "highest_weights"
    surrogate: str = "linear"

    def __post_init__(self) -> None:
        check_count("n_features", self.n_features, 1)
        check_choice("selection", self.selection, SELECTIONS)
        check_choice("surrogate", self.surrogate, SURROGATES)


@dataclass(frozen=True)
class Neighbourhood:
    """The samples as the surrogate sees them."""

    names: pd.Index
    design: Floats
    """Samples × columns. Columns past the named ones are always fitted and never reported: they soak up noise."""
    instance: Floats
    """The row of the design that stands for what is explained."""
    nearness: Floats
    responses: Floats
    """Samples × outputs."""
    instance_responses: Floats


@dataclass(frozen=True)
class LocalFit:
    """A fitted surrogate's numbers, with the largest weight first."""

    features: Ints
    """Positions among the neighbourhood's names."""
    weights: Floats
    stderr: Floats
    fidelity: float
    local_prediction: float


def spread_points(count: int, dimensions: int, seed: int) -> Floats:
    """Scrambled Sobol points: as random as plain ones, but without their clumps and holes."""
    check_count("n_samples", count, LEAST_SAMPLES, MOST_SAMPLES)
    require_memory(6 * count * dimensions, "These samples", "Lower n_samples.")
    sequence = Sobol(dimensions, seed=seed)
    first_draw = _power_of_two_up_to(count)  # SciPy warns of any other size
    return np.vstack([sequence.random(first_draw), sequence.random(count - first_draw)])


def check_width(width: float) -> float:
    if not (np.isfinite(width) and width > 0):
        raise ValueError(f"kernel_width must be a positive number, not {width!r}.")
    return width


def fit_locally(around: Neighbourhood, outputs: Outputs, output: int, fitting: Fitting) -> dict[str, Any]:
    """The fields of a `Lime`."""
    return lime_fields(fit_surrogate(around, output, fitting), around, outputs, output, fitting)


def fit_surrogate(around: Neighbourhood, output: int, fitting: Fitting) -> LocalFit:
    runs = _fitted_runs(len(around.design))
    fitted = slice(runs[-1].stop)
    held_out = slice(runs[-1].stop, None)
    nearness = around.nearness / (around.nearness[fitted].mean() or 1)
    _check_kernel(nearness[fitted])
    _check_kernel(nearness[held_out])
    samples = WeightedSamples(around.design, around.responses[:, output], nearness)

    named = samples.with_columns(slice(len(around.names)))
    products = np.asarray(sum(named.products(run) for run in runs))
    chosen = select_features(named.take(fitted), products, fitting.n_features, fitting.selection)
    unnamed = np.arange(len(around.names), around.design.shape[1])
    columns = np.concatenate([chosen, unnamed])
    samples = samples.with_columns(columns)

    fit = _fit_lines if fitting.surrogate == "linear" else _fit_trees
    surrogate, replicates = fit(samples, runs, len(chosen))
    order = np.argsort(-np.abs(surrogate.weights), kind="stable")
    return LocalFit(
        features=chosen[order],
        weights=surrogate.weights[order],
        stderr=_jackknife_stderr(replicates)[order],
        fidelity=_fidelity(surrogate, samples.take(held_out)),
        local_prediction=float(surrogate.predict(around.instance[None, columns])[0]),
    )


def lime_fields(
    fit: LocalFit, around: Neighbourhood, outputs: Outputs, output: int, fitting: Fitting
) -> dict[str, Any]:
    index = around.names[fit.features]
    labels = pd.Index(outputs.labels, tupleize_cols=False)
    return {
        "weights": pd.Series(fit.weights, index=index),
        "stderr": pd.Series(fit.stderr, index=index),
        "ranks": pd.Series(_ranks(np.abs(fit.weights), fit.stderr), index=index),
        "fidelity": fit.fidelity,
        "prediction": float(around.instance_responses[output]),
        "local_prediction": fit.local_prediction,
        "predictions": pd.Series(around.instance_responses, index=labels),
        "n_samples": len(around.design),
        "method": f"{fitting.surrogate} surrogate",
        "output": outputs.labels[output],
        "units": outputs.units("response"),
        "scale": "response",
        "quantity": outputs.describe(output, "response"),
    }


def _power_of_two_up_to(count: int) -> int:
    return 1 << (count.bit_length() - 1)


def fitted_count(n_samples: int) -> int:
    """How many of the samples are fitted. The others are held out."""
    return int(_fitted_runs(n_samples)[-1].stop)


def _fitted_runs(n_samples: int) -> list[slice]:
    length = _power_of_two_up_to(n_samples // 8)
    count = int(_FITTED_SHARE * n_samples) // length
    return [slice(i * length, (i + 1) * length) for i in range(count)]


def _check_kernel(nearness: Floats) -> None:
    effective_samples = nearness.sum() ** 2 / ((nearness**2).sum() or 1)
    if effective_samples < _LEAST_EFFECTIVE_SAMPLES:
        raise ValueError("Hardly any samples lie within the kernel. Raise kernel_width or n_samples.")


def _fit_lines(samples: WeightedSamples, runs: list[slice], n_named: int) -> tuple[_Surrogate, Floats]:
    """The line through all the runs, and the weights that it gets without each run in turn."""
    products = [samples.products(run) for run in runs]

    def line(parts: list[Floats]) -> LinearSurrogate:
        return LinearSurrogate(np.asarray(sum(parts)), samples.target[0], n_named)

    replicates = [line(products[:i] + products[i + 1 :]).weights for i in range(len(runs))]
    return line(products), np.array(replicates)


def _fit_trees(samples: WeightedSamples, runs: list[slice], n_named: int) -> tuple[_Surrogate, Floats]:
    """The tree on all the runs, and the weights that it gets without each run in turn."""
    rows = np.arange(runs[-1].stop)
    replicates = [TreeSurrogate(samples.take(np.delete(rows, run)), n_named).weights for run in runs]
    return TreeSurrogate(samples.take(rows), n_named), np.array(replicates)


def _jackknife_stderr(replicates: Floats) -> Floats:
    """Widened by Student's t, so that 1.96 of these errors make a 95% interval."""
    freedom = len(replicates) - 1
    return np.asarray(replicates.std(axis=0) * np.sqrt(freedom) * stdtrit(freedom, 0.975) / 1.96)


def _fidelity(surrogate: _Surrogate, samples: WeightedSamples) -> float:
    """The weighted R². If the model is constant, it is 1 for a surrogate that agrees and 0 for any other."""
    total_weight = samples.weights.sum()

    def mean(values: Floats) -> float:
        return float((values * samples.weights).sum() / total_weight)

    error = mean((surrogate.predict(samples.design) - samples.target) ** 2)
    centre = mean(samples.target)
    variance = mean((samples.target - centre) ** 2)
    rounding = 1e-20 * centre * centre
    if variance > rounding:
        return 1 - error / variance
    return 1.0 if error <= rounding else 0.0


def _ranks(sizes: Floats, stderr: Floats) -> Ints:
    """A weight ties with the first of the tied group above it, unless that one is clearly larger."""
    ranks = np.empty(len(sizes), int)
    leader = 0
    for i in range(len(sizes)):
        margin = 1.96 * np.hypot(stderr[leader], stderr[i]) + 1e-9 * sizes[0]
        if sizes[leader] - sizes[i] > margin:
            leader = i
        ranks[i] = leader + 1
    return ranks
