"""The public function `lrp`, which checks its arguments and works through the inputs in batches, and its result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from xai_widgets.deep.adapters.perceptron import Perceptron
from xai_widgets.deep.drawing import draw_values
from xai_widgets.deep.graph.inputs import JoinedInputs
from xai_widgets.deep.graph.network import Network, as_tensor, tensor_to_list
from xai_widgets.deep.relevance.assignment import read_rules
from xai_widgets.deep.relevance.propagation import BatchAccount, propagate
from xai_widgets.deep.relevance.rules import Rule
from xai_widgets.figures.frame import Axes
from xai_widgets.methods.result import Choice, Result
from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.runtime.free_memory import require_memory
from xai_widgets.runtime.work import spans, tracked

_MEMORY_IN_PASSES = 3
_FIRST_BATCH_NUMBERS = 2**17


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Relevance(Result):
    """The result of `lrp`.

    For one picture of `explain_images`, each attribute lacks the axis of inputs.

    Attributes
    ----------
    values : ndarray
        The relevance of each number of each input, shaped like the inputs. For a scikit-learn model, rows × the
        table's own columns.
    prediction : ndarray of shape (n_inputs,)
        The score that was explained: the sum of an input's `values` and of what was `absorbed`.
    absorbed : DataFrame
        Per input, the relevance that stayed with the ``biases`` and with the ``stabilisers``.
    layers : DataFrame
        Per input, the total relevance at the output, after each layer, and at the input.
    rules : Series
        Each layer's rule, from the input to the output.
    output : label or tuple of labels
        The output that was explained, or each input's if they differ.
    units : str
        ``"logit"`` or ``"network output"``.
    scale : {"raw"}
        No link function is applied to the numbers.
    quantity : str
        The output and its units, in words.
    method : {"lrp"}
        The function that computed the values.
    note : str
        Empty, since LRP leaves nothing out.
    caption : str
        What the numbers are, in one line.

    Examples
    --------
    >>> import torch
    >>> from xai_widgets.deep import lrp
    >>> net = torch.nn.Linear(2, 1)
    >>> net.weight.data = torch.tensor([[3.0, -1.0]])
    >>> net.bias.data = torch.tensor([2.0])
    >>> result = lrp(net, [[1.0, 1.0]], rule="zero")
    >>> result.values, result.prediction
    (array([[ 3., -1.]]), array([4.]))
    >>> result.absorbed
       biases  stabilisers
    0     2.0          0.0
    """

    values: Floats
    prediction: Floats
    _absorbed: Floats
    _totals: Floats
    _rules: Sequence[tuple[str, str]]
    _colours: Array | None = None
    _choices = ("row",)

    def _draw(self, ax: Axes, choice: Choice) -> str:
        row = None if np.ndim(self.prediction) == 0 else choice.row or 0
        draw_values(ax, self.values, row, colours=self._colours, quantity="relevance", most=choice.most)
        return f"Relevance for {self.quantity}" + ("" if row is None else f", input {row}")

    @property
    def absorbed(self) -> Any:
        """Per input, the relevance that stayed with the ``biases`` and with the ``stabilisers``."""
        return _with_labels(self._absorbed, ["biases", "stabilisers"])

    @property
    def layers(self) -> Any:
        """Per input, the total relevance at the output, after each layer, and at the input."""
        layer_names = [name for name, _ in self._rules]
        return _with_labels(self._totals, _number_repeats(["output", *layer_names, "input"]))

    @property
    def rules(self) -> pd.Series:
        """Each layer's rule, from the input to the output."""
        return pd.Series(dict(reversed(self._rules)), dtype=object)

    def first(self, **changes: Any) -> "Relevance":
        """Take the first input's part of the result.

        Parameters
        ----------
        **changes
            Other values for the fields that describe the result, such as `output` and `units`.

        Returns
        -------
        Relevance
            A result whose attributes lack the axis of inputs.

        Examples
        --------
        >>> import torch
        >>> from xai_widgets.deep import lrp
        >>> lrp(torch.nn.Linear(3, 1), torch.ones(5, 3)).first().values.shape
        (3,)
        """
        return replace(
            self,
            values=self.values[0],
            prediction=self.prediction[0],
            _absorbed=self._absorbed[0],
            _totals=self._totals[0],
            **changes,
        )

    def _details(self) -> list[str]:
        distinct_rules = ", ".join(self.rules.unique())
        return [f"LRP ({distinct_rules or 'no layers'})"]


def _with_labels(values: Floats, labels: list[str]) -> Any:
    if values.ndim == 1:
        return pd.Series(values.copy(), index=labels)
    return pd.DataFrame(values.copy(), columns=labels)


def _number_repeats(names: list[str]) -> list[str]:
    """A layer that is used twice appears as "name" and "name (2)"."""
    counts = Counter[str]()
    numbered = []
    for name in names:
        counts[name] += 1
        numbered.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return numbered


