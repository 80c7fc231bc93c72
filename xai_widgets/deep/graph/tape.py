"""Records the elementary (ATen) operations of one forward pass, as a graph without mutation.

The recorder is a torch dispatch mode. It listens below modules and functions alike, so it does not matter how a network
spells an operation. An in-place operation is recorded as its pure version, and the values that it overwrites are copied
first. A tensor whose memory was changed through another view is recorded as an *overlay* of all writes to that memory.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from xai_widgets.deep.graph.expansions import Expansion, expansion_of
from xai_widgets.errors import ModelError

_RANDOM_PREFIXES = ("bernoulli", "multinomial", "native_dropout", "normal", "rand", "uniform")


@dataclass(eq=False)
class Snapshot:
    """A tensor as it was when an operation read it. Unless it is a `Node`, it does not depend on the input."""

    value: Tensor


@dataclass(eq=False)
class Node(Snapshot):
    """A tensor that depends on the input, and the operation that made it."""

    name: str = "input"
    op: Any = None
    args: Sequence[Any] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    operands: Sequence["Node"] = ()
    """The arguments that depend on the input."""
    results: Any = None
    """All that the operation returned."""
    result_index: int | None = None
    """Which of the results this is, if there are several."""

    def run(self, *operands: Tensor) -> Tensor:
        """Runs the operation again, on other values of the operands."""
        remaining = iter(operands)

        def value_of(arg: Any) -> Any:
            return next(remaining) if isinstance(arg, Node) else constant(arg)

        args = _map_nested(value_of, self.args)
        kwargs = {key: value_of(arg) for key, arg in self.kwargs.items()}
        results = self.op(*args, **kwargs)
        result: Tensor = results if self.result_index is None else results[self.result_index]
        return result

    def vjp(self, operands: Sequence[Tensor]) -> Callable[[Tensor], Sequence[Tensor]]:
        """The vector-Jacobian product at these operands: it maps a gradient of the result to one of each operand."""
        if self.name == "view":  # these two are common enough to spare them autograd
            return lambda gradient: [gradient.reshape(operands[0].shape)]
        if self.name == "transpose":
            return lambda gradient: [gradient.transpose(*self.args[1:])]
        with torch.enable_grad():
            leaves = [operand.detach().requires_grad_() for operand in operands]
            result = self.run(*leaves)
        return lambda gradient: torch.autograd.grad(
            result, leaves, gradient.to(result.dtype), retain_graph=True, materialize_grads=True
        )


@dataclass
class Tape:
    """A recorded forward pass."""

    nodes: list[Node]
    """All that the output depends on, in the order of computation."""
    nbytes: int
    """The memory that the pass took."""

    @property
    def input(self) -> Node:
        return self.nodes[0]

    @property
    def output(self) -> Node:
        return self.nodes[-1]


def constant(arg: Any) -> Any:
    """The value of a recorded argument."""
    return arg.value if isinstance(arg, Snapshot) else arg


def record(forward: Callable[[Tensor], Tensor], batch: Tensor) -> Tape:
    # With gradients on and TorchScript's optimiser off, torch avoids the fused kernels that hide what they compute.
    with torch.enable_grad(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        inputs = batch.detach().requires_grad_().clone()  # a leaf itself could not be changed in place
        recorder = _Recorder(inputs)
        with recorder:
            output = forward(inputs)
    return recorder.tape(output)


class _Geometry(NamedTuple):
    """Where a tensor lies in its memory, as `as_strided` takes it."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


@dataclass
class _Memory:
    """One block of memory, which several tensors may view."""

    storage: Any
    """Held so that its address is not used again."""
    snapshots: list[Snapshot] = field(default_factory=list)
    """Those that still view this memory, and must be copied before it is overwritten."""
    writes: list[tuple[_Geometry, Node]] = field(default_factory=list)
    """Empty as long as the memory does not depend on the input."""
    views: dict[_Geometry, Node] = field(default_factory=dict)
    """The nodes that are up to date with the last write."""


