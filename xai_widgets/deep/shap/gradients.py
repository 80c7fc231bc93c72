"""Expected gradients: the gradient along the way from each background input, averaged. It needs no rules."""

from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor, nn

from xai_widgets.deep.graph.network import as_array
from xai_widgets.deep.graph.operations import BY_CALLS, NoRuleError, first_step
from xai_widgets.deep.shap.deep_shap import Comparison, DeepShap
from xai_widgets.errors import check_count
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans, tracked


def expected_gradients(
    net: Any, inputs: Any, background: Any, *, outputs: Any = None, n_samples: int = 512, seed: int = 0
) -> DeepShap:
    """Like `deep_shap`, for any differentiable network. The values are estimates, with `stderr`.

    ``n_samples`` is the number of gradients per input, raised to at least two per background input.
    """
    check_count("n_samples", n_samples, 16, 1_000_000)
    check_count("seed", seed, 0)
    job = Comparison(net, inputs, background, outputs)
    if step := first_step(job.probe):  # an input behind it would get no credit at all
        raise NoRuleError(f"No gradient passes through {step}", BY_CALLS)
    network = job.network
    count = len(job.background)
    # Each way is cut into equal stretches with two random points each, whose difference tells the error.
    stretches = -(-n_samples // (2 * count))
    others, stretch = np.divmod(np.arange(count * stretches), stretches)
    places = (stretch + np.random.default_rng(seed).random((2, len(others)))) / stretches
    most = network.batch_rows(job.background, 4, 24 * len(job.outputs) * job.inputs[0].numel())
    work = [(i, span) for i in range(len(job.inputs)) for span in spans(len(others), most)]
    values = job.blank()
    variances = job.blank()
    total_variances = np.zeros(values.shape[:2])
    for i, span in tracked(work, len(work), "Expected gradients"):
        first, second = (_shares(job, i, others[span], place[span]) for place in places)
        values[i] += as_array((first + second).sum(dim=0))
        variances[i] += as_array(((first - second) ** 2).sum(dim=0))
        total_variances[i] += as_array(((first - second).flatten(2).sum(dim=2) ** 2).sum(dim=0))
    values /= places.size
    widened = stdtrit(len(others), 0.975) / 1.96 / places.size
    prediction = network.predict(job.inputs)[:, job.outputs]
    base_value = network.predict(job.background)[:, job.outputs].mean(axis=0)
    flat = values.reshape(*values.shape[:2], -1)
    gaps = np.abs(flat.sum(axis=2) - (prediction - base_value))
    slack = 0.02 * np.abs(flat).sum(axis=2) + job.precision**0.5 * np.abs(prediction).max()
    if not (gaps <= 8 * widened * np.sqrt(total_variances) + slack).all():
        raise NoRuleError(
            f"The gradients miss the network's output by {np.nanmax(gaps, initial=0):.3g}, far more than their error, "
            "so it jumps, or hides part of its gradient",
            BY_CALLS,
        )
    return DeepShap(
        values=values,
        stderr=widened * np.sqrt(variances),
        base_value=base_value,
        prediction=prediction,
        method="expected_gradients",
        **job.fields(),
    )


def _shares(job: Comparison, i: int, others: Ints, places: Floats) -> Tensor:
    """Points × outputs × one input's shape."""
    network = job.network
    # cuDNN has no gradient for recurrent layers in evaluation mode.
    is_recurrent = any(isinstance(module, nn.RNNBase) for module in network.module.modules())
    kernels = torch.backends.cudnn.flags(enabled=False) if is_recurrent else nullcontext()
    with torch.inference_mode(False), torch.enable_grad(), kernels:
        start = network.batch(job.background[others])
        change = network.batch(job.inputs[i : i + 1]) - start
        along = network.batch(torch.from_numpy(places)).reshape(-1, *[1] * len(job.shape))
        points = (start + along * change).requires_grad_()
        answers = network(points.clone()).reshape(len(points), -1)
        if not answers.requires_grad:
            raise NoRuleError("The network's output has no gradient", BY_CALLS)
        gradients = [
            torch.autograd.grad(answers[:, k].sum(), points, retain_graph=True)[0] for k in job.outputs
        ]
    shares = torch.stack(gradients, dim=1) * change[:, None]
    return shares.to(torch.promote_types(shares.dtype, torch.float32))
