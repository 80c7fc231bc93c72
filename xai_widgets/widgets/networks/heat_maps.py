"""A page of pictures with their heat maps and deletion curves, filled in method by method."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from xai_widgets.errors import ModelError
from xai_widgets.explainers.images import METHODS, Picture
from xai_widgets.runtime.arrays import Floats
from xai_widgets.widgets.messages.codec import Payload, pack, text

_PICTURE_SIDE = 256
_HEAT_SIDE = 64


class HeatMaps:
    def __init__(
        self, explainer: Any, shown: range, classes: Any, output: Hashable, settings: dict[str, Any]
    ) -> None:
        self._explainer = explainer
        self._shown = shown
        self._settings = settings
        self._classes = classes
        self._output = output
        self._fit = explainer.fit_state
        self._rows: dict[int, Payload] = {}
        self._refusals: dict[str, str] = {}

    def serves(self, shown: range, classes: Any, output: Hashable, settings: dict[str, Any]) -> bool:
        return (
            (shown, classes, output) == (self._shown, self._classes, self._output)
            and all(value is self._settings[name] for name, value in settings.items())
            and self._fit is self._explainer.fit_state
        )

    def has(self, i: int, method: str) -> bool:
        return i in self._rows and method in self._rows[i]["maps"]

    def judged(self, i: int) -> Any:
        """The class whose prediction the deletion curve follows."""
        return self._explainer.outputs.labels[self._rows[i]["judged"]]

    def stages(self, first: str) -> Iterator[bool]:
        """Yields after each step whether another follows. The method on show comes first."""
        for i in self._shown:
            if i not in self._rows:
                self._rows[i] = self._row(i)
        methods = sorted(METHODS, key=lambda method: method != first)
        steps = [(i, method) for method in methods for i in self._shown if not self.has(i, method)]
        yield bool(steps)
        for done, (i, method) in enumerate(steps, 1):
            if method not in self._refusals:
                try:
                    self._rows[i]["maps"][method] = self._maps(i, method)
                except ModelError:
                    raise
                except ValueError as refusal:  # one method's refusal leaves the others on show
                    self._refusals[method] = str(refusal)
            yield done < len(steps)

    def packed(self) -> Payload:
        outputs = self._explainer.outputs
        rows = [self._rows[i] | {"maps": dict(self._rows[i]["maps"])} for i in self._shown]
        grid = {"rows": rows, "refusals": dict(self._refusals), "deleted": self._explainer.deleted.tolist()}
        return {
            "grid": grid | {"units": outputs.response_units},
            "outputs": [text(name) for name in outputs.labels],
        }

    def _row(self, i: int) -> Payload:
        explainer = self._explainer
        position = self._explainer.outputs.position
        responses = explainer.responses(i)
        if isinstance(self._classes, int):
            classes = np.argsort(-responses, kind="stable")[: self._classes].tolist()
        else:
            classes = [position(name) for name in self._classes]
        judged = max(classes, key=responses.__getitem__) if self._output is None else position(self._output)
        classes = classes if judged in classes else [*classes[:-1], judged]
        return {
            "index": i,
            "colours": pack(Picture(explainer.item(i)).colours(_PICTURE_SIDE)[0], "uint8"),
            "classes": classes,
            "responses": responses[classes].tolist(),
            "likeliest": int(responses.argmax()),
            "judged": judged,
            "random": explainer.deleting(i, None, judged).tolist(),
            "maps": {},
        }

    def _maps(self, i: int, method: str) -> Payload:
        explainer = self._explainer
        row = self._rows[i]
        labels = [explainer.outputs.labels[k] for k in row["classes"]]
        own = row["classes"].index(row["judged"])
        heat, results = explainer.maps(i, method, labels, **self._settings)
        result = results[min(own, len(results) - 1)]
        step = -(-max(heat.shape[1:]) // _HEAT_SIDE)
        maps = {
            "heat": pack(heat[:, ::step, ::step] if method == "lime" else _pooled(heat, step), "float32"),
            "step": step,
            "deletion": explainer.deleting(i, heat[own], row["judged"]).tolist(),
            "units": result.units,
            "caption": text(result.caption.partition(" · ")[2]),
        }
        if method == "lrp":
            layers = {"names": [text(name) for name in result.layers.index], "totals": result.layers.tolist()}
            maps["layers"] = layers | result.absorbed.to_dict()
        return maps


def _pooled(heat: Floats, step: int) -> Floats:
    """Sums over squares of that side."""
    for axis in (1, 2):
        heat = np.add.reduceat(heat, np.arange(0, heat.shape[axis], step), axis)
    return heat
