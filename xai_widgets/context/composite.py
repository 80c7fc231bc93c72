"""Our own reading of a model on a scale where it does not add up, such as a vote of boosted models' probabilities.

It is a tree of models. At each leaf is one that the engine reads, and every other is a weighted sum of its members'
answers. Each has a link from its raw scores to its response.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.errors import UnsupportedError
from xai_widgets.models.outputs import Outputs, Scale
from xai_widgets.runtime.arrays import Floats
from xai_widgets.trees.engine import Engine
from xai_widgets.trees.walks import Mixes

_TOLERANCE = 1e-5

Encoded = dict[Engine, Floats]


class Share(NamedTuple):
    member: "Composite"
    scale: Scale
    weights: float | Floats
    """As in `Member`."""


@dataclass(frozen=True, eq=False)
class Composite:
    outputs: Outputs
    engine: Engine | None = None
    shares: list[Share] = field(default_factory=list)
    intercepts: float | Floats = 0.0

    def encode(self, frame: pd.DataFrame) -> Encoded:
        if self.engine is not None:
            return {self.engine: self.engine.encode(frame)}
        return {engine: data for share in self.shares for engine, data in share.member.encode(frame).items()}

    def answer(self, encoded: Encoded, mixes: Mixes, output: int, scale: Scale) -> Floats:
        """Games × coalitions."""
        return _Evaluation(encoded, mixes).answer(self, output, scale)

    def check(self, ours: Floats, theirs: Floats, scale: Scale) -> None:
        precision = max(_TOLERANCE, self._precision)
        is_probability = self.outputs.units(scale) == "probability"
        allowed = precision * (1 if is_probability else np.ptp(theirs) + 0.1 * np.abs(theirs).max())
        gap = np.abs(ours - theirs).max()
        if not gap <= allowed:
            raise UnsupportedError(f"its members as read miss the model's own predictions by up to {gap:.3g}")

    @property
    def _precision(self) -> float:
        return max([self.outputs.link.precision, *(share.member._precision for share in self.shares)])


def _scored_outputs(outputs: Outputs) -> list[int]:
    """The outputs that have a score in a wrapper's weights. Two classes share that of the second."""
    return [1] if outputs.is_pair else list(range(len(outputs.labels)))


class _Evaluation:
    """Computes each model's answers for these mixes once."""

    def __init__(self, encoded: Encoded, mixes: Mixes) -> None:
        self._encoded = encoded
        self._mixes = mixes
        self._known: dict[tuple[Composite, int, Scale], Floats] = {}

    def answer(self, model: Composite, output: int, scale: Scale) -> Floats:
        link = model.outputs.link
        if link.name == "identity":
            scale = "raw"
        if (model, output, scale) in self._known:
            return self._known[model, output, scale]
        if scale == "raw":
            self._known[model, output, scale] = self._raw(model, output)
        elif not link.known:
            raise UnsupportedError("its response is not a known function of its raw score")
        elif link.elementwise:
            self._known[model, output, scale] = link.for_many(output)(self.answer(model, output, "raw"))
        else:
            every = range(len(model.outputs.labels))
            responses = link(np.stack([self.answer(model, each, "raw") for each in every], axis=-1))
            self._known |= {(model, each, scale): responses[..., each] for each in every}
        return self._known[model, output, scale]

    def _raw(self, model: Composite, output: int) -> Floats:
        if model.engine is not None:
            return model.engine.mixed(self._encoded[model.engine], self._mixes, output)
        scored = _scored_outputs(model.outputs)
        if output not in scored:
            return model.outputs.raw_total - self.answer(model, 1, "raw")
        score = scored.index(output)
        shape = (len(self._mixes.explained), self._mixes.members.shape[2])
        total = np.full(shape, np.broadcast_to(model.intercepts, len(scored))[score], float)
        for member, scale, weights in model.shares:
            own = _scored_outputs(member.outputs)
            matrix = np.dot(np.eye(len(own)), weights)
            if matrix.shape != (len(own), len(scored)):
                raise UnsupportedError("its members' outputs are not its own")
            for each, weight in zip(own, matrix[:, score], strict=True):
                if weight:
                    total += weight * self.answer(member, each, scale)
        return total
