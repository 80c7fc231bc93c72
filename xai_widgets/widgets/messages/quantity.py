"""What a message's numbers are."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from xai_widgets.context.context import Context
from xai_widgets.models.outputs import SCALES, Scale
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

    def named(scale: Scale) -> ScaleName:
        return ScaleName(text(outputs.describe(output, scale, context.table.wording)), outputs.units(scale))

    return Quantity(
        name=named(scale).name,
        units=outputs.units(scale),
        scale=scale,
        raw=named("raw"),
        response=named("response"),
        link=outputs.link.name,
        gain=outputs.link.gain,
        curve=None if curve is None else pack(curve),
    )


def reworded(context: Context, output: int, caption: str) -> str:
    """A result's caption, with the output as readers see it."""
    for scale in SCALES:
        real = context.outputs.describe(output, scale)
        if caption.startswith(real):
            return context.outputs.describe(output, scale, context.table.wording) + caption.removeprefix(real)
    return caption


def output_names(context: Context, labels: Iterable[Hashable]) -> list[str]:
    return [text(context.table.wording.output(label)) for label in labels]
