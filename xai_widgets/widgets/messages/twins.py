"""Which columns are tied to others, for the views that change one column alone."""

from collections.abc import Collection
from dataclasses import dataclass

from xai_widgets.context.context import Context
from xai_widgets.methods.effects.ties import ties_among


@dataclass(frozen=True)
class Twins:
    """A column, and those that tell much of it."""

    column: int
    partners: list[int]


def twins_among(context: Context, used: Collection[int]) -> list[Twins]:
    return [Twins(column, partners) for column, partners in ties_among(context, used).partners.items()]
