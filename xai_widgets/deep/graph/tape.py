"""Records the elementary operations of one forward pass, as a graph without mutation.

It listens below modules and functions alike, so it does not matter how a network spells an operation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from xai_widgets.errors import ModelError

Geometry = tuple[tuple[int, ...], tuple[int, ...], int]

_RANDOM = ("bernoulli", "multinomial", "native_dropout", "normal", "rand", "uniform")


@dataclass(eq=False)
class Held:
    """A tensor as it was when an operation read it."""

    value: Tensor


@dataclass(eq=False)
class Node(Held):
    """A tensor that depends on the input, and the operation that made it."""

    name: str = "input"
    op: Any = None
    args: Sequence[Any] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    part: int | None = None
    """Which of the operation's results this is, if there are several."""
    results: Any = None
    operands: Sequence["Node"] = ()
    """The arguments that depend on the input."""

    def run(self, *operands: Tensor) -> Tensor:
        """The operation again, on other operands."""
        given = iter(operands)

        def filled(arg: Any) -> Any:
            return next(given) if isinstance(arg, Node) else arg.value if isinstance(arg, Held) else arg

        args = _mapped(self.args, filled)
        kwargs = {key: filled(arg) for key, arg in self.kwargs.items()}
        result = self.op(*args, **kwargs)
        return result if self.part is None else result[self.part]  # type: ignore[no-any-return]

    def transposed(self, at: Sequence[Tensor]) -> Callable[[Tensor], Sequence[Tensor]]:
        """Multiplies by the transposed Jacobian at these operands."""
        if self.name == "view":
            return lambda back: [back.reshape(at[0].shape)]
        with torch.enable_grad():
            leaves = [operand.detach().requires_grad_() for operand in at]
            result = self.run(*leaves)
        return lambda back: torch.autograd.grad(
            result, leaves, back.to(result.dtype), retain_graph=True, materialize_grads=True
        )


@dataclass
class Tape:
    nodes: list[Node]
    """What the output depends on, from the input to the output."""
    nbytes: int


@dataclass
class _Memory:
    """One block of memory, which several tensors may view."""

    storage: Any
    """Held, so that its address is not used again."""
    readers: list[Held] = field(default_factory=list)
    writes: list[tuple[Geometry, Node]] = field(default_factory=list)
    views: dict[Geometry, Node] = field(default_factory=dict)


