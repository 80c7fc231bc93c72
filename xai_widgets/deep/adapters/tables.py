"""A network as the model of a table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.deep.graph.network import Network, as_tensor
from xai_widgets.deep.graph.operations import ending
from xai_widgets.deep.shap.deep_shap import deep_shap
from xai_widgets.models.adapters import Head
from xai_widgets.models.outputs import Link
from xai_widgets.runtime.arrays import Floats


def table_head(net: Any, rows: pd.DataFrame, target: pd.DataFrame | None) -> Head:
    """The network's own outputs are the raw scale. They are read as logits where y shows that it classifies."""
    network = Network(net)
    tape, count = network.probe(as_tensor(rows, "X"))
    returned = ending(tape)[0]
    own = partial(_predict, network)
    labels = None if target is None or target.shape[1] > 1 else target.iloc[:, 0].dropna()
    is_classifier = labels is not None and (count > 1 or set(labels.unique()) == {0, 1})
    classes = range(max(2, count))
    deep = partial(_deep_shap, network, is_classifier and count == 1)  # one output then serves both classes
    # The network is called through a copy, which does not show a change to the original.
    head = Head(own, deep=deep, live=partial(_predict_now, net))
    if returned == "probability":
        return replace(head, classes=classes if is_classifier else None, probabilities=True)
    if returned == "log probability" or is_classifier:
        response = partial(_probabilities, Link("logit" if count == 1 else "softmax"), own)
        return replace(head, response=response, raw=own, classes=classes, probabilities=True)
    return head


def _predict_now(net: Any, data: Any) -> Floats:
    return _predict(Network(net), data)


def _predict(network: Network, data: Any) -> Floats:
    values = network.predict(as_tensor(data, "X"))
    return values.astype(np.float32) if network.is_single_precision else values


def _probabilities(link: Link, logits_of: Callable[[Any], Floats], data: Any) -> Floats:
    return link(logits_of(data).astype(float))


def _deep_shap(network: Network, is_shared: bool, rows: Any, background: Any, output: int) -> Floats:
    values = deep_shap(network, rows, background, outputs=0 if is_shared else output).values[:, 0]
    return -values if is_shared and output == 0 else values
