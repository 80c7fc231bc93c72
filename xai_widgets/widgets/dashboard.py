"""The views together, under tabs that each answer a question."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import traitlets

from xai_widgets.context.context import Context
from xai_widgets.errors import UnknownNameError
from xai_widgets.explainers.table import Explainer
from xai_widgets.widgets.core.view import View
from xai_widgets.widgets.core.worker import is_unattended
from xai_widgets.widgets.effects.ice import ICEPlot
from xai_widgets.widgets.effects.pdp_grid import PDPGrid
from xai_widgets.widgets.effects.what_if import WhatIf
from xai_widgets.widgets.evaluation.performance import PerformancePlot
from xai_widgets.widgets.importance.permutation import ImportancePlot
from xai_widgets.widgets.lime.table import LimePlot
from xai_widgets.widgets.rules.subgroup import SubgroupPanel
from xai_widgets.widgets.rules.surrogate import SurrogateTree
from xai_widgets.widgets.shap.dependence import DependencePlot
from xai_widgets.widgets.shap.force import ForcePlot
from xai_widgets.widgets.shap.interaction import InteractionPlot
from xai_widgets.widgets.shap.pair_values import can_split_pairs
from xai_widgets.widgets.shap.stacked_force import StackedForcePlot
from xai_widgets.widgets.shap.summary import SummaryPlot


class _Place(NamedTuple):
    name: str
    view: type[View]
    wide: bool = False
    fits: Callable[[Context], bool] = lambda context: True
    needs_python: str = ""
    """What it is called in the line that says why a file lacks it."""


def _has_outcomes(context: Context) -> bool:
    return context.target is not None and len(context.table) > 1


def _has_pairs(context: Context) -> bool:
    return len(context.table.features) > 1


_TABS = {
    "rows": (
        "Why this prediction?",
        [
            _Place("force", ForcePlot, wide=True),
            _Place("ice", ICEPlot),
            _Place("stacked_force", StackedForcePlot),
            _Place("subgroup", SubgroupPanel, wide=True, needs_python="the rule for a selection"),
        ],
    ),
    "columns": (
        "What matters?",
        [
            _Place("summary", SummaryPlot, wide=True),
            _Place("dependence", DependencePlot),
            _Place("importance", ImportancePlot, fits=_has_outcomes),
        ],
    ),
    "pairs": (
        "What acts together?",
        [
            _Place("pdp_grid", PDPGrid, wide=True, fits=_has_pairs),
            _Place("interaction", InteractionPlot, wide=True, fits=can_split_pairs),
        ],
    ),
    "rules": (
        "What are its rules?",
        [_Place("surrogate_tree", SurrogateTree, wide=True, fits=lambda context: len(context.table) >= 8)],
    ),
    "quality": ("Is it any good?", [_Place("performance", PerformancePlot, wide=True, fits=_has_outcomes)]),
    "what_if": (
        "What if?",
        [
            _Place("what_if", WhatIf, wide=True, needs_python="what-if edits"),
            _Place("lime", LimePlot, wide=True, needs_python="LIME"),
        ],
    ),
}
_PLACES = {place.name: place for _, places in _TABS.values() for place in places}


class Dashboard(View):
    """Linked views of why each row got its prediction, what matters, what acts together, and how good the model is.

    A tab's views are made when it is first opened; ``dashboard["ice"]`` is one.
    """

    _module = "dashboard"
    _needs_model = False

    tab = traitlets.Unicode("rows", help="The open tab.").tag(sync=True)
    _tabs: Any = traitlets.List().tag(sync=True)

    def __init__(self, explainer: Explainer, **traits: Any) -> None:
        self.views: dict[str, View] = {}
        """The views made so far, by name."""
        super().__init__(explainer, **traits)
        self.observe(self._show_tab, "tab")
        self._show_tab()

    def __getitem__(self, name: str) -> Any:
        if name not in self.views:
            if name not in _PLACES or not self._fits(_PLACES[name]):
                raise UnknownNameError(
                    "view", name, (other for other, place in _PLACES.items() if self._fits(place))
                )
            self.views[name] = view = _PLACES[name].view(self.explainer, output=self.output)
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

    def _fits(self, place: _Place) -> bool:
        if place.needs_python and is_unattended.get():
            return False
        return (self.context.has_model or not place.view._needs_model) and place.fits(self.context)

    def _for_file(self, settings: dict[str, dict[str, Any]]) -> list[View]:
        """Makes every tab's views, with these settings by name."""
        for place in filter(self._fits, _PLACES.values()):
            with self[place.name].hold_trait_notifications():
                for name, value in settings.get(place.name, {}).items():
                    setattr(self[place.name], name, value)
        self._show_tab()
        return list(self.views.values())

    def _left_out(self) -> str:
        names = ", ".join(place.needs_python for place in _PLACES.values() if place.needs_python)
        return f"Left out, since they need Python: {names}, and settings that would ask the model again."

    def _titles(self) -> dict[str, str]:
        """The tabs with a view to show. The first that fits settles it; a later one may have to read the model."""
        return {tab: title for tab, (title, places) in _TABS.items() if any(map(self._fits, places))}

    @traitlets.validate("tab")
    def _check_tab(self, proposal: Any) -> str:
        tabs = self._titles()
        if proposal.value not in tabs and is_unattended.get():
            return next(iter(tabs))
        if proposal.value not in tabs:
            raise UnknownNameError("tab", proposal.value, tabs)
        return str(proposal.value)

    def _show_tab(self, _: Any = None) -> None:
        try:
            for place in filter(self._fits, _TABS[self.tab][1]):
                self[place.name]
        except Exception as error:
            self._status = {"state": "error", "message": str(error), "fraction": None}
        self._tabs = [
            {
                "name": tab,
                "title": title,
                "views": [
                    {"ref": f"anywidget:{self.views[place.name].model_id}", "wide": place.wide}
                    for place in _TABS[tab][1]
                    if place.name in self.views
                ],
            }
            for tab, title in self._titles().items()
        ]
