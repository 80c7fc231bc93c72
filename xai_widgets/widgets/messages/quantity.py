"""What a message's numbers are."""

from dataclasses import dataclass

from xai_widgets.context.context import Context
from xai_widgets.models.outputs import Scale
from xai_widgets.widgets.messages.codec import Packed, pack, text


@dataclass(frozen=True)
class ScaleName:
    """What an output is called on one scale."""

    name: str
    units: str


@dataclass(frozen=True)
class Quantity(ScaleName):
    """What the numbers are, what they are called on either scale, and the link between the scales."""

    scale: Scale
    raw: ScaleName
    response: ScaleName
    link: str
    gain: float
    curve: Packed | None = None
    """For a link that has no formula: raw scores, and then their responses."""


def quantity(context: Context, output: int, scale: Scale, *, with_curve: bool = False) -> Quantity:
    outputs = context.outputs
    curve = outputs.link.curve(output) if with_curve and outputs.link.elementwise else None
    return Quantity(
        name=text(outputs.describe(output, scale)),
        units=outputs.units(scale),
        scale=scale,
        raw=ScaleName(text(outputs.describe(output, "raw")), outputs.units("raw")),
        response=ScaleName(text(outputs.describe(output, "response")), outputs.units("response")),
        link=outputs.link.name,
        gain=outputs.link.gain,
        curve=None if curve is None else pack(curve),
    )
