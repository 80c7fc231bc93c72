"""A LIME result as a part of a message."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xai_widgets.explainers.items import ItemExplainer, Parts
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes, Titles, level
from xai_widgets.methods.lime.local_fit import Lime
from xai_widgets.widgets.messages.codec import text
from xai_widgets.widgets.messages.fields import ColumnData
from xai_widgets.widgets.output.scene import Scene


@dataclass(frozen=True, kw_only=True, eq=False)
class Weight:
    """The weight of a condition, a word or a region."""

    name: str | ColumnData[str]
    value: float
    error: float
    rank: int


@dataclass(frozen=True, kw_only=True, eq=False)
class LocalFit:
    """LIME's small model, and the big one's response for each output."""

    weights: list[Weight]
    fidelity: float
    prediction: float
    local: float
    outputs: list[str]
    responses: list[float]
    output: int
    name: str
    units: str
    caption: str


def local_fit(result: Lime, names: Iterable[str | ColumnData[str]]) -> LocalFit:
    entries = zip(names, result.weights, result.stderr, result.ranks, strict=True)
    return LocalFit(
        weights=[
            Weight(name=name, value=value, error=error, rank=rank) for name, value, error, rank in entries
        ],
        fidelity=result.fidelity,
        prediction=result.prediction,
        local=result.local_prediction,
        outputs=[text(label) for label in result.predictions.index],
        responses=result.predictions.tolist(),
        output=result.predictions.index.tolist().index(result.output),
        name=text(result.quantity),
        units=result.units,
        caption=text(result.caption),
    )


def responses_without(explainer: ItemExplainer, parts: Parts, hidden: Sequence[object]) -> list[float] | None:
    """The response for each output when these parts are hidden. None if no part is."""
    is_shown = ~parts.names.isin(hidden)
    if is_shown.all():
        return None
    return [float(response) for response in explainer._respond(parts, is_shown[None])[0]]


def draw_weights(ax: Axes, scene: Scene, fit: LocalFit) -> Titles:
    """For a view's picture."""
    bars.pushes(
        ax,
        [each.name if isinstance(each.name, str) else scene.open(each.name) for each in fit.weights],
        [each.value for each in fit.weights],
        errors=[each.error for each in fit.weights],
        quantity=f"weight in the {fit.name}",
        units=fit.units,
        most=len(fit.weights),
    )
    return Titles(f"The {fit.name} is {level(fit.prediction, fit.units)}", fit.caption)