class _Recorder(TorchDispatchMode):
    def __init__(self, inputs: Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._memories: dict[int, _Memory] = {}
        self._nodes: list[Node] = []
        self._copied_bytes = 0
        self._add(inputs, Node(inputs.detach()), overwrites=True)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # otherwise the first call imports torch's compiler, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__
        if name.startswith(_RANDOM_PREFIXES):
            raise _random_error(name)
        if name in ("detach", "alias") or name.endswith("_like") or name.startswith("new_"):
            return func(*args, **kwargs)  # these return the same values, or use none of them

        if expansion := expansion_of(name):
            return self._expand(func, expansion, args, kwargs)

        operands: list[Node] = []

        def record_argument(arg: Any) -> Any:
            if not isinstance(arg, Tensor):
                return arg
            recorded = self._read(arg)
            if isinstance(recorded, Node):
                operands.append(recorded)
            return recorded

        recorded_args = _map_nested(record_argument, args)
        recorded_kwargs = {key: record_argument(arg) for key, arg in kwargs.items()}

        op = func
        is_in_place = name.endswith("_") and not name.endswith("__")
        if is_in_place:
            name = name.removesuffix("_")
            op = _pure_version(func, name)
        if name == "index_put" and _is_masked_assignment(*args):
            name = "where"
            op = _assign_masked
        overwrites = is_in_place and torch.Tag.inplace_view not in func.tags
        if overwrites:
            self._copy_snapshots(args[0])

        results = func(*args, **kwargs)
        has_several = isinstance(results, tuple | list)
        for index, result in enumerate(results if has_several else [results]):
            if operands and _has_memory(result):
                node = Node(
                    value=result.detach(),
                    name=name,
                    op=op,
                    args=recorded_args,
                    kwargs=recorded_kwargs,
                    operands=operands,
                    results=results,
                    result_index=index if has_several else None,
                )
                self._add(result, node, overwrites)
        return results

    def _expand(self, func: Any, expansion: Expansion, args: Any, kwargs: dict[str, Any]) -> Any:
        names = (argument.name for argument in func._schema.arguments)
        named = dict(zip(names, args, strict=False)) | kwargs
        if named.get("dropout_p"):
            raise _random_error("dropout in attention")
        with self:
            first = expansion(**named)
        # The other results serve only torch's own backward pass, which never runs.
        others = [0 if str(each.type) == "int" else first.new_empty(0) for each in func._schema.returns[1:]]
        return (first, *others) if others else first

    def tape(self, output: Tensor) -> Tape:
        """The part of the recording that `output` depends on."""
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

    def _memory_of(self, tensor: Tensor) -> _Memory:
        storage = tensor.untyped_storage()
        address = storage.data_ptr()
        if address not in self._memories:
            self._memories[address] = _Memory(storage)
        return self._memories[address]

    def _add(self, tensor: Tensor, node: Node, overwrites: bool) -> None:
        memory = self._memory_of(tensor)
        geometry = _geometry_of(tensor)
        if overwrites or not memory.writes:
            memory.writes.append((geometry, node))
            memory.views.clear()
        memory.views[geometry] = node
        memory.snapshots.append(node)
        self._nodes.append(node)

    def _read(self, tensor: Tensor) -> Snapshot | Tensor:
        """The tensor's node, or a snapshot if it does not depend on the input."""
        if not _has_memory(tensor):
            return tensor
        memory = self._memory_of(tensor)
        if not memory.writes:
            snapshot = Snapshot(tensor.detach())
            memory.snapshots.append(snapshot)
            return snapshot
        geometry = _geometry_of(tensor)
        if geometry not in memory.views:  # it was changed through another view of its memory
            targets, writers = zip(*memory.writes, strict=True)
            size = memory.storage.nbytes() // tensor.element_size()
            op = partial(_overlay, size, targets, geometry)
            node = Node(tensor.detach(), name="overlay", op=op, args=writers, operands=writers)
            self._add(tensor, node, overwrites=False)
        return memory.views[geometry]

    def _copy_snapshots(self, tensor: Any) -> None:
        """Saves all recorded values that share memory with a tensor that is about to be overwritten."""
        if _has_memory(tensor):
            snapshots = self._memory_of(tensor).snapshots
            for snapshot in snapshots:
                snapshot.value = snapshot.value.clone()
                self._copied_bytes += snapshot.value.nbytes
            snapshots.clear()


def _random_error(name: str) -> ModelError:
    return ModelError(
        f"The network draws random numbers ({name}) even in evaluation mode, so it has no one answer to "
        "explain. For dropout, write F.dropout(x, training=self.training)."
    )


def _pure_version(in_place_op: Any, name: str) -> Any:
    """An operation that returns what the in-place one writes."""
    overloads = getattr(torch.ops.aten, name, None)
    pure_op = getattr(overloads, in_place_op._overloadname, None)
    if pure_op is None or name == "copy":  # torch's pure copy has no derivative
        return partial(_run_on_a_copy, in_place_op)
    return pure_op


def _run_on_a_copy(in_place_op: Any, target: Tensor, *args: Any, **kwargs: Any) -> Any:
    return in_place_op(target.clone(), *args, **kwargs)


def _is_masked_assignment(
    tensor: Tensor, indices: list[Any], value: Tensor, accumulates: bool = False
) -> bool:
    """Whether an `index_put` is of the form ``x[x < 0] = 0``."""
    is_mask = len(indices) == 1 and indices[0].dtype == torch.bool and indices[0].shape == tensor.shape
    return is_mask and value.ndim == 0 and not accumulates


def _assign_masked(tensor: Tensor, indices: list[Tensor], value: Tensor, *_: Any) -> Tensor:
    return torch.where(indices[0], value, tensor)


def _overlay(size: int, targets: Sequence[_Geometry], view: _Geometry, *written: Tensor) -> Tensor:
    """Replays writes into a blank memory of that size, and returns a view of it."""
    memory = written[0].new_zeros(size)
    for target, values in zip(targets, written, strict=True):
        memory.as_strided(*target).copy_(values)
    return memory.as_strided(*view)


def _has_memory(value: Any) -> bool:
    """Whether it is a tensor that is neither sparse nor empty."""
    return isinstance(value, Tensor) and value.layout == torch.strided and value.numel() > 0


def _geometry_of(tensor: Tensor) -> _Geometry:
    return _Geometry(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))


def _map_nested(function: Callable[[Any], Any], args: Sequence[Any]) -> list[Any]:
    return [_map_nested(function, arg) if isinstance(arg, list | tuple) else function(arg) for arg in args]
