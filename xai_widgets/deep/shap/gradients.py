"""Expected gradients: integrated gradients from each background input, averaged. It needs no rules.

The integral along each straight path is estimated by stratified sampling. A path is cut into equal strata with two
random points each, and the difference between those two gives the standard error.
"""

from contextlib import nullcontext
from math import ceil
from typing import Any

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor, nn

from xai_widgets.deep.graph.network import as_array
from xai_widgets.deep.graph.operations import USE_MODEL_AGNOSTIC, NoRuleError, along_axis, first_step_function
from xai_widgets.deep.shap.comparison import Comparison, DeepShap
from xai_widgets.errors import check_count
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans, tracked

_MEMORY_IN_PASSES = 4
_BYTES_PER_GRADIENT_NUMBER = 24


def expected_gradients(
    net: Any, inputs: Any, background: Any, *, outputs: Any = None, n_samples: int = 512, seed: int = 0
) -> DeepShap:
    """Estimate attributions like those of `deep_shap`, for any differentiable network.

    The values are integrated gradients along the straight path from each background input, averaged. They come with
    standard errors, and add up to the output only within those.

    Parameters
    ----------
    net : torch.nn.Module
        It must return scores with a row per input: alone, first in a tuple, or as ``logits``. A copy of it is
        explained, in evaluation mode.
    inputs : tensor, array-like or DataFrame of shape (n_inputs, ...)
        A batch, as `net` takes it. For a single x, pass ``x[None]``. Several inputs go in a tuple or a dict.
    background : tensor, array-like or DataFrame of shape (n_background, ...)
        The inputs to compare with. All of them are used. If both are DataFrames, columns are matched by name.
    outputs : int, sequence of int or None, default=None
        The positions of the outputs to explain. None takes all.
    n_samples : int, default=512
        The number of gradients per input, from 16 to 1,000,000. It is rounded up to an even number per background
        input.
    seed : int, default=0
        Fixes the points at which the gradients are taken.

    Returns
    -------
    DeepShap
        Its `values` and `stderr` have the shape (n_inputs, n_outputs, ...).

    Raises
    ------
    NoRuleError
        If the gradients cannot account for the output, as when the network rounds its input.

    References
    ----------
    Sundararajan, Taly and Yan (2017), "Axiomatic attribution for deep networks". Erion and others (2021), "Improving
    performance of deep learning models with axiomatic attribution priors and expected gradients".

    Examples
    --------
    The exact value is tanh(1) - tanh(0), which is 0.7616.

    >>> import torch
    >>> from xai_widgets.deep import expected_gradients
    >>> result = expected_gradients(torch.nn.Tanh(), inputs=[[1.0]], background=[[0.0]])
    >>> result.values.round(2)
    array([[[0.76]]])
    >>> result.stderr < 0.001
    array([[[ True]]])
    """
    check_count("n_samples", n_samples, 16, 1_000_000)
    check_count("seed", seed, 0)
    comparison = Comparison(net, inputs, background, outputs)
    step_function = first_step_function(comparison.probe)
    if step_function is not None:  # an input behind it would get no credit at all
        raise NoRuleError(f"No gradient passes through {step_function}", USE_MODEL_AGNOSTIC)
    network = comparison.network
    inputs = comparison.inputs
    background = comparison.background
    outputs = comparison.outputs

    strata_per_path = ceil(n_samples / (2 * len(background)))
    stratum_count = len(background) * strata_per_path
    references, rank_on_path = np.divmod(np.arange(stratum_count), strata_per_path)
    fractions = (rank_on_path + np.random.default_rng(seed).random((2, stratum_count))) / strata_per_path

    gradient_bytes = _BYTES_PER_GRADIENT_NUMBER * len(outputs) * inputs[0].numel()
    stratum_spans = spans(stratum_count, network.batch_rows(background, _MEMORY_IN_PASSES, gradient_bytes))
    batches = [(i, span) for i in range(len(inputs)) for span in stratum_spans]
    values = comparison.zeros()
    squared_differences = comparison.zeros()
    squared_differences_of_sums = np.zeros((len(inputs), len(outputs)))
    for i, span in tracked(batches, len(batches), "Expected gradients"):
        first = _sample_attributions(comparison, i, references[span], fractions[0, span])
        second = _sample_attributions(comparison, i, references[span], fractions[1, span])
        difference = first - second
        values[i] += as_array((first + second).sum(dim=0))
        squared_differences[i] += as_array((difference**2).sum(dim=0))
        difference_of_sums = difference.flatten(2).sum(dim=2)
        squared_differences_of_sums[i] += as_array((difference_of_sums**2).sum(dim=0))
    values /= fractions.size
    # Errors are widened by Student's t, so that ±1.96 of them is a 95% interval with few strata too.
    error_scale = stdtrit(stratum_count, 0.975) / 1.96 / fractions.size

    result = comparison.result(
        method="expected_gradients",
        values=values,
        stderr=error_scale * np.sqrt(squared_differences),
        base_value=network.predict(background)[:, outputs].mean(axis=0),
        prediction=network.predict(inputs)[:, outputs],
    )
    _check_sums(result, values, error_scale * np.sqrt(squared_differences_of_sums), comparison.precision)
    return result


def _sample_attributions(comparison: Comparison, i: int, references: Ints, fractions: Floats) -> Tensor:
    """Gradient × (input - reference) at points that lie those fractions of the way from the references to input i.

    Returns points × outputs × one input's shape.
    """
    network = comparison.network
    # cuDNN has no gradient for recurrent layers in evaluation mode.
    is_recurrent = any(isinstance(module, nn.RNNBase) for module in network.module.modules())
    backend = torch.backends.cudnn.flags(enabled=False) if is_recurrent else nullcontext()
    with torch.inference_mode(False), torch.enable_grad(), backend:
        starts = network.batch(comparison.background[references])
        differences = network.batch(comparison.inputs[i : i + 1]) - starts
        progress = along_axis(network.batch(torch.from_numpy(fractions)), 0, starts.ndim)
        points = (starts + progress * differences).requires_grad_()
        scores = network(points.clone()).reshape(len(points), -1)
        if not scores.requires_grad:
            raise NoRuleError("The network's output has no gradient", USE_MODEL_AGNOSTIC)
        gradients = [
            torch.autograd.grad(scores[:, output].sum(), points, retain_graph=True)[0]
            for output in comparison.outputs
        ]
    attributions = torch.stack(gradients, dim=1) * differences[:, None]
    return attributions.to(torch.promote_types(attributions.dtype, torch.float32))


def _check_sums(result: DeepShap, values: Floats, sum_stderr: Floats, precision: float) -> None:
    """Refuses values whose sums miss the outputs by far more than sampling and rounding can explain."""
    values = values.reshape(*result.prediction.shape, -1)
    errors = np.abs(values.sum(axis=2) - (result.prediction - result.base_value))
    slack = 0.02 * np.abs(values).sum(axis=2) + precision**0.5 * np.abs(result.prediction).max()
    if not (errors <= 8 * sum_stderr + slack).all():
        raise NoRuleError(
            f"The gradients miss the network's output by {np.nanmax(errors, initial=0):.3g}, far more than their "
            "error, so it jumps, or hides part of its gradient",
            USE_MODEL_AGNOSTIC,
        )
