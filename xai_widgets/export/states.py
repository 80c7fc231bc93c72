"""A view's state in a file, from its function alone. No widget is made."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from xai_widgets.widgets.core.settings import settings_of, wire_settings
from xai_widgets.widgets.core.spec import FilePlan, Reply, ViewSpec
from xai_widgets.widgets.core.worker import NothingToShow, status
from xai_widgets.widgets.messages.encoding import Encoder, Wire, encode_summary


@dataclass(frozen=True)
class Entry:
    """What js/src/host.ts makes a stand-in for a widget from."""

    module: str | None
    state: Wire


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What goes into a file, and what is said about it."""

    roots: list[str]
    """The references of the views that were asked for, in their order."""
    entries: dict[str, Entry]
    """By the reference under which others name them."""
    about: str = ""
    left_out: str
    rows: int
    columns: tuple[Hashable, ...] = ()
    withheld: tuple[Hashable, ...] = ()
    outcomes: bool = False
    noun: str = "row"


@dataclass(frozen=True)
class ComputedView:
    """A view whose function has run to its end, for all that its plan asks."""

    spec: ViewSpec[Any, Any]
    plan: FilePlan[Any]
    settings: Wire
    reply: Reply | None
    alternatives: dict[str, Reply] = field(default_factory=dict)
    """By the adjustable setting's value, as the browser writes it."""
    notice: str = ""
    """Why there is nothing to draw."""

    def entry(self, encoder: Encoder, **other_traits: Any) -> Entry:
        inputs = [setting.name for setting in settings_of(self.spec.settings) if setting.recomputes]
        state = self.settings | other_traits
        state["_data"] = {} if self.reply is None else self.reply.encode(encoder)
        state["_status"] = encode_summary(status("ready", self.notice))
        state["_fixed"] = [name for name in inputs if name != self.plan.adjustable]
        if self.plan.offered is not None:
            state["_offered"] = self.plan.offered
        if self.alternatives:
            variants = {value: reply.encode(encoder) for value, reply in self.alternatives.items()}
            state["_variants"] = {self.plan.adjustable: variants}
        return Entry(self.spec.module, state)


def compute_view(spec: ViewSpec[Any, Any], source: Any, settings: Any) -> ComputedView:
    settings = spec.prepare(source, settings)
    try:
        plan = spec.file_plan(source, spec.defaults(source, settings))
    except NothingToShow as reason:
        return ComputedView(
            spec, FilePlan(settings), wire_settings(settings, source), None, notice=str(reason)
        )
    shown = wire_settings(plan.shown, source)
    computed = plan.computed or plan.shown
    if plan.adjustable is None or not plan.alternatives:
        return ComputedView(spec, plan, shown, spec.last_reply(source, computed))
    alternatives = {}
    for value in plan.alternatives:
        reply = spec.last_reply(source, replace(computed, **{plan.adjustable: value}))
        if reply is not None:
            alternatives[str(reply.wire_inputs[plan.adjustable])] = reply
    return ComputedView(spec, plan, shown, alternatives[str(shown[plan.adjustable])], alternatives)