def record(forward: Callable[[Tensor], Tensor], batch: Tensor) -> Tape:
    # With gradients on and TorchScript's optimiser off, torch avoids the fused kernels that hide what they compute.
    with torch.enable_grad(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        start = batch.detach().requires_grad_().clone()
        recorder = _Recorder(start)
        with recorder:
            output = forward(start)
    return recorder.tape(output)


class _Recorder(TorchDispatchMode):
    def __init__(self, start: Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._memories: dict[int, _Memory] = {}
        self._nodes: list[Node] = []
        self._copied_bytes = 0
        self._add(start, Node(start.detach()), writes=True)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # otherwise the first call imports torch's compiler, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__
        if name.startswith(_RANDOM):
            raise ModelError(
                f"The network draws random numbers ({name}) even in evaluation mode, so it has no one answer to "
                "explain. For dropout, write F.dropout(x, training=self.training)."
            )
        if name in ("detach", "alias") or name.endswith("_like") or name.startswith("new_"):
            return func(*args, **kwargs)  # the same values, or none of them
        operands: list[Node] = []

        def read(arg: Any) -> Any:
            if isinstance(arg, Tensor) and isinstance(arg := self._read(arg), Node):
                operands.append(arg)
            return arg

        held = _mapped(args, read)
        named = {key: read(arg) for key, arg in kwargs.items()}
        op = func
        in_place = name.endswith("_") and not name.endswith("__")
        overwrites = in_place and torch.Tag.inplace_view not in func.tags
        if in_place:
            name = name[:-1]
            pure = getattr(getattr(torch.ops.aten, name, None), func._overloadname, None)
            is_usable = pure is not None and name != "copy"  # torch's pure copy has no derivative
            op = pure if is_usable else partial(_on_a_copy, func)
        if name == "index_put" and _is_masking(*args):
            name = "where"
            op = _masked
        if overwrites:
            self._preserve(args[0])
        results = func(*args, **kwargs)
        several = isinstance(results, tuple | list)
        for part, result in enumerate(results if several else [results]):
            if operands and _is_dense(result):
                node = Node(
                    result.detach(), name, op, held, named, part if several else None, results, operands
                )
                self._add(result, node, overwrites)
        return results

    def tape(self, output: Tensor) -> Tape:
        last = self._read(output)
        if not isinstance(last, Node):
            raise ModelError(
                "The network's output is not computed from its input by torch. Keep NumPy and .item() out of forward."
            )
        needed = {last}
        for node in reversed(self._nodes):
            if node in needed:
                needed.update(node.operands)
        nbytes = sum(memory.storage.nbytes() for memory in self._memories.values() if memory.writes)
        return Tape([node for node in self._nodes if node in needed], nbytes + self._copied_bytes)

    def _memory(self, tensor: Tensor) -> _Memory:
        storage = tensor.untyped_storage()
        if (address := storage.data_ptr()) not in self._memories:
            self._memories[address] = _Memory(storage)
        return self._memories[address]

    def _add(self, tensor: Tensor, node: Node, writes: bool) -> None:
        memory = self._memory(tensor)
        geometry = _geometry(tensor)
        if writes or not memory.writes:
            memory.writes.append((geometry, node))
            memory.views.clear()
        memory.views[geometry] = node
        memory.readers.append(node)
        self._nodes.append(node)

    def _read(self, arg: Any) -> Any:
        if not _is_dense(arg):
            return arg
        memory = self._memory(arg)
        if not memory.writes:
            memory.readers.append(Held(arg.detach()))
            return memory.readers[-1]
        geometry = _geometry(arg)
        if geometry not in memory.views:  # it was changed through another view of its memory
            places, nodes = zip(*memory.writes, strict=True)
            op = partial(_overlay, memory.storage.nbytes() // arg.element_size(), places, geometry)
            self._add(arg, Node(arg.detach(), "overlay", op, nodes, operands=nodes), writes=False)
        return memory.views[geometry]

    def _preserve(self, tensor: Any) -> None:
        if _is_dense(tensor):
            readers = self._memory(tensor).readers
            for reader in readers:
                reader.value = reader.value.clone()
                self._copied_bytes += reader.value.nbytes
            readers.clear()


def _on_a_copy(func: Any, first: Tensor, *args: Any, **kwargs: Any) -> Any:
    return func(first.clone(), *args, **kwargs)


def _is_masking(tensor: Tensor, indices: list[Any], value: Tensor, accumulates: bool = False) -> bool:
    """As in ``x[x < 0] = 0``."""
    is_mask = len(indices) == 1 and indices[0].dtype == torch.bool and indices[0].shape == tensor.shape
    return is_mask and value.ndim == 0 and not accumulates


def _masked(tensor: Tensor, indices: list[Tensor], value: Tensor, *_: Any) -> Tensor:
    return torch.where(indices[0], value, tensor)


def _overlay(size: int, places: Sequence[Geometry], read: Geometry, *written: Tensor) -> Tensor:
    memory = written[0].new_zeros(size)
    for place, values in zip(places, written, strict=True):
        memory.as_strided(*place).copy_(values)
    return memory.as_strided(*read)


def _is_dense(value: Any) -> bool:
    return isinstance(value, Tensor) and value.layout == torch.strided and value.numel() > 0


def _geometry(tensor: Tensor) -> Geometry:
    return tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset())


def _mapped(args: Sequence[Any], change: Callable[[Any], Any]) -> list[Any]:
    return [_mapped(arg, change) if isinstance(arg, list | tuple) else change(arg) for arg in args]
