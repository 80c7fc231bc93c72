"""Calls a private copy of the user's network in evaluation mode, and checks what goes in and what comes out."""

from collections.abc import Callable, Mapping
from copy import copy
from itertools import chain
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from xai_widgets.deep.graph.copying import copy_network
from xai_widgets.deep.graph.tape import Tape, record
from xai_widgets.errors import ModelError, UnknownNameError
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.work import checkpoint, spans

WORKING_BYTES = 256_000_000
_MOST_BATCH_ROWS = 8_192


class Network:
    """A copy of a torch module. The original is never called or changed."""

    def __init__(self, net: Any, *, shares_weights: bool = False) -> None:
        """Sharing the weights suits a copy that is used once, at once."""
        if not isinstance(net, nn.Module):
            raise TypeError(f"This needs a torch.nn.Module, not a {type(net).__name__}.")
        net = getattr(net, "_orig_mod", net)  # a compiled network hides its operations
        with torch.inference_mode(False):
            self.module = copy_network(net, shares_weights)
        if any(module.training for module in self.module.modules()):
            self.module.eval()
        tensors = chain(net.parameters(), net.buffers())
        weight = next((tensor for tensor in tensors if tensor.is_floating_point()), None)
        self._device = None if weight is None else weight.device
        self._dtype = None if weight is None else weight.dtype
        self.is_single_precision = self._dtype != torch.float64
        # A recorded pass's memory per row, by the row's shape.
        self._row_bytes: dict[tuple[int, ...], int] = {}
        self._forward: Callable[[Tensor], Any] = self.module

    @classmethod
    def of(cls, net: Any) -> "Network":
        """Copies a module, and passes on a `Network` as it is."""
        return net if isinstance(net, Network) else cls(net)

    def called_by(self, forward: Callable[[Tensor], Any]) -> "Network":
        """The same copy, to which `forward` hands each batch in a way of its own. It gets at least single precision."""
        other = copy(self)
        other._forward = forward
        other._row_bytes = {}
        other._dtype = torch.promote_types(self._dtype or torch.float32, torch.float32)
        return other

    def place(self, tensor: Tensor) -> Tensor:
        """On the network's device, and in its dtype unless it holds whole numbers."""
        return tensor.to(self._device, self._dtype if tensor.is_floating_point() else None)

    def batch(self, rows: Tensor) -> Tensor:
        """The rows on the network's device and in its dtype, in a copy that the network is free to change."""
        dtype = self._dtype
        if dtype is None:
            dtype = rows.dtype if rows.is_floating_point() else torch.get_default_dtype()
        return rows.to(self._device, dtype, copy=True)

    def __call__(self, batch: Tensor) -> Tensor:
        checkpoint()
        try:
            output = self._forward(batch)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(
                f"The network raised {type(error).__name__}: {str(error).strip()}\n"
                f"It was given one tensor of shape {tuple(batch.shape)} and {batch.dtype}. The first axis must be the "
                "batch, also for a single input."
            ) from error
        output = scores_in(output)
        if isinstance(output, Tensor):
            has_row_per_input = len(batch) <= 1 or output.shape[:1] == batch.shape[:1]
            if output.is_floating_point() and has_row_per_input:
                return output
            returned = f"shape {tuple(output.shape)} and {output.dtype}"
        else:
            returned = str(type(output))
        raise ModelError(
            f"For {len(batch)} inputs the network returned {returned}. It must return a tensor of scores with a row "
            "per input: alone, first in a tuple, or as 'logits'. Wrap it in a module whose forward picks that tensor."
        )

    def record(self, batch: Tensor) -> Tape:
        """Runs a forward pass, and returns its graph."""
        with torch.inference_mode(False):
            tape = record(self, batch.clone() if batch.is_inference() else batch)
        if not _is_finite(tape.output.value):
            raise ModelError(
                "The network returned NaN or infinity. Check its weights, and the inputs' scale."
            )
        self._row_bytes.setdefault(tuple(batch.shape[1:]), tape.nbytes // len(batch))
        return tape

    def probe(self, rows: Tensor) -> tuple[Tape, int]:
        """A recorded pass over the first two rows, and the number of outputs per row."""
        sample = rows[:2]
        tape = self.record(self.batch(sample))
        return tape, tape.output.value.numel() // len(sample)

    def batch_rows(self, rows: Tensor, passes: int = 1, extra_bytes: int = 0) -> int:
        """How many rows fit the working memory, if each needs that of `passes` forward passes plus `extra_bytes`."""
        shape = tuple(rows.shape[1:])
        if shape not in self._row_bytes:
            self.probe(rows)
        row_bytes = passes * self._row_bytes[shape] + extra_bytes
        return int(np.clip(WORKING_BYTES // row_bytes, 1, _MOST_BATCH_ROWS))

    def predict(self, rows: Tensor) -> Floats:
        """The network's outputs, as rows × outputs."""
        parts = []
        with torch.no_grad():
            for span in spans(len(rows), self.batch_rows(rows)):
                output = self(self.batch(rows[span]))
                parts.append(as_array(output).reshape(span.stop - span.start, -1))
        return np.concatenate(parts)


def scores_in(output: Any) -> Any:
    """What is called logits, or the first of a tuple. A loss that comes before it has no rows, and is passed over."""
    if isinstance(output, Mapping):
        return output.get("logits", output)
    if isinstance(output, tuple | list) and not hasattr(output, "logits"):
        return next((each for each in output if getattr(each, "ndim", 0) > 0), output)
    return getattr(output, "logits", output)


def precision_of(tensor: Tensor) -> float:
    """The relative rounding error of the arithmetic that made the tensor."""
    # By default a CUDA convolution rounds single precision to ten bits, as half precision has.
    is_rounded = tensor.is_cuda and tensor.dtype == torch.float32
    return torch.finfo(torch.float16 if is_rounded else tensor.dtype).eps


def _is_finite(tensor: Tensor) -> bool:
    low, high = tensor.aminmax()  # NaN spreads to both, and this is faster than `isfinite().all()`
    return isfinite(low) and isfinite(high)


def as_array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().double().numpy()


def as_tensor(data: Any, name: str) -> Tensor:
    """Checks that `data` is a batch of finite numbers. `name` is what an error calls it."""
    if isinstance(data, list | tuple) and data and isinstance(data[0], Tensor):
        data = torch.stack(list(data))
    if isinstance(data, pd.DataFrame):
        data = _frame_to_array(data)
    if isinstance(data, Tensor):
        tensor = data.detach()
    else:
        array = np.asarray(data)
        if array.dtype.kind not in "buif":
            raise TypeError(f"{name} must be a tensor or an array of numbers, not of {array.dtype}.")
        tensor = torch.from_numpy(np.require(array, requirements=["C_CONTIGUOUS", "WRITEABLE"]))
    if tensor.ndim < 2 or tensor.numel() == 0:
        raise ValueError(
            f"{name} has shape {tuple(tensor.shape)}. It must be a batch of at least one: for a single x, pass x[None]."
        )
    if tensor.is_floating_point() and not _is_finite(tensor):
        raise ValueError(
            f"{name} holds NaN or infinity, which a network cannot take. Fill them in as for training."
        )
    # Strides along an axis of length 1 can pass for channels-last, and torch then runs other operations.
    return tensor.contiguous().view(-1).view(tensor.shape)


def _frame_to_array(frame: pd.DataFrame) -> Any:
    for column, dtype in frame.infer_objects().dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            raise ValueError(
                f"A network takes numbers, but the column {column!r} holds other things. Encode it as for training, "
                "or explain a function that encodes a table and calls the network."
            )
    return frame.to_numpy(float, na_value=np.nan)


def output_positions(outputs: Any, count: int) -> list[int]:
    """Checks a position, or several, against the network's `count` outputs. None stands for all."""
    if outputs is None:
        return list(range(count))
    positions: list[Any] = np.ravel(tensor_to_list(outputs)).tolist()
    if not positions:
        raise UnknownNameError("output", None, range(count))
    for position in positions:
        if not isinstance(position, int) or not 0 <= position < count:
            raise UnknownNameError("output", position, range(count))
    return [int(position) for position in positions]


def tensor_to_list(values: Any) -> Any:
    """A tensor's numbers, from any device. Anything else is returned as it is."""
    return values.tolist() if isinstance(values, Tensor) else values
