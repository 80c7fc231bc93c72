"""The views together, under tabs that each answer a question."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import traitlets

from xai_widgets.context.context import Context
from xai_widgets.errors import UnknownNameError
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.evaluation.metrics import can_be_judged
from xai_widgets.methods.evaluation.scoring import usual_scorers
from xai_widgets.methods.shap.summaries import can_split_pairs
from xai_widgets.widgets.core.linked import TableSettings
from xai_widgets.widgets.core.settings import setting
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.core.worker import failure
from xai_widgets.widgets.effects.ice import ICEPlot
from xai_widgets.widgets.effects.pdp_grid import PDPGrid
from xai_widgets.widgets.effects.what_if import WhatIf
from xai_widgets.widgets.evaluation.performance import PerformancePlot
from xai_widgets.widgets.evaluation.row_table import RowTable
from xai_widgets.widgets.findings.findings import Findings
from xai_widgets.widgets.findings.shift import ShiftPlot
from xai_widgets.widgets.importance.permutation import ImportancePlot
from xai_widgets.widgets.lime.table import LimePlot
from xai_widgets.widgets.messages.encoding import encode_summary
from xai_widgets.widgets.rules.subgroup import SubgroupPanel
from xai_widgets.widgets.rules.surrogate import SurrogateTree
from xai_widgets.widgets.shap.dependence import DependencePlot
from xai_widgets.widgets.shap.force import ForcePlot
from xai_widgets.widgets.shap.interaction import InteractionPlot
from xai_widgets.widgets.shap.stacked_force import StackedForcePlot
from xai_widgets.widgets.shap.summary import SummaryPlot


def _always(context: Context) -> bool:
    return True


def _has_score(context: Context) -> bool:
    return context.target is not None and len(context.table) > 1 and bool(usual_scorers(context.outputs))


def _has_outcomes(context: Context) -> bool:
    return can_be_judged(context) and len(context.table) > 1


def _has_reference(context: Context) -> bool:
    return context.options.compared is not None


def _has_pairs(context: Context) -> bool:
    return len(context.table.features) > 1


def _has_rows_to_hold_out(context: Context) -> bool:
    return len(context.table) >= 8


@dataclass(frozen=True)
class Place:
    """A view's place on the dashboard."""

    name: str
    view: type[TableView[Any]]
    tab: str
    wide: bool = True
    condition: Callable[[Context], bool] = _always
    needs_python: str = ""
    """For a view that a file leaves out: what the file's note calls it."""

    def fits(self, context: Context) -> bool:
        return (context.has_model or not self.view.spec.needs_model) and self.condition(context)


TITLES = {
    "rows": "Why this prediction?",
    "columns": "What matters?",
    "pairs": "What acts together?",
    "rules": "What are its rules?",
    "quality": "Is it any good?",
    "what_if": "What if?",
    "checks": "What should I check?",
}
_SHORT_TITLES = {
    "rows": "Why?",
    "pairs": "Pairs",
    "rules": "Rules",
    "quality": "Any good?",
    "checks": "Checks",
}
PLACES = [
    Place("force", ForcePlot, "rows"),
    Place("ice", ICEPlot, "rows", wide=False),
    Place("stacked_force", StackedForcePlot, "rows", wide=False),
    Place("table", RowTable, "rows"),
    Place("subgroup", SubgroupPanel, "rows", needs_python="the rule for a selection"),
    Place("summary", SummaryPlot, "columns"),
    Place("dependence", DependencePlot, "columns", wide=False),
    Place("importance", ImportancePlot, "columns", wide=False, condition=_has_score),
    Place("pdp_grid", PDPGrid, "pairs", condition=_has_pairs),
    Place("interaction", InteractionPlot, "pairs", condition=can_split_pairs),
    Place("surrogate_tree", SurrogateTree, "rules", condition=_has_rows_to_hold_out),
    Place("performance", PerformancePlot, "quality", condition=_has_outcomes),
    Place("what_if", WhatIf, "what_if", needs_python="what-if edits"),
    Place("lime", LimePlot, "what_if", needs_python="LIME"),
    Place("findings", Findings, "checks"),
    Place("shift", ShiftPlot, "checks", condition=_has_reference),
]


@dataclass(frozen=True, kw_only=True, eq=False)
class DashboardSettings(TableSettings):
    tab: str = setting("rows", traitlets.Unicode())


