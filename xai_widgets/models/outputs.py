"""What a model's outputs are called, their units, and the link from raw to response scale."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit, softmax

from xai_widgets.errors import UnknownNameError
from xai_widgets.runtime.arrays import Floats

Scale = Literal["raw", "response"]
SCALES = ("raw", "response")

_ELEMENTWISE = {
    "identity": lambda raw: raw,
    "logit": expit,
    "log": np.exp,
    "signed root": lambda raw: raw * np.abs(raw),
    "softplus": lambda raw: np.logaddexp(0, raw),
}
_JOINT = {
    "softmax": lambda raw: softmax(raw, axis=-1),
    "one against the rest": lambda raw: expit(raw) / expit(raw).sum(axis=-1, keepdims=True),
}


@dataclass(frozen=True)
class Link:
    """Turns raw outputs, along the last axis, into responses."""

    name: str
    gain: float = 1.0

    @property
    def elementwise(self) -> bool:
        return self.name in _ELEMENTWISE

    @property
    def known(self) -> bool:
        return self.name != "unknown"

    def __call__(self, raw: Floats) -> Floats:
        inverse = (_ELEMENTWISE | _JOINT)[self.name]
        return np.asarray(inverse(raw if self.gain == 1 else raw * self.gain))


def find_link(raw: Floats, response: Floats) -> Link:
    """The link that reproduces the model's own responses. Asking the model covers custom objectives too."""
    with np.errstate(all="ignore"):
        gains = logit(response) / raw
        gains = gains[np.isfinite(gains) & (np.abs(response - 0.5) < 0.499)]
        candidates = [Link(name) for name in _ELEMENTWISE]
        if gains.size:
            candidates.append(Link("logit", float(f"{np.median(gains):.5g}")))
        for link in candidates + [Link(name) for name in _JOINT]:
            slack = 0 if link.name == "identity" else 1e-7 * np.abs(response).max()
            if np.allclose(link(raw), response, rtol=1e-5, atol=slack):
                return link
    return Link("unknown")


@dataclass(frozen=True)
class Outputs:
    """A model's outputs: one per class, or one per target."""

    labels: tuple[Hashable, ...]
    classes: bool
    response_units: str
    link: Link

    def position(self, label: Hashable) -> int:
        if label not in self.labels:
            raise UnknownNameError("class" if self.classes else "output", label, self.labels)
        return self.labels.index(label)

    def units(self, scale: Scale) -> str:
        link = self.link
        if scale == "response" or link.name == "identity":
            return self.response_units
        if link.name in ("logit", "one against the rest"):
            return "log-odds" if link.gain == 1 else f"log-odds ÷ {link.gain:g}"
        return {"log": "log", "softmax": "logit", "signed root": "square root"}.get(link.name, "raw score")

    def describe(self, output: int, scale: Scale) -> str:
        """Such as "log-odds of >50K" or "predicted price"."""
        label = self.labels[output]
        units = self.units(scale)
        if self.classes and not isinstance(label, str):
            label = f"class {label}"
        if self.response_units in ("probability", "decision score"):
            return f"{units} of {label}"
        target = f"predicted {label}" if isinstance(label, str) else f"prediction {label}"
        target = "prediction" if label == "prediction" else target
        return target if units == self.response_units else f"{units} of {target}"
