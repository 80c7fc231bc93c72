"""A private copy of the user's network, in evaluation mode. The original is never called."""

from collections import OrderedDict
from copy import deepcopy
from functools import partial
from itertools import chain
from math import isfinite
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from xai_widgets.deep.graph.tape import Tape, record
from xai_widgets.errors import ModelError, UnknownNameError
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.work import checkpoint, spans

WORKING_BYTES = 256_000_000
_MOST_ROWS = 8_192
_PLAIN = frozenset((bool, int, float, str, type(None)))
_TABLES = (dict, OrderedDict)


class Network:
    def __init__(self, net: Any) -> None:
        if not isinstance(net, nn.Module):
            raise TypeError(f"This needs a torch.nn.Module, not a {type(net).__name__}.")
        net = getattr(net, "_orig_mod", net)  # a compiled network hides its operations
        with torch.inference_mode(False):
            self.module: nn.Module = _twin(net, {})
        if any(module.training for module in self.module.modules()):
            self.module.eval()
        own = next(
            (each for each in chain(net.parameters(), net.buffers()) if each.is_floating_point()), None
        )
        self._device = None if own is None else own.device
        self._dtype = None if own is None else own.dtype
        self.is_single_precision = self._dtype != torch.float64
        self._row_bytes: dict[tuple[int, ...], int] = {}

    @classmethod
    def of(cls, net: Any) -> "Network":
        return net if isinstance(net, Network) else cls(net)

    def batch(self, rows: Tensor) -> Tensor:
        """On the network's device and in its dtype, in a copy that it is free to change."""
        dtype = self._dtype or (rows.dtype if rows.is_floating_point() else torch.get_default_dtype())
        return rows.to(self._device, dtype, copy=True)

    def __call__(self, batch: Tensor) -> Tensor:
        checkpoint()
        try:
            answer = self.module(batch)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(
                f"The network raised {type(error).__name__}: {str(error).strip()}\n"
                f"It was given one tensor of shape {tuple(batch.shape)} and {batch.dtype}. The first axis must be the "
                "batch, also for a single input."
            ) from error
        answer = getattr(answer, "logits", answer)
        is_tensor = isinstance(answer, Tensor) and answer.is_floating_point()
        if not is_tensor or (len(batch) > 1 and answer.shape[:1] != batch.shape[:1]):
            got = (
                f"shape {tuple(answer.shape)} and {answer.dtype}"
                if isinstance(answer, Tensor)
                else type(answer)
            )
            raise ModelError(
                f"For {len(batch)} inputs the network returned {got}. It must return one tensor of scores, with a row "
                "per input. Wrap it in a module whose forward picks that tensor."
            )
        return answer  # type: ignore[no-any-return]

    def record(self, batch: Tensor) -> Tape:
        with torch.inference_mode(False):
            tape = record(self, batch.clone() if batch.is_inference() else batch)
        if not _is_finite(tape.nodes[-1].value):
            raise ModelError(
                "The network returned NaN or infinity. Check its weights, and the inputs' scale."
            )
        self._row_bytes.setdefault(tuple(batch.shape[1:]), tape.nbytes // len(batch))
        return tape

    def probe(self, rows: Tensor) -> tuple[Tape, int]:
        """A pass over the first two rows, and how many outputs a row has."""
        tape = self.record(self.batch(rows[:2]))
        return tape, tape.nodes[-1].value.numel() // len(rows[:2])

    def batch_rows(self, rows: Tensor, passes: int = 1, more_bytes: int = 0) -> int:
        """How many rows fit the working memory, when each takes that many passes' worth, and more."""
        shape = tuple(rows.shape[1:])
        if shape not in self._row_bytes:
            self.probe(rows)
        return int(np.clip(WORKING_BYTES // (passes * self._row_bytes[shape] + more_bytes), 1, _MOST_ROWS))

    def predict(self, rows: Tensor) -> Floats:
        """Rows × outputs."""
        with torch.no_grad():
            return np.concatenate(
                [
                    as_array(self(self.batch(rows[span]))).reshape(span.stop - span.start, -1)
                    for span in spans(len(rows), self.batch_rows(rows))
                ]
            )


def precision_of(tensor: Tensor) -> float:
    """By default a CUDA convolution rounds single precision to ten bits."""
    is_rounded = tensor.is_cuda and tensor.dtype == torch.float32
    return torch.finfo(torch.float16 if is_rounded else tensor.dtype).eps


def _is_finite(tensor: Tensor) -> bool:
    return all(map(isfinite, tensor.aminmax()))


def as_array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().double().numpy()


def as_tensor(data: Any, what: str) -> Tensor:
    if isinstance(data, list | tuple) and data and isinstance(data[0], Tensor):
        data = torch.stack(list(data))
    if isinstance(data, pd.DataFrame):
        words = [
            name
            for name, kind in data.infer_objects().dtypes.items()
            if not pd.api.types.is_numeric_dtype(kind)
        ]
        if words:
            raise ValueError(
                f"A network takes numbers, but the column {words[0]!r} holds other things. Encode it as for training, "
                "or explain a function that encodes a table and calls the network."
            )
        data = data.to_numpy(float, na_value=np.nan)
    if not isinstance(data, Tensor):
        data = np.asarray(data)
        if data.dtype.kind not in "buif":
            raise TypeError(f"{what} must be a tensor or an array of numbers, not of {data.dtype}.")
        data = torch.from_numpy(np.require(data, requirements=["C", "W"]))
    if data.ndim < 2 or not data.numel():
        raise ValueError(
            f"{what} has shape {tuple(data.shape)}. It must be a batch of at least one: for a single x, pass x[None]."
        )
    if data.is_floating_point() and not _is_finite(data.detach()):
        raise ValueError(
            f"{what} holds NaN or infinity, which a network cannot take. Fill them in as for training."
        )
    return data.detach()  # type: ignore[no-any-return]


def output_positions(outputs: Any, count: int) -> list[int]:
    wanted: list[Any] = list(range(count)) if outputs is None else np.ravel(untensored(outputs)).tolist()
    for output in wanted or [None]:
        if not isinstance(output, int) or not 0 <= output < count:
            raise UnknownNameError("output", output, range(count))
    return [int(output) for output in wanted]


def untensored(values: Any) -> Any:
    return values.tolist() if isinstance(values, Tensor) else values


def _twin(value: Any, copies: dict[int, Any]) -> Any:
    """Copies modules and tensors, and whatever leads to them. A logger, a lock or a hook's object is shared.

    Views compute in the background, where switching the original's mode could spoil a cell that trains it.
    `deepcopy` would not do: it fails on a kept activation, and leaves lambdas calling the original.
    """
    if id(value) in copies:
        return copies[id(value)]
    copy = value
    if type(value) in _TABLES:
        copies[id(value)] = copy = type(value)()
        copy.update((key, _twin(each, copies)) for key, each in value.items())
    elif type(value) in (list, tuple):
        copy = type(value)(_twin(each, copies) for each in value)
    elif isinstance(value, Tensor):
        copy = value.detach().clone()
        copy = nn.Parameter(copy, requires_grad=False) if isinstance(value, nn.Parameter) else copy
    elif isinstance(value, torch.jit.ScriptModule):
        copy = deepcopy(value)
    elif isinstance(value, nn.Module):
        copies[id(value)] = copy = object.__new__(type(value))
        own = vars(copy)
        for name, each in vars(value).items():  # most are settings, or empty tables of hooks
            kind = type(each)
            own[name] = (
                each if kind in _PLAIN else kind() if kind in _TABLES and not each else _twin(each, copies)
            )
    elif isinstance(value, MethodType):
        copy = MethodType(value.__func__, _twin(value.__self__, copies))
    elif isinstance(value, partial):
        copy = partial(_twin(value.func, copies), *_twin(value.args, copies), **_twin(value.keywords, copies))
    elif isinstance(value, FunctionType) and value.__closure__:
        held = [None if _is_empty(cell) else cell.cell_contents for cell in value.__closure__]
        if any(isinstance(each, nn.Module) for each in held):
            cells = tuple(
                CellType(_twin(each, copies) if isinstance(each, nn.Module) else each) for each in held
            )
            copy = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, cells)
            copy.__kwdefaults__ = value.__kwdefaults__
    copies[id(value)] = copy
    return copy


def _is_empty(cell: CellType) -> bool:
    try:
        _ = cell.cell_contents
    except ValueError:
        return True
    return False