def lrp(net: Any, inputs: Any, output: Any = None, *, rule: Any = "auto") -> Relevance:
    """Explain a network's score by layer-wise relevance propagation (LRP).

    The score, taken before any final softmax or sigmoid, is handed back layer by layer to the numbers of the input.

    Parameters
    ----------
    net : torch.nn.Module, MLPClassifier, MLPRegressor or Pipeline
        A module must return scores with a row per input: alone, first in a tuple, or as ``logits``. A copy of it is
        explained, in evaluation mode. A Pipeline must end in a scikit-learn MLP, and its other steps must keep
        columns apart.
    inputs : tensor, array-like or DataFrame of shape (n_inputs, ...)
        A batch, as `net` takes it. For a single x, pass ``x[None]``. Several inputs go in a tuple or a dict.
    output : int, sequence of int or None, default=None
        The position of the output to explain: one for all inputs, or one per input. For a scikit-learn classifier,
        class labels. None takes each input's highest output.
    rule : str, rule or mapping, default="auto"
        How a layer shares relevance among its inputs.

        - ``"auto"``: `Bounded` for a first convolution on pictures, `Gamma` for other convolutions, and `Epsilon`
          for dense layers. Inside a vision transformer, most dense layers take `Gamma` too.
        - ``"zero"``, ``"epsilon"``, ``"gamma"``, ``"alpha_beta"``, ``"z_plus"``, ``"bounded"``, or a rule such as
          ``Gamma(0.1)``: that rule for all layers. After a bounded first layer, the others take `ZPlus`.
        - A mapping to such rules from a layer's name, ``"first"``, ``"convolution"`` or ``"dense"``, in that order
          of precedence. Layers that it leaves out are as in ``"auto"``.

    Returns
    -------
    Relevance
        Its `values` are shaped like `inputs`. Tokens that go into an embedding get a value each.

    Raises
    ------
    NoRuleError
        If the network holds an operation that LRP has no rule for, such as an LSTM.

    References
    ----------
    Bach and others (2015), "On pixel-wise explanations for non-linear classifier decisions by layer-wise relevance
    propagation". Montavon and others (2019), "Layer-wise relevance propagation: an overview". Achtibat and
    others (2024), "AttnLRP: attention-aware layer-wise relevance propagation for transformers".

    Examples
    --------
    >>> import torch
    >>> from xai_widgets.deep import Gamma, lrp
    >>> net = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 3))
    >>> result = lrp(net, torch.ones(5, 4), output=2, rule={"first": Gamma(0.5)})
    >>> result.values.shape
    (5, 4)
    >>> result.rules.to_dict()
    {'0': 'gamma 0.5', '2': 'epsilon 1e-06'}
    """
    rules = read_rules(rule)
    perceptron = None if isinstance(net, nn.Module | Network) else Perceptron(net, inputs)
    if perceptron is not None:
        net = perceptron.module
        inputs = perceptron.inputs
        output = perceptron.positions(output)
    network = Network.of(net)
    joined = JoinedInputs.of(network, inputs)
    network = network if joined is None else joined.network
    inputs = as_tensor(inputs, "inputs") if joined is None else joined.join(inputs, "inputs")
    output = tensor_to_list(output)
    if np.ndim(output) > 0 and len(output) != len(inputs):
        raise ValueError(
            f"output lists {len(output):,} outputs for {len(inputs):,} inputs. Give one, or one each."
        )
    require_memory(inputs.numel(), "This relevance", "Pass fewer inputs.")
    values, accounts = _propagate_in_batches(network, inputs, output, rules)

    positions = np.concatenate([account.outputs for account in accounts])
    labels = positions.tolist()
    is_logit = accounts[0].is_logit
    if perceptron is not None:
        values = perceptron.sum_by_column(values)
        labels = perceptron.labels(positions)
        is_logit = is_logit or perceptron.is_classifier
    units = "logit" if is_logit else "network output"
    has_one_output = len(set(labels)) == 1
    totals = np.concatenate([account.totals for account in accounts])
    return Relevance(
        values=values if joined is None else joined.part(values),
        prediction=totals[:, 0],
        _absorbed=np.concatenate([account.absorbed for account in accounts]),
        _totals=totals,
        _rules=accounts[0].rules,
        output=labels[0] if has_one_output else tuple(labels),
        units=units,
        scale="raw",
        quantity=f"{units} {labels[0]}" if has_one_output else f"each input's own {units}",
        method="lrp",
    )


def _propagate_in_batches(
    network: Network, inputs: Tensor, output: Any, rules: dict[str, Rule]
) -> tuple[Floats, list[BatchAccount]]:
    values = np.empty(inputs.shape)
    accounts = []

    def explain(start: int, stop: int) -> None:
        tape = network.record(network.batch(inputs[start:stop]))
        batch_output = np.asarray(output)[start:stop] if np.ndim(output) > 0 else output
        outcome = propagate(tape, network.module, rules, batch_output)
        if outcome is None:  # these inputs must go one at a time
            for i in range(start, stop):
                explain(i, i + 1)
        else:
            batch_values, account = outcome
            values[start:stop] = batch_values
            accounts.append(account)

    with torch.no_grad():
        # A small first batch also measures the memory that an input takes, which spares a separate probe.
        first_size = min(len(inputs), max(1, _FIRST_BATCH_NUMBERS // inputs[0].numel()))
        explain(0, first_size)
        if first_size < len(inputs):
            batches = spans(len(inputs) - first_size, network.batch_rows(inputs, _MEMORY_IN_PASSES))
            for batch in tracked(batches, len(batches), "LRP"):
                explain(first_size + batch.start, first_size + batch.stop)
    return values, accounts
