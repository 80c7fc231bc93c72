"""Lets the methods, which know one tensor of numbers, explain a network of several inputs or of tokens.

Each row's inputs are laid end to end, and are parted again on their way into the network. Tokens are explained by their
embeddings. Other whole numbers, such as a mask, are passed on as constants and get no credit.
"""

import inspect
from collections.abc import Hashable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xai_widgets.deep.graph.network import Network, as_tensor
from xai_widgets.errors import ModelError
from xai_widgets.runtime.arrays import Floats


class JoinedInputs:
    """`network` takes what `join` gives, and `part` undoes the joining."""

    def __init__(self, network: Network, inputs: Any) -> None:
        self._own = network
        self._form = dict if isinstance(inputs, Mapping) else tuple if isinstance(inputs, tuple) else Tensor
        tensors = self._tensors(inputs, "inputs")
        self._dtypes = {key: tensor.dtype for key, tensor in tensors.items()}
        self._shapes = {key: tensor.shape[1:] for key, tensor in tensors.items()}
        self.tables = self._find_tables({key: tensor[:1] for key, tensor in tensors.items()})
        """The embedding that each input of tokens goes into."""
        self.network = network.called_by(self._forward)

    @classmethod
    def of(cls, network: Network, inputs: Any) -> "JoinedInputs | None":
        """None for one tensor of numbers. A tuple that `forward` cannot take is a batch, like a list."""
        if isinstance(inputs, Mapping):
            return cls(network, inputs)
        if isinstance(inputs, tuple) and len(inputs) > 1 and all(hasattr(each, "shape") for each in inputs):
            with suppress(TypeError):
                inspect.signature(network.module.forward).bind(*inputs)
                return cls(network, inputs)
        is_whole = isinstance(inputs, Tensor) and inputs.dtype in (torch.int32, torch.int64)
        if is_whole and any(isinstance(module, nn.Embedding) for module in network.module.modules()):
            return cls(network, inputs)
        return None

    def join(self, inputs: Any, name: str) -> Tensor:
        tensors = self._tensors(inputs, name)
        if {key: tensor.shape[1:] for key, tensor in tensors.items()} != self._shapes:
            raise ValueError(
                f"{name} must hold the same tensors as inputs, in the same shapes. Pad both alike."
            )
        with torch.no_grad():
            embedded = [table(tensors[key]) for key, table in self.tables.items()]
        parts = [*(tensors[key] for key in self._shapes), *embedded]
        return torch.cat([self.network.batch(part.reshape(len(part), -1)) for part in parts], dim=1)

    def part(self, values: Floats) -> Any:
        """Splits the last axis into the inputs' own shapes and form. A token gets the sum over its embedding."""
        pieces = np.split(values, np.cumsum(self._widths())[:-1], axis=-1)
        rows = values.shape[:-1]
        parts = {
            key: piece.reshape(*rows, *shape)
            for (key, shape), piece in zip(self._shapes.items(), pieces, strict=False)
        }
        for key, piece in zip(self.tables, pieces[len(self._shapes) :], strict=True):
            parts[key] = piece.reshape(*rows, *self._shapes[key], -1).sum(axis=-1)
        if self._form is dict:
            return parts
        return tuple(parts.values()) if self._form is tuple else parts[0]

    def _tensors(self, inputs: Any, name: str) -> dict[Hashable, Tensor]:
        if isinstance(inputs, Mapping):
            named = dict(inputs)
        else:
            named = dict(enumerate(inputs if isinstance(inputs, tuple) else [inputs]))
        tensors = {}
        for key, value in named.items():
            tensor = value if isinstance(value, Tensor) else torch.tensor(np.asarray(value))
            as_tensor(tensor[..., None], name)  # checks the numbers
            tensors[key] = self._own.place(tensor.detach()).contiguous()
        if len({len(tensor) for tensor in tensors.values()}) != 1:
            raise ValueError(f"The tensors in {name} must all have one row for each input.")
        return tensors

    def _widths(self) -> list[int]:
        embedded = [prod(self._shapes[key]) * table.embedding_dim for key, table in self.tables.items()]
        return [*map(prod, self._shapes.values()), *embedded]

    def _call(self, tensors: dict[Any, Tensor]) -> Any:
        module = self._own.module
        return module(**tensors) if self._form is dict else module(*tensors.values())

    def _find_tables(self, sample: dict[Hashable, Tensor]) -> dict[Hashable, nn.Embedding]:
        tables = {}

        def note(table: Any, arguments: tuple[Tensor, ...]) -> None:
            tables.update({key: table for key, tensor in sample.items() if _is_same(arguments[0], tensor)})

        with ExitStack() as hooks, torch.no_grad():
            for module in self._own.module.modules():
                if isinstance(module, nn.Embedding):
                    hooks.enter_context(module.register_forward_pre_hook(note))
            try:
                self._call(
                    {
                        key: tensor.clone() if tensor.is_floating_point() else tensor
                        for key, tensor in sample.items()
                    }
                )
            except Exception as error:
                raise ModelError(
                    f"The network raised {type(error).__name__}: {str(error).strip()}\n"
                    "A tuple of inputs is passed to it by position, and a dict by name."
                ) from error
        return tables

    def _forward(self, batch: Tensor) -> Any:
        pieces = torch.split(batch, self._widths(), dim=1)
        tensors = {}
        for (key, shape), piece in zip(self._shapes.items(), pieces, strict=False):
            piece = piece.reshape(len(batch), *shape)
            if self._dtypes[key].is_floating_point:
                tensors[key] = self._own.place(piece)
            else:  # through a list, so that the recorder takes it for a constant
                tensors[key] = torch.tensor(piece.round().tolist(), device=batch.device).to(self._dtypes[key])
        with ExitStack() as hooks:
            for (key, table), piece in zip(self.tables.items(), pieces[len(tensors) :], strict=True):
                embedded = self._own.place(piece.reshape(*tensors[key].shape, -1))
                hooks.enter_context(table.register_forward_hook(partial(_stand_in, tensors[key], embedded)))
            return self._call(tensors)


def _stand_in(
    tokens: Tensor, embedded: Tensor, _: Any, arguments: tuple[Tensor, ...], output: Tensor
) -> Tensor:
    return embedded.reshape(output.shape) if _is_same(arguments[0], tokens) else output


def _is_same(looked_up: Tensor, tokens: Tensor) -> bool:
    return (
        looked_up.data_ptr() == tokens.data_ptr()
        and looked_up.numel() == tokens.numel()
        and looked_up.is_contiguous()
    )
