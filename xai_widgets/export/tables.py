"""What goes into a file of a table's views.

Their functions run on an excerpt of just the rows and columns that may go in, so that no summary, axis or rule
can tell of the others. As in a notebook, the `Encoder` has the last word on what is written.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.explainers.table import Explainer
from xai_widgets.export.states import ComputedView, Contents, Entry, compute_view
from xai_widgets.methods.result import counted
from xai_widgets.runtime.arrays import Ints
from xai_widgets.widgets.core.linked import Linked, most_rows
from xai_widgets.widgets.core.names import column_names
from xai_widgets.widgets.core.selection_conditions import pack_bits
from xai_widgets.widgets.core.settings import chosen_columns
from xai_widgets.widgets.core.shared_rows import table_message
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.dashboard import DASHBOARD, PLACES, TITLES, Dashboard, tab_message
from xai_widgets.widgets.evaluation.comparison import Comparison
from xai_widgets.widgets.messages.encoding import Disclosure, Encoder, encode_summary, visible_columns
from xai_widgets.widgets.messages.selection import SelectionState
from xai_widgets.widgets.shap.feed import FEED, FeedSettings

_MANY_CLASSES = 20
_MOST_SCORES = 100_000


@dataclass(frozen=True)
class _Request:
    """What is to be exported, read once, since the live views may be at work."""

    explainer: Explainer
    spec: ViewSpec[Context, Any]
    settings: Any
    inner_settings: dict[str, Any]
    """For a dashboard: those of the views that it has made."""
    compared: dict[Hashable, Explainer]


def table_contents(
    shown: Sequence[Explainer | TableView[Any]], prefix: str, rows: Any, labels: bool, keep: Any
) -> Contents:
    """For views of one explainer, which stay linked. All their references begin with `prefix`."""
    requests = [_request(each) for each in shown]
    explainer = requests[0].explainer
    context = explainer.current()
    compared = {each: each.current() for request in requests for each in request.compared.values()}
    positions = _positions(context, rows)
    used = {name for each in (context, *compared.values()) for name in each.used_names(positions)}
    names = used.union(*(_visible_names(request, context, keep) for request in requests))
    index = context.table.labels(positions) if labels else pd.RangeIndex(len(positions))
    # A table cannot be without columns. If none may go in, all stay, and the encoder withholds them.
    features = names or set(context.table.names)
    excerpt = context.excerpt(positions, features, index)
    linked = _linked(explainer, positions, _columns(excerpt, used), _columns(excerpt, names))
    excerpts = {
        each: excerpt if own is context else own.excerpt(positions, features, index)
        for each, own in compared.items()
    }
    for each in (excerpt, *excerpts.values()):
        each.memory.checks_again = False

    roots = [f"{prefix} view {i}" for i in range(len(requests))]
    views = {}
    for root, request in zip(roots, requests, strict=True):
        settings = replace(request.settings, linked=linked)
        if request.compared:
            settings = replace(
                settings, contexts=tuple((name, excerpts[each]) for name, each in request.compared.items())
            )
        views[root] = compute_view(request.spec, excerpt, settings)
        if request.spec is DASHBOARD:
            inner = _dashboard_views(excerpt, settings, request.inner_settings)
            views |= {f"{root} {name}": view for name, view in inner.items()}

    disclosure = _widest([_disclosure(views[root], linked) for root in roots])
    encoder = Encoder(Disclosure(linked.visible, rows=disclosure.rows))
    entries = _entries(excerpt, views, encoder, prefix)
    entries[f"{prefix} rows"] = _shared_rows(excerpt, linked, disclosure)
    dashboards = [root for root in roots if views[root].spec is DASHBOARD]
    for root in dashboards:
        _add_tabs(entries, root)

    row_count = len(positions)
    if not disclosure.rows:
        row_count = 1 if encoder.has_sent_focused_row else 0
    total = len(context.table)
    return Contents(
        roots=roots,
        entries=entries,
        about=f"{len(positions):,} of {counted(total, 'row')}" if len(positions) < total else "",
        left_out=_left_out(has_dashboard=bool(dashboards)),
        rows=row_count,
        columns=tuple(column_names(excerpt, sorted(disclosure.columns))) if row_count else (),
        withheld=tuple(name for name in context.table.names if name not in names),
        outcomes=encoder.has_sent_outcomes,
    )


def _request(shown: Explainer | TableView[Any]) -> _Request:
    if isinstance(shown, Explainer):
        return _Request(shown, DASHBOARD, DASHBOARD.settings(output=shown.output), {}, {})
    inner = shown.views if isinstance(shown, Dashboard) else {}
    return _Request(
        explainer=shown.explainer,
        spec=shown.spec,
        settings=shown.snapshot(),
        inner_settings={name: view.snapshot() for name, view in inner.items()},
        compared=shown.explainers if isinstance(shown, Comparison) else {},
    )


def _positions(context: Context, rows: Any) -> Ints:
    positions = np.unique(context.table.row_positions(rows))
    most = most_rows(context.table)
    if rows is None and len(context.outputs.labels) > _MANY_CLASSES:
        most = min(most, _MOST_SCORES // len(context.outputs.labels))
    if len(positions) > most:
        positions = np.sort(context.rows.shuffled[np.isin(context.rows.shuffled, positions)][:most])
    return positions


def _visible_names(request: _Request, context: Context, keep: Any) -> set[Hashable]:
    chosen = set(context.table.feature_positions(keep))
    for settings in (request.settings, *request.inner_settings.values()):
        chosen |= chosen_columns(settings, context)
    used = context.table.feature_positions(context.used_names())
    return set(column_names(context, list(visible_columns(context, used, chosen))))


def _columns(context: Context, names: set[Hashable]) -> frozenset[int]:
    return frozenset(column for column, name in enumerate(context.table.names) if name in names)


def _linked(explainer: Explainer, positions: Ints, used: frozenset[int], visible: frozenset[int]) -> Linked:
    """The selection among the exported rows. A focus on another row moves to the first selected one."""
    selection = explainer.selection
    selected = selection.mask[positions]
    is_focused = positions == selection.focus_position
    candidates = selection.candidates
    return Linked(
        focus=int(is_focused.argmax() if is_focused.any() else selected.argmax()),
        selected=selected,
        candidates=None if candidates is None else candidates[positions],
        used=used,
        visible=visible,
        cutoff=getattr(explainer.shared.get("rows"), "cutoff", None),
    )


def _dashboard_views(
    context: Context, dashboard: Any, inner_settings: dict[str, Any]
) -> dict[str, ComputedView]:
    views = {}
    for place in PLACES:
        if not place.needs_python and place.fits(context):
            spec = place.view.spec
            settings = inner_settings.get(place.name) or spec.settings(output=dashboard.output)
            views[place.name] = compute_view(spec, context, replace(settings, linked=dashboard.linked))
    return views


def _disclosure(root: ComputedView, linked: Linked) -> Disclosure:
    """What the file's shared rows may hold: no more than its view draws."""
    if root.spec.drawn_columns is not None and root.reply is not None:
        drawn = linked.visible.intersection(root.spec.drawn_columns(root.reply.message))
        return Disclosure(drawn, labels=False)
    return Disclosure(linked.visible, rows=root.spec.draws_rows)


