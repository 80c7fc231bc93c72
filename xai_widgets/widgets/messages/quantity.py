"""What a message's numbers are."""

from dataclasses import dataclass

from xai_widgets.context.context import Context
from xai_widgets.models.outputs import Scale
from xai_widgets.widgets.messages.codec import text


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


def quantity(context: Context, output: int, scale: Scale) -> Quantity:
    outputs = context.outputs
    return Quantity(
        name=text(outputs.describe(output, scale)),
        units=outputs.units(scale),
        scale=scale,
        raw=ScaleName(text(outputs.describe(output, "raw")), outputs.units("raw")),
        response=ScaleName(text(outputs.describe(output, "response")), outputs.units("response")),
        link=outputs.link.name,
        gain=outputs.link.gain,
    )
