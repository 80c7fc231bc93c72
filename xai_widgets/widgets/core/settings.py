"""A view's settings are a frozen dataclass, which gives its traits, its signature and its browser types.

A field such as ``centered: bool = False`` is a trait that only changes the drawing. `setting` declares one
that needs more, and `internal` a field that is no trait.
"""

from copy import copy
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Literal, get_args, get_origin, get_type_hints

import traitlets

from xai_widgets.context.context import Context
from xai_widgets.widgets.messages.encoding import Wire

Trait = traitlets.TraitType[Any, Any]


class ConvertedTrait(Trait):
    """A trait that holds the user's own names or objects, which the browser knows in another form.

    ``source`` is the context, or the explainer of items. ``settings`` is the view or its settings.
    """

    default_value = None
    allow_none = True
    wire_type: ClassVar[Any]

    def to_wire(self, value: Any, source: Any, settings: Any) -> Any:
        raise NotImplementedError

    def from_wire(self, value: Any, source: Any, settings: Any) -> Any:
        return value

    def columns(self, value: Any, context: Context) -> list[int]:
        """The positions of the columns that this value sets the view to."""
        return []


def setting(
    default: Any,
    trait: Trait | None = None,
    *,
    recomputes: bool = False,
    positional: bool = False,
    synced: bool = True,
) -> Any:
    """A field that is a trait.

    A bool or a Literal needs no ``trait``. If it ``recomputes``, a change runs the view's function again.
    A ``positional`` setting may follow the explainer without its name. Unless it is ``synced``, the browser
    never sees it.
    """
    options = {"trait": trait, "recomputes": recomputes, "positional": positional, "synced": synced}
    return field(default=default, metadata=options)


def internal(default: Any) -> Any:
    """A field that is set by the widget or by a file's plan, and not by the user."""
    return field(default=default, metadata={"internal": True})


@dataclass(frozen=True)
class Setting:
    name: str
    default: Any
    trait: Trait
    wire_type: Any
    recomputes: bool
    positional: bool
    synced: bool

    def new_trait(self) -> Trait:
        """A trait belongs to one class, so each view gets a copy."""
        trait = copy(self.trait)
        trait.metadata = dict(trait.metadata)
        if isinstance(self.default, int | float | str):
            trait.default_value = self.default
        if self.synced:
            trait.tag(sync=True)
        if self.synced and isinstance(trait, ConvertedTrait):
            trait.tag(
                to_json=lambda value, view: self.to_wire(value, view._source, view),
                from_json=lambda value, view: self.from_wire(value, view._source, view),
            )
        return trait

    def to_wire(self, value: Any, source: Any, settings: Any) -> Any:
        if value is not None and isinstance(self.trait, ConvertedTrait):
            return self.trait.to_wire(value, source, settings)
        return list(value) if isinstance(value, tuple) else value

    def from_wire(self, value: Any, source: Any, settings: Any) -> Any:
        if value is not None and isinstance(self.trait, ConvertedTrait):
            return self.trait.from_wire(value, source, settings)
        return value

    def columns(self, value: Any, context: Context) -> list[int]:
        if value is not None and isinstance(self.trait, ConvertedTrait):
            return self.trait.columns(value, context)
        return []


def settings_of(dataclass_type: type) -> list[Setting]:
    """The fields that are traits, in the order of the view's signature."""
    return _read_settings(dataclass_type)


@cache
def _read_settings(dataclass_type: type) -> list[Setting]:
    annotations = get_type_hints(dataclass_type)
    found = []
    for each in fields(dataclass_type):
        if each.metadata.get("internal"):
            continue
        trait = each.metadata.get("trait") or _plain_trait(annotations[each.name])
        found.append(
            Setting(
                name=each.name,
                default=each.default,
                trait=trait,
                wire_type=getattr(trait, "wire_type", annotations[each.name]),
                recomputes=each.metadata.get("recomputes", False),
                positional=each.metadata.get("positional", False),
                synced=each.metadata.get("synced", True),
            )
        )
    return sorted(found, key=lambda each: (not each.positional, each.name == "title", each.name == "output"))


def _plain_trait(annotation: Any) -> Trait:
    if annotation is bool:
        return traitlets.Bool()
    if get_origin(annotation) is Literal:
        return traitlets.Enum(get_args(annotation))
    raise TypeError(f"A setting of type {annotation!r} needs a trait. Pass one to setting().")


def wire_settings(settings: Any, source: Any, *, only_inputs: bool = False) -> Wire:
    """The settings as the browser sees them: all, or only those that the view computes from."""
    return {
        each.name: each.to_wire(getattr(settings, each.name), source, settings)
        for each in settings_of(settings.__class__)
        if each.synced and (each.recomputes or not only_inputs)
    }


def chosen_columns(settings: Any, context: Context) -> frozenset[int]:
    """The positions of the columns that a view with these settings is set to."""
    return frozenset(
        column
        for each in settings_of(settings.__class__)
        for column in each.columns(getattr(settings, each.name), context)
    )
