"""What every method is given: a model, its table, the settings that methods share, and their memory."""

from collections.abc import Callable, Container, Hashable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import TypeVar

import numpy as np
import pandas as pd

from xai_widgets.context.disk_cache import Cache
from xai_widgets.context.memory import Memory
from xai_widgets.context.structure import Structure
from xai_widgets.data.grid import Grid, Spacing, default_grid
from xai_widgets.data.table import Table
from xai_widgets.errors import UnsupportedError
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import Outputs
from xai_widgets.models.probe import ROUNDING, answers_around, same_across_batches, same_answers
from xai_widgets.models.usage import used_features
from xai_widgets.runtime.arrays import Floats, Ints

BACKGROUND_ROWS = 100
_VOTING_ROWS = 20_000
_USAGE_ROWS = 2_000
_CHECKED_ROWS = 2_000

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user chose in `explain`."""

    output: Hashable = None
    cutoff: float | None = None
    keep: Sequence[Hashable] = ()
    """Features that readers may see although the model does not use them."""
    budget: int | None = None
    seed: int = 0
    threads: int = 1
    cache: str | PathLike[str] | None = None


class Context:
    def __init__(
        self,
        table: Table,
        outputs: Outputs,
        options: Options,
        *,
        model: Model | None = None,
        target: pd.DataFrame | None = None,
        background: pd.DataFrame | None = None,
        reference: pd.DataFrame | None = None,
    ) -> None:
        self.table = table
        self.outputs = outputs
        self.options = options
        self.target = target
        self.memory = Memory()
        self.structure = Structure(model, table, self.memory)
        self._model = model
        self._used: list[Hashable] | None = None
        self.shuffled: Ints = np.random.default_rng(options.seed).permutation(len(table))
        """All rows in a seeded order, so that any start of it is a fair sample."""
        self.background = background
        if reference is None:
            reference = table.take(self.sample(BACKGROUND_ROWS)) if background is None else background
        self.reference = reference
        """Where absent features come from: the background, or else a sample of the table."""
        self.reference_weights = np.ones(len(reference))
        if options.output is not None:
            outputs.position(options.output)  # refuses an unknown one
        self.cache = None if options.cache is None else self._open_cache(options.cache)

    @property
    def stamp(self) -> int:
        """Names this state of the model. It differs after the model has changed."""
        return self.memory.stamp

    @property
    def has_model(self) -> bool:
        return self._model is not None

    @property
    def model(self) -> Model:
        if self._model is None:
            raise ValueError(
                "This needs the model, and only SHAP values were given. Use xw.explain(model, X)."
            )
        return self._model

    def remember(self, key: Hashable, compute: Callable[[], Value], rows: Ints | None = None) -> Value:
        """Computes a value once. With `rows`, it holds only while the model's answers for those rows do."""
        if rows is None or not self.has_model:
            return self.memory.get(key, compute)

        def ask() -> Floats:
            return self.model.answers(self.table.take(rows))

        entry = self.memory.get(key, lambda: (ask(), compute()), lambda entry: same_answers(entry[0], ask()))
        return entry[1]

    def sample(self, count: int) -> Ints:
        return np.sort(self.shuffled[:count])

    def grid(self, feature: int, points: int, spacing: Spacing, categories: int) -> Grid:
        make = partial(default_grid, self.table.features[feature], points, spacing, categories)
        return self.remember(("grid", feature, points, spacing, categories), make)

    def predictions(self, output: int) -> Floats:
        """The response for every row. Remembered ones are checked on as many rows as one short call allows."""

        def agrees(remembered: Floats) -> bool:
            rows = self.sample(max(_CHECKED_ROWS, self.model.paced_rows))
            return same_across_batches(remembered, rows, self.model.answers(self.table.take(rows)), ROUNDING)

        predict = partial(self.model.predict, self.table.frame, "response")
        return self.memory.get("predictions", predict, agrees)[:, output]

    def outcomes(self, purpose: str) -> pd.DataFrame:
        if self.target is None:
            raise ValueError(f"{purpose} needs the observed outcomes. Pass them: xw.explain(model, X, y).")
        return self.target

    def output_position(self, label: Hashable = None) -> int:
        if label is None:
            label = self.options.output
        if label is not None:
            return self.outputs.position(label)
        if not self.outputs.classes:
            return 0
        if len(self.outputs.labels) == 2:
            return 1
        return self.remember("output", self._most_predicted_class)

    def _most_predicted_class(self) -> int:
        scores = self.model.predict(self.table.take(self.sample(_VOTING_ROWS)), "response")
        return int(np.bincount(scores.argmax(axis=1)).argmax())

    def used_names(self, rows: Ints | None = None) -> list[Hashable]:
        """The features that the model uses. It is tried on a sample, and on `rows` too if they are given."""
        if self._used is not None:
            return self._used
        used = self.remember("used features", self._used_in_sample)
        if rows is not None:
            used = used_features(self.model, self.table, rows, self.reference, used)
        return list(self.table.names[sorted(used)])

    def _used_in_sample(self) -> frozenset[int]:
        read: list[int] = []
        # Its structure shows the features that matter for so few rows that trials could miss them.
        with suppress(UnsupportedError):
            read = self.structure.features()
        return used_features(self.model, self.table, self.shuffled[:_USAGE_ROWS], self.reference, read)

    # Contexts of the same model.

    def about(self, rows: pd.DataFrame) -> "Context":
        """The same model, readings and background, with other rows in the table."""
        other = copy(self)
        other.table = self.table.with_rows(rows)
        other.cache = None
        return other

    def excerpt(self, rows: Ints, names: Container[Hashable], index: pd.Index) -> "Context":
        """Only these rows and features, under other labels. Each row keeps its numbers, since the background stays."""
        other = Context(
            self.table.excerpt(rows, names, index),
            self.outputs,
            self._excerpt_options(names),
            model=self.model,
            target=None if self.target is None else self.target.iloc[rows].set_axis(index),
            background=self.background,
            reference=self.reference,
        )
        other._used = [name for name in self.used_names(rows) if name in names]
        return other

    def _excerpt_options(self, names: Container[Hashable]) -> Options:
        output = self.outputs.labels[self.output_position()]
        return replace(
            self.options, output=output, keep=[name for name in self.options.keep if name in names]
        )

    def _open_cache(self, folder: str | PathLike[str]) -> Cache:
        table = self.table
        data = {
            "table": table.frame,
            "features": [(feature.name, feature.columns) for feature in table.features],
            "kind": (table.is_array, str(getattr(table.foreign_template, "schema", ""))),
            "target": self.target,
            "reference": (self.reference, self.background is None),
            "options": (self.options.seed, self.options.cutoff, self.options.output, self.options.budget),
            "offset": self.model.offset,
            "outputs": self.outputs,
        }
        exercise = partial(answers_around, self.model.answers, table, self.sample(1), self.reference)
        return Cache(folder, self.model.estimator, data, exercise)
