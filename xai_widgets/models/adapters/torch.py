"""PyTorch modules, as far as they can be known without importing torch. `deep.adapters` calls them."""

from collections.abc import Hashable, Sequence
from typing import Any

from xai_widgets.models.adapters.base import Adapter, Head, comes_from
from xai_widgets.runtime.arrays import Floats

_READ_WEIGHTS = 2_000
"""Of each tensor. Reading all of a transformer's takes longer than calling it."""


def tensor_values(value: Any) -> Floats | None:
    """The numbers in a tensor; None for anything else."""
    if not comes_from(value, "torch", "Tensor"):
        return None
    numbers: Floats = value.detach().cpu().double().numpy()
    return numbers


class TorchAdapter(Adapter):
    package = "torch"
    is_network = True

    def version(self) -> Hashable:
        tensors = [*self.estimator.parameters(), *self.estimator.buffers()]
        writes = [0 if tensor.is_inference() else tensor._version for tensor in tensors]
        # A write through `.data` is not counted, so the values are read too.
        samples = [tensor.detach().flatten()[:: 1 + tensor.numel() // _READ_WEIGHTS] for tensor in tensors]
        totals = [float(sample.sum()) for sample in samples]
        return str([writes, totals])

    def head(self, whole: Any, steps: Sequence[Any]) -> Head:
        return Head(whole)


def is_from_transformers(model: Any) -> bool:
    return comes_from(model, "transformers")


def is_transformers_pipeline(model: Any) -> bool:
    return comes_from(model, "transformers", "Pipeline")
