"""Permutation importance, alone or beside the other measures."""

from collections.abc import Iterator
from typing import Any

import traitlets

from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.evaluation.scoring import usual_scorers
from xai_widgets.methods.importance.comparison import compare_importance
from xai_widgets.methods.importance.permutation import permutation_importance
from xai_widgets.widgets.core.view import View, choice
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.messages.codec import Payload, text

_ROWS = 20_000
_CELLS = 2_000_000


def _scorer_name(scoring: Any, _view: Any) -> str | None:
    return scoring if scoring is None or isinstance(scoring, str) else "custom"


class ImportancePlot(View):
    """How much worse the model does when a column is shuffled, and whether other measures agree."""

    _module = "importance"
    _inputs = ("kind", "scoring", "repeats", "groups")
    _shows_rows = False

    kind = choice("permutation", "comparison", help="Permutation importance alone, or all the measures.")
    scoring = traitlets.Any(None, help="A scikit-learn scorer, or its name.").tag(
        sync=True, to_json=_scorer_name
    )
    repeats = traitlets.Int(5, min=1, max=1_000, help="Shuffles per column.").tag(sync=True)
    groups = traitlets.Any(None, help="Columns that are shuffled together, by the group's name.")

    def __init__(self, explainer: Explainer, **traits: Any) -> None:
        if isinstance(explainer, Explainer) and traits.get("kind") != "comparison":
            explainer.context.outcomes("Permutation importance")
        super().__init__(explainer, **traits)

    def _job(self, output: int) -> Job:
        context = self.context
        kind = self.kind
        scoring = self.scoring
        repeats = self.repeats
        groups = self.groups
        table = context.table
        outputs = context.outputs

        def shuffled() -> Payload:
            rows = context.sample(min(_ROWS, _CELLS // len(table.features)))
            result = permutation_importance(context, rows, scoring, repeats, groups)
            values = result.values
            return {
                "names": [text(name) for name in values.index],
                "columns": table.names.get_indexer(values.index).tolist(),
                "measures": [
                    {"name": "permutation", "units": result.quantity, "values": values["mean"].tolist()}
                ],
                "spread": values["std"].tolist(),
                "baseline": result.baseline,
                "scoring": result.units,
                "caption": result.caption
                + (f", sampled from {len(table):,}" if len(rows) < len(table) else ""),
            }

        def compared() -> Payload:
            frame = compare_importance(context, output, scoring=scoring)
            return {
                "names": [text(name) for name in frame.index],
                "columns": list(range(len(frame))),
                "measures": [
                    {"name": name, "units": units, "values": frame[name].tolist()}
                    for name, units in frame.attrs["units"].items()
                ],
                "caption": frame.attrs["caption"],
            }

        def stages() -> Iterator[dict[str, Any]]:
            data = shuffled() if kind == "permutation" else compared()
            yield {
                "_data": data
                | {"kind": kind, "scorers": [] if context.target is None else usual_scorers(outputs)}
            }

        return stages
