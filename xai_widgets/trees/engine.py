"""A tree model read into forests, and the check of that reading against the model itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from xai_widgets.data.table import Table, recombine
from xai_widgets.errors import ModelError, UnsupportedError
from xai_widgets.models.adapters import adapter_for
from xai_widgets.models.lineage import Lineage, as_pandas
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.locks import calling_model
from xai_widgets.runtime.work import spans
from xai_widgets.trees.forest import Forest, build_forests, used_columns
from xai_widgets.trees.readers import READERS
from xai_widgets.trees.walks import Varied, sweep_grid

_MIXED_ROWS = 64
_BLOCK_ROWS = 32_768
_BLOCK_CELLS = 2_000_000


class TreeEngine:
    def __init__(self, model: Model, table: Table) -> None:
        tree_format = adapter_for(model.final).tree_format()
        if tree_format is None:
            raise UnsupportedError(f"{type(model.final).__name__} is not a tree model that can be read")
        self._model = model
        self.players = len(table.features)
        with calling_model():
            reading = READERS[tree_format](model.final)
        self._columns = used_columns(reading.trees)
        inputs = self._columns if reading.inputs is None else reading.inputs[self._columns]
        self._player_of = Lineage(model, table).features_of(inputs)
        self.features: list[int] = np.unique(self._player_of).tolist()
        """Those that some tree splits on."""
        self.forests = build_forests(reading, self._columns, self._player_of)
        self._reading = replace(reading, trees=())  # the forests hold them now
        columns = model.meaning.response.columns
        if columns is not None and len(self.forests) > len(columns):  # a label's absence is no output
            self.forests = [self.forests[column] for column in columns]
        if len(self.forests) == 1 and len(model.outputs.labels) == 2:
            self.forests.insert(0, self.forests[0].negated())
        if len(self.forests) != len(model.outputs.labels):
            raise UnsupportedError("the trees' outputs are not the model's")
        self.block_rows = int(np.clip(_BLOCK_CELLS // max(len(self._columns), 1), 64, _BLOCK_ROWS))
        self._check_mixed_rows(table)

    def encode(self, frame: pd.DataFrame) -> Floats:
        """The trees' columns × rows."""
        data = np.empty((len(self._columns), len(frame)))
        for span in spans(len(frame), self._model.batch_rows):
            try:
                inputs = as_pandas(self._model.transform(frame.iloc[span]))
                with np.errstate(over="ignore"):  # the model, too, reads a huge float64 as infinite
                    data[:, span] = self._reading.encode(inputs, self._columns)
            except Exception as error:
                self._model.predict(frame.iloc[span], "raw")  # if the model refuses these rows, say that
                raise UnsupportedError(f"its input could not be read ({type(error).__name__})") from error
        return data

    def respond(self, data: Floats, output: int, scale: Scale, varied: Sequence[Varied] = ()) -> Floats:
        """Predictions with up to two players set to each point of their grids: first × second × rows."""
        link = self._model.outputs.link
        if scale == "raw" or link.name == "identity":
            return sweep_grid(self.forests[output], data, varied)
        if not link.known:
            raise UnsupportedError("its response is not a known function of the trees' sum")
        if link.elementwise:
            return link(sweep_grid(self.forests[output], data, varied))
        raw = np.stack([sweep_grid(forest, data, varied) for forest in self.forests], axis=-1)
        return link(raw)[..., output]

    def check(self, ours: Floats, theirs: Floats, output: int, scale: Scale = "raw") -> None:
        """Declines unless the numbers agree to within the rounding of the model's own arithmetic."""
        on_link = scale == "response" and self._model.outputs.link.name != "identity"
        allowed: float | Floats
        if on_link:
            rounding = max(self._rounding(forest, 0) for forest in self.forests)
            allowed = (4 * rounding + 1e-6) * np.maximum(np.abs(theirs), 1)
        else:
            allowed = self._rounding(self.forests[output], np.abs(theirs).max())
        if not (np.abs(ours - theirs) <= allowed).all():
            gap = np.abs(ours - theirs).max()
            raise UnsupportedError(f"the trees as read miss the model's own predictions by up to {gap:.3g}")

    def _rounding(self, forest: Forest, largest: float) -> float:
        precision = 1.2e-7 if self._reading.single_precision else 1e-12
        running_sum = abs(forest.intercept) + largest
        return float(precision * (2 * np.sqrt(len(forest) + 1) * running_sum + 2 * forest.reach))

    def _check_mixed_rows(self, table: Table) -> None:
        """Tests the columns' lineage too: mixing rows must give the same before and after the Pipeline."""
        pool = table.take(np.linspace(0, len(table) - 1, _MIXED_ROWS).astype(np.intp))
        donors = np.random.default_rng(0).integers(_MIXED_ROWS, size=(self.players, _MIXED_ROWS))
        data = np.take_along_axis(self.encode(pool), donors[self._player_of], axis=1)
        try:
            theirs = self._model.predict(recombine(pool, donors[table.feature_of_column]), "raw")
        except ModelError as error:
            raise UnsupportedError("the model refuses rows that mix values") from error
        for output in range(len(self.forests)):
            self.check(self.respond(data, output, "raw")[0, 0], theirs[:, output], output)
