"""A LIME result as the browser needs it."""

from collections.abc import Iterable
from typing import Any

from xai_widgets.methods.lime.local_fit import Lime
from xai_widgets.widgets.messages.codec import Payload, text


def pack_lime(result: Lime, names: Iterable[Any]) -> Payload:
    columns = zip(names, result.weights, result.stderr, result.ranks, strict=True)
    return {
        "weights": [
            {"name": text(name), "value": value, "error": error, "rank": rank}
            for name, value, error, rank in columns
        ],
        "fidelity": result.fidelity,
        "prediction": result.prediction,
        "local": result.local_prediction,
        "outputs": [text(label) for label in result.predictions.index],
        "responses": result.predictions.tolist(),
        "output": result.predictions.index.tolist().index(result.output),
        "name": text(result.quantity),
        "units": result.units,
        "caption": text(result.caption),
    }
