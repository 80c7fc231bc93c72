"""What goes into a file. Its views are made anew on just the rows and columns that may go in."""

from collections.abc import Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.result import counted
from xai_widgets.runtime.arrays import Ints
from xai_widgets.widgets.core.shared_rows import most_rows
from xai_widgets.widgets.core.view import Column, Columns, Drawn, View
from xai_widgets.widgets.core.worker import unattended
from xai_widgets.widgets.dashboard import Dashboard
from xai_widgets.widgets.evaluation.comparison import Comparison
from xai_widgets.widgets.lime.text import ItemView
from xai_widgets.widgets.messages.codec import pack
from xai_widgets.widgets.rules.subgroup import SubgroupPanel
from xai_widgets.widgets.shap.force import FocusedView


@dataclass
class Contents:
    root: str
    widgets: dict[str, dict[str, Any]]
    """By reference: the name of each one's module, and its state."""
    about: str
    left_out: str
    rows: int
    columns: tuple[Hashable, ...] = ()
    withheld: tuple[Hashable, ...] = ()
    outcomes: bool = False
    noun: str = "row"


def of_items(shown: Any) -> Contents:
    with unattended(), ExitStack() as opened:
        is_view = isinstance(shown, ItemView)
        view = type(shown)(shown.explainer, **_settings(shown)) if is_view else shown._show(shown)
        opened.callback(view.close)
        entry = _entry(view)
    count = len(entry["state"]["_data"].get("grid", {"rows": [0]})["rows"])
    left_out = "Predicting again, and moving on to others, need Python and are left out."
    return Contents("view", {"view": entry}, "", left_out, count, noun=view.explainer.noun)


def of_table(
    kind: type[View], explainer: Explainer, live: View | None, rows: Any, labels: bool, keep: Any
) -> Contents:
    table = explainer.context.table
    sources = live.explainers if isinstance(live, Comparison) else {"": explainer}
    lives = {} if live is None else {"": live, **getattr(live, "views", {})}
    settings = {name: _settings(view) for name, view in lives.items()}  # once, since the views may be at work
    wanted = set(table.names[table.feature_positions(keep)])
    for name, view in lives.items():
        wanted.update(_columns_set(view, settings[name]))
    for source in sources.values():
        wanted.update(source.context.used_names())
    positions = _positions(explainer.context, rows)
    excerpts = {name: _excerpt(source, positions, wanted, labels) for name, source in sources.items()}
    excerpt = next(iter(excerpts.values()))
    with unattended(), ExitStack() as opened:
        opened.callback(lambda: [each.close() for each in excerpt.shared.values()])
        view = kind(excerpts if issubclass(kind, Comparison) else excerpt, **settings.get("", {}))  # type: ignore[arg-type]
        opened.callback(view.close)
        views = [view]
        if isinstance(view, Dashboard):
            views += view._for_file(settings)
        widgets = {_reference(each): _entry(each, alone=len(views) == 1) for each in views}
        for shared in excerpt.shared.values():
            if shared is view._link or kind._shows_rows:
                widgets[_reference(shared)] = {"module": None, "state": _state(shared)}
        root = _reference(view)
        link = widgets[_reference(view._link)]["state"]
    names = tuple(excerpt.context.table.names)
    count = len(positions)
    withheld = tuple(name for name in table.names if name not in names)
    if isinstance(view, SubgroupPanel):  # it draws a few columns, and no labels
        drawn = view._data.get("columns", [])
        link["table"] = _only_columns(link["table"], drawn)
        names = tuple(names[column] for column in drawn)
    if not kind._shows_rows:
        link["table"] = _only_columns(link["table"], []) | {"positions": pack(np.arange(count), "int32")}
        link["selection"] = link["selection"] | {"bits": bytes(len(link["selection"]["bits"])), "focus": 0}
        count = int(issubclass(kind, FocusedView))
    data = [entry["state"].get("_data", {}) for entry in widgets.values()]
    return Contents(
        root,
        widgets,
        f"{len(positions):,} of {counted(len(table), 'row')}" if len(positions) < len(table) else "",
        view._left_out(),
        count,
        names if count else (),
        withheld,
        any("truth" in each or {"buffer", "truth"} & set(each.get("outcomes") or ()) for each in data),
    )


def _positions(context: Context, rows: Any) -> Ints:
    positions = np.unique(context.table.row_positions(rows))
    most = most_rows(context.table)
    if len(positions) > most:
        positions = np.sort(context.shuffled[np.isin(context.shuffled, positions)][:most])
    return positions


def _excerpt(explainer: Explainer, positions: Ints, names: set[Hashable], labels: bool) -> Explainer:
    index = explainer.context.table.labels(positions) if labels else pd.RangeIndex(len(positions))
    excerpt = Explainer(
        explainer._model, partial(explainer.context.excerpt, positions, names, index), Dashboard
    )
    focus = np.flatnonzero(positions == explainer.selection.focus_position)
    excerpt.selection.replace(explainer.selection.mask[positions], "", int(focus[0]) if len(focus) else None)
    return excerpt


def _settings(view: Drawn) -> dict[str, Any]:
    """The row on show travels as the focus, since its label may change."""
    return {name: getattr(view, name) for name in view.setting_names() if name != "row"}


def _columns_set(view: View, settings: dict[str, Any]) -> list[Hashable]:
    table = view.context.table
    positions = table.feature_positions(list(settings.get("edits", ())))
    positions += table.feature_positions(settings.get("categorical"))
    groups = settings.get("groups") or {}
    for members in groups.values() if isinstance(groups, Mapping) else groups:
        positions += table.feature_positions(members)
    for name, trait in view.class_traits().items():
        if isinstance(trait, Column) and (value := settings[name]) is not None:
            positions += (
                trait.positions(view, value) if isinstance(trait, Columns) else [trait.position(view, value)]
            )
    return list(table.names[positions])


def _reference(widget: Any) -> str:
    return f"anywidget:{widget.model_id}"


def _entry(view: Drawn, alone: bool = True) -> dict[str, Any]:
    ahead = view._ahead(alone)
    return {"module": view._module, "state": _state(view) | {"_fixed": view._fixed()} | ahead}


def _state(widget: Any) -> dict[str, Any]:
    plumbing = ("_esm", "_css", "_model_", "_view_", "_dom_", "_anywidget", "layout")
    return {name: value for name, value in widget.get_state().items() if not name.startswith(plumbing)}


def _only_columns(table: dict[str, Any], kept: list[int]) -> dict[str, Any]:
    blank = {"values": pack([]), "labels": []}
    columns = [column if i in kept else column | blank for i, column in enumerate(table["columns"])]
    return table | {"columns": columns, "labels": []}