def _widest(disclosures: list[Disclosure]) -> Disclosure:
    with_rows = [each for each in disclosures if each.rows] or disclosures
    return Disclosure(
        frozenset().union(*(each.columns for each in with_rows)),
        rows=with_rows[0].rows,
        labels=any(each.labels for each in with_rows),
    )


def _entries(
    context: Context, views: dict[str, ComputedView], encoder: Encoder, prefix: str
) -> dict[str, Entry]:
    entries = {}
    for reference, view in views.items():
        links = {"_link": f"{prefix} rows"}
        if view.spec.feed != "none":
            feed = f"{prefix} feed {view.settings['output']}"
            if feed not in entries:
                settings = FeedSettings(output=view.plan.shown.output)
                entries[feed] = compute_view(FEED, context, settings).entry(encoder)
            links["_feed"] = feed
        entries[reference] = view.entry(encoder, **links)
    return entries


def _shared_rows(context: Context, linked: Linked, disclosure: Disclosure) -> Entry:
    if not disclosure.rows:
        linked = Linked(cutoff=linked.cutoff)  # who is selected is something of single rows too
    selected = np.zeros(len(context.table), bool) if linked.selected is None else linked.selected
    selection: SelectionState = {
        "bits": pack_bits(selected),
        "candidates": None if linked.candidates is None else pack_bits(linked.candidates),
        "pending": None,
        "focus": linked.focus,
        "source": "",
        "stamp": "",
    }
    state: dict[str, Any] = {
        "table": Encoder(disclosure).encode(table_message(context, can_reveal=False)),
        "selection": selection,
        "opened": {"columns": []},
        "cutoff": linked.cutoff,
    }
    return Entry(None, state)


def _add_tabs(entries: dict[str, Entry], root: str) -> None:
    references = {reference.removeprefix(f"{root} "): reference for reference in entries}
    tabs = [tab for name in TITLES if (tab := tab_message(name, references)).views]
    state = entries[root].state
    state["_tabs"] = [encode_summary(tab) for tab in tabs]
    if state["tab"] not in [tab.name for tab in tabs]:
        state["tab"] = tabs[0].name


def _left_out(has_dashboard: bool) -> str:
    if not has_dashboard:
        return "Settings that would ask the model again need Python, and are left out."
    names = ", ".join(place.needs_python for place in PLACES if place.needs_python)
    return f"Left out, since they need Python: {names}, and settings that would ask the model again."
