"""Trains RETAIN's network with Adam, and stops early by the loss on held-out histories.

The loss is the cross-entropy plus two penalties that are this project's own: on the size of the visits' contributions,
and on the variance of their attention scores.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xai_widgets.deep.retain.coding import CodedHistory, batches_by_length
from xai_widgets.deep.retain.network import RetainNetwork
from xai_widgets.runtime.arrays import Ints
from xai_widgets.runtime.work import spans, tracked

_HELD_OUT_FRACTION = 0.15
_LEAST_HELD_OUT = 30
_PATIENCE_EPOCHS = 5
_MOST_GRADIENT_NORM = 1.0
_SOFTMAX_VARIANCE_PENALTY = 0.003
# A visit that sparsemax shuts out gets no gradient, so its scores are held closer together.
_SPARSEMAX_VARIANCE_PENALTY = 0.05
# The bias must find the base rate sooner than the common codes can learn to stand in for it.
_BIAS_LEARNING_RATE_FACTOR = 10


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    max_epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    l1_penalty: float
    seed: int


def train(
    network: RetainNetwork, histories: Sequence[CodedHistory], labels: Tensor, settings: TrainingSettings
) -> None:
    """Leaves the network with the weights of its best epoch, or of its last if too few histories can be held out."""
    variance_penalty = _SPARSEMAX_VARIANCE_PENALTY if network.sparse else _SOFTMAX_VARIANCE_PENALTY
    penalties = torch.tensor([settings.l1_penalty, variance_penalty])

    def mean_loss(rows: Ints) -> Tensor:
        total = torch.zeros(())
        for batch in batches_by_length([histories[i] for i in rows]):
            forward = network([histories[i] for i in rows[batch]])
            logits = forward.logits
            if logits.shape[1] == 1:  # of two classes, the first has a logit of zero
                logits = nn.functional.pad(logits, (1, 0))
            total = total + nn.functional.cross_entropy(logits, labels[rows[batch]], reduction="sum")
            total = total + forward.penalised.sum(dim=0) @ penalties
        return total / len(rows)

    random = np.random.default_rng(settings.seed)
    held_out_count = int(_HELD_OUT_FRACTION * len(histories))
    if held_out_count < _LEAST_HELD_OUT:
        held_out_count = 0
    order = random.permutation(len(histories))
    held_out_rows = order[:held_out_count]
    training_rows = order[held_out_count:]

    optimiser = _optimiser(network, settings)
    best_loss = np.inf
    best_epoch = 0
    best_weights = None
    for epoch in tracked(range(settings.max_epochs), settings.max_epochs, "Training RETAIN"):
        training_rows = random.permutation(training_rows)
        for span in spans(len(training_rows), settings.batch_size):
            optimiser.zero_grad()
            mean_loss(training_rows[span]).backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(network.parameters(), _MOST_GRADIENT_NORM)
            optimiser.step()
        if held_out_count == 0:
            continue
        with torch.no_grad():
            loss = float(mean_loss(held_out_rows))
        if loss < best_loss:
            best_loss = loss
            best_epoch = epoch
            best_weights = deepcopy(network.state_dict())
        elif epoch - best_epoch >= _PATIENCE_EPOCHS:
            break
    optimiser.zero_grad()
    if best_weights is not None:
        network.load_state_dict(best_weights)


def _optimiser(network: RetainNetwork, settings: TrainingSettings) -> torch.optim.Adam:
    bias = network.head.bias
    groups: list[dict[str, Any]] = [
        {"params": [bias], "lr": _BIAS_LEARNING_RATE_FACTOR * settings.learning_rate, "weight_decay": 0},
        {"params": [parameter for parameter in network.parameters() if parameter is not bias]},
    ]
    return torch.optim.Adam(groups, settings.learning_rate, weight_decay=settings.weight_decay)
