"""LIME for the focused row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import traitlets

from xai_widgets.methods.lime.local_fit import LEAST_SAMPLES, MOST_SAMPLES, SELECTIONS, SURROGATES, Fitting
from xai_widgets.methods.lime.table import LOCALITIES, Sampling, lime, representative_rows
from xai_widgets.methods.shap.values import shap_values
from xai_widgets.widgets.core.view import choice, switch
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.lime.local_fit import pack_lime
from xai_widgets.widgets.messages.codec import pack_column, text
from xai_widgets.widgets.shap.force import FocusedView

_REPRESENTATIVES = 6


class LimePlot(FocusedView):
    """A small model fitted to the big one around the focused row, and how far it can be trusted."""

    _module = "lime"
    _inputs = (
        "n_features", "n_samples", "kernel_width", "categorical", "binned", "locality", "n_neighbors", "surrogate",
        "selection", "shap",
    )  # fmt: skip
    _shows_rows = False

    n_features = traitlets.Int(6, min=1, help="How many columns the surrogate may use.").tag(sync=True)
    n_samples = traitlets.Int(
        5_000, min=LEAST_SAMPLES, max=MOST_SAMPLES, help="Rows to ask the model about."
    ).tag(sync=True)
    kernel_width = traitlets.Float(None, allow_none=True, help="How far around the row samples count.").tag(
        sync=True
    )
    categorical = traitlets.Any(None, help="Columns of numbers that stand for categories.")
    binned = switch(True, "Conditions on quartiles, or else slopes.")
    locality = choice(*LOCALITIES, help="Draw values from all rows, or from the row's nearest neighbours.")
    n_neighbors = traitlets.Int(1_500, min=2, help="How many neighbours, for locality='local'.").tag(
        sync=True
    )
    surrogate = choice(*SURROGATES, help="The kind of small model.")
    selection = choice(*SELECTIONS, help="How its columns are chosen.")
    shap = switch(False, "Show the row's SHAP values beside the weights.")

    def _job(self, output: int) -> Job:
        context = self.context
        table = self.context.table
        position = self.explainer.selection.focus_position
        sampling = Sampling(self.n_samples, self.locality, self.n_neighbors)
        fitting = Fitting(self.n_features, self.selection, self.surrogate)
        options = (table.feature_positions(self.categorical), self.binned, self.kernel_width)
        with_shap = self.shap

        def stages() -> Iterator[dict[str, Any]]:
            rows = np.array([position])
            result = lime(context, position, output, sampling, fitting, *options)
            columns = table.names.get_indexer(result.weights.index)
            data = pack_lime(result, result.conditions) | {
                "label": text(table.labels(rows)[0]),
                "columns": [pack_column(table.features[j], rows) for j in columns],
            }
            if with_shap:
                shap = context.remember(
                    ("response shap", position, output),
                    lambda: shap_values(context, rows, output, scale="response"),
                )
                errors = np.zeros(len(columns)) if shap.stderr is None else shap.stderr.iloc[0, columns]
                data["shap"] = {
                    "values": shap.values.iloc[0, columns].tolist(),
                    "errors": errors.tolist(),
                    "method": shap.method_in_words,
                }
            yield {"_data": data}

        return stages

    def _on_request(self, widget: Any, content: Any, buffers: Any) -> None:
        if content != "representatives":
            return super()._on_request(widget, content, buffers)
        context = self.context
        output = self.context.output_position(self.output)

        def pick() -> Iterator[dict[str, Any]]:
            mask = np.zeros(len(context.table), bool)
            rows = representative_rows(context, output, min(_REPRESENTATIVES, len(context.table)))
            mask[rows] = True
            self.explainer.selection.replace(mask, "lime", int(rows[0]))
            yield {}

        self._worker.start(pick)