@dataclass(frozen=True, kw_only=True, eq=False)
class TabEntry:
    """A view on a tab, by the reference that the host knows it under."""

    ref: str
    wide: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Tab:
    """A tab. It has no views until it has been opened."""

    name: str
    title: str
    short_title: str
    views: list[TabEntry]


def tab_message(name: str, references: Mapping[str, str]) -> Tab:
    """`references` has the views that have been made, by their places' names."""
    places = [place for place in PLACES if place.tab == name and place.name in references]
    entries = [TabEntry(ref=references[place.name], wide=place.wide) for place in places]
    return Tab(
        name=name, title=TITLES[name], short_title=_SHORT_TITLES.get(name, TITLES[name]), views=entries
    )


DASHBOARD: ViewSpec[Context, DashboardSettings] = ViewSpec(
    module="dashboard", settings=DashboardSettings, other_traits={"_tabs": list[Tab]}, needs_model=False
)


class Dashboard(TableView[DashboardSettings], spec=DASHBOARD):
    """Linked views of why each row got its prediction, what matters, what acts together, and how good the model is.

    A tab's views are made when it is first opened, and ``dashboard["ice"]`` is one of them. A view that needs
    y, a reference or the model is left out when there is none.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain` or `from_shap`.
    tab : {"rows", "columns", "pairs", "rules", "quality", "what_if", "checks"}, default="rows"
        The open tab.
    output : class label or output name, optional
        The class or output that all the views explain. By default the explainer's.
    title : str, optional
        A heading of your own.

    Attributes
    ----------
    views : dict
        The views made so far, by name: "force", "ice", "stacked_force", "table", "subgroup", "summary",
        "dependence", "importance", "pdp_grid", "interaction", "surrogate_tree", "performance",
        "what_if", "lime", "findings" and "shift".

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X)
    >>> dashboard = xw.Dashboard(ex, tab="columns").wait()
    >>> list(dashboard.views)
    ['summary', 'dependence']
    >>> dashboard["dependence"].feature = "dose"
    """

    _tabs: Any = traitlets.List().tag(sync=True)

    def __getitem__(self, name: str) -> Any:
        if name not in self.views:
            place = next((place for place in PLACES if place.name == name), None)
            if place is None or not place.fits(self.context):
                raise UnknownNameError(
                    "view", name, [each.name for each in PLACES if each.fits(self.context)]
                )
            self._follow_renamed_classes()
            view = self._make_widget(lambda: place.view(self.explainer, output=self.output))
            self.views[name] = view
            view._on_opened()
            traitlets.link((self, "output"), (view, "output"))
        return self.views[name]

    def wait(self) -> Self:
        for view in list(self.views.values()):
            view.wait()
        return super().wait()

    def close(self) -> None:
        for view in getattr(self, "views", {}).values():
            view.close()
        super().close()

    def _start(self) -> None:
        self.views: dict[str, TableView[Any]] = {}
        super()._start()
        self.observe(self._show_tab, "tab")
        self._show_tab()

    def _refresh(self) -> None:
        """Its views do all the computing."""

    def _picture_state(self) -> Hashable:
        return self.tab, self._leading_view()._picture_state()

    def _draw_picture(self, ax: Axes) -> Titles:
        return self._leading_view()._draw_picture(ax)

    def _leading_view(self) -> TableView[Any]:
        return next(
            self.views[place.name] for place in PLACES if place.tab == self.tab and place.name in self.views
        )

    def _tab_names(self) -> list[str]:
        """The tabs with a view to show. The first that fits settles it; a later one may have to read the model."""
        return [
            tab for tab in TITLES if any(place.fits(self.context) for place in PLACES if place.tab == tab)
        ]

    @traitlets.validate("tab")
    def _check_tab(self, proposal: Any) -> str:
        if proposal.value not in self._tab_names():
            raise UnknownNameError("tab", proposal.value, self._tab_names())
        return str(proposal.value)

    def _show_tab(self, _: Any = None) -> None:
        try:
            for place in PLACES:
                if place.tab == self.tab and place.fits(self.context):
                    self[place.name]
        except Exception as error:  # under Voila an exception in an observer leaves no trace
            self._show_status(failure(error))
        references = {name: f"anywidget:{view.model_id}" for name, view in self.views.items()}
        self._tabs = [encode_summary(tab_message(name, references)) for name in self._tab_names()]
