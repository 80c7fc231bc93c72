"""The cutoff that parts two decisions. js/src/core/decision.ts is the other side."""

from dataclasses import dataclass
from typing import TypedDict

from xai_widgets.context.context import Context
from xai_widgets.context.cutoffs import side_names, two_sided_cutoff
from xai_widgets.models.decisions import Cutoff
from xai_widgets.widgets.messages.codec import text


class MovedCutoff(TypedDict):
    """Where a performance view has put the cutoff, for all views."""

    output: int
    value: float


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The explainer's own cutoff for an output, on the response scale."""

    output: int
    cutoff: float
    inclusive: bool
    sides: list[str]
    """The class short of the cutoff, and the one past it. Empty for an amount."""
    pair_total: float | None
    """If there are just two outputs, of which either gives the other: what they add up to."""


def decision(context: Context, output: int) -> Decision | None:
    cutoff = two_sided_cutoff(context, output, is_hasty=True)
    if cutoff is None:
        return None
    outputs = context.outputs
    return Decision(
        output=output,
        cutoff=cutoff.value,
        inclusive=cutoff.inclusive,
        sides=[]
        if outputs.target_of(output) is None
        else list(map(text, side_names(context, output, cutoff))),
        pair_total=Cutoff(0).mirrored(outputs).value if outputs.is_pair else None,
    )


def moved_cutoff(context: Context, moved: MovedCutoff | None, output: int) -> float | None:
    """Where this output's cutoff has been moved to, if it has."""
    own = None if moved is None else two_sided_cutoff(context, output, is_hasty=True)
    if moved is None or own is None or not (moved["output"] == output or context.outputs.is_pair):
        return None
    value = (
        moved["value"]
        if moved["output"] == output
        else Cutoff(moved["value"]).mirrored(context.outputs).value
    )
    return None if value == own.value else value
