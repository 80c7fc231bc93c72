"""What every method is given: a model, its table, the settings that methods share, and their memory."""

from collections.abc import Callable, Container, Hashable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from xai_widgets.context.disk_cache import Cache
from xai_widgets.context.memory import Memory
from xai_widgets.context.rows import Reference, Rows
from xai_widgets.context.structure import Structure
from xai_widgets.data.features import Feature
from xai_widgets.data.grid import Grid, Spacing, default_grid
from xai_widgets.data.sparse import SparseRows
from xai_widgets.data.table import Groups, Table, group_members
from xai_widgets.errors import UnsupportedError
from xai_widgets.models.inputs import SparseInputs
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import Outputs
from xai_widgets.models.probe import ROUNDING, answers_around, same_across_batches, same_answers
from xai_widgets.models.usage import used_features
from xai_widgets.runtime.arrays import Floats, Ints

_VOTING_ROWS = 20_000
_USAGE_ROWS = 2_000
_CHECKED_ROWS = 2_000
_PLACED_ROWS = 256
_SLOW_ROWS_PER_SECOND = 5_000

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
    compared: pd.DataFrame | None = field(default=None, compare=False, repr=False)
    """The user's ``reference``. In this package that word is otherwise the background's."""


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
        weights: Floats | None = None,
        reference: Reference | None = None,
    ) -> None:
        self.table = table
        self.outputs = outputs
        self.options = options
        self.target = target
        self.memory = Memory()
        self.structure = Structure(model, table, self.memory, options.threads)
        self._model = model
        self._used: list[Hashable] | None = None
        self.rows = Rows(len(table), weights, options.seed)
        self.background = background
        self.reference, self.reference_weights = reference or self.rows.reference(table, background)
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

    @property
    def is_slow(self) -> bool:
        """Whether the model takes so long that views open with less than they would like."""
        return self.has_model and self.model.rows_per_second < _SLOW_ROWS_PER_SECOND

    def affordable(self, count: int, cost: int = 1, seconds: float = 0.5) -> int:
        """For a slow model, how many of `count` things that each take `cost` of its rows fit into that time."""
        if not self.is_slow:
            return count
        return min(count, max(2, int(seconds * self.model.rows_per_second / cost)))

    def remember(self, key: Hashable, compute: Callable[[], Value], rows: Ints | None = None) -> Value:
        """Computes a value once. With `rows`, it holds only while the model's answers for those rows do."""
        if rows is None or not self.has_model:
            return self.memory.get(key, compute)

        def ask() -> Floats:
            return self.model.answers(self.table.take(rows))

        entry = self.memory.get(key, lambda: (ask(), compute()), lambda entry: same_answers(entry[0], ask()))
        return entry[1]

    def grid(self, feature: int, points: int, spacing: Spacing, categories: int) -> Grid:
        make = partial(
            default_grid, self.table.features[feature], points, spacing, categories, self.rows.weights
        )
        return self.remember(("grid", feature, points, spacing, categories), make)

    def predictions(self, output: int) -> Floats:
        """The response for every row. Remembered ones are checked on as many rows as one short call allows."""

        def agrees(remembered: Floats) -> bool:
            rows = self.rows.sample(max(_CHECKED_ROWS, self.model.paced_rows))
            return same_across_batches(remembered, rows, self.model.answers(self.table.take(rows)), ROUNDING)

        predict = partial(self.model.predict, self.table.frame, "response")
        return self.memory.get("predictions", predict, agrees)[:, output]

    def outcomes(self, purpose: str) -> pd.DataFrame:
        if self.target is None:
            raise ValueError(f"{purpose} needs the observed outcomes. Pass them: xw.explain(model, X, y).")
        return self.target

    def compared_with(self, reference: Any = None) -> pd.DataFrame | None:
        """The user's reference table, in this table's columns: the one passed here, or else to `explain`."""
        return self.options.compared if reference is None else self.table.conformed(reference, "reference")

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
        scores = self.model.predict(self.table.take(self.rows.draw(_VOTING_ROWS)), "response")
        return int(np.bincount(scores.argmax(axis=1)).argmax())

    def used_names(self, rows: Ints | None = None) -> list[Hashable]:
        """The features that the model uses. It is tried on a sample, and on `rows` too if they are given."""
        if self._used is not None:
            return self._used
        used = self.remember("used features", self._used_in_sample)
        if rows is not None:
            find = partial(used_features, self.model, self.table, rows, self.reference, used)
            used = self.remember(("used features", rows.tobytes()), find)
        return list(self.table.names[sorted(used)])

    def plainly_used(self) -> frozenset[int]:
        """The positions of those that a few trials show. It is quick, and may miss some."""
        find = partial(
            used_features, self.model, self.table, self.rows.shuffled, self.reference, is_hasty=True
        )
        return self.remember("plainly used features", find)

    def _used_in_sample(self) -> frozenset[int]:
        read: list[int] = []
        # Its structure shows the features that matter for so few rows that trials could miss them.
        with suppress(UnsupportedError):
            read = self.structure.features()
        return used_features(self.model, self.table, self.rows.shuffled[:_USAGE_ROWS], self.reference, read)

    # Contexts of the same model.

    def about(self, rows: pd.DataFrame) -> "Context":
        """The same model, readings and background, with other rows in the table."""
        other = copy(self)
        other.table = self.table.with_rows(rows)
        other.rows = Rows(len(rows), None, self.options.seed)
        other.cache = None
        return other

    def regrouped(self, groups: Groups) -> "Context":
        """The same model and rows, with other groups of columns as its features."""

        def make() -> Context:
            table = self.table.regrouped(groups)
            other = Context(
                table,
                self.outputs,
                replace(self.options, cache=None, keep=()),
                model=self.model,
                target=self.target,
                background=self.background,
                weights=self.rows.weights,
                reference=Reference(self.reference, self.reference_weights),
            )
            if self._used is not None:  # an excerpt's other columns stay out of it
                own = {column for name in self._used for column in self.feature_named(name).columns}
                other._used = [each.name for each in table.features if own.issuperset(each.columns)]
            return other

        if groups == self.table.groups:
            return self
        return self.remember(("regrouped", *((name, *columns) for name, columns in groups.items())), make)

    def with_own_feature(self, column: Hashable) -> "Context":
        """The same, with that column's group taken apart, if it has one."""
        if not isinstance(column, Hashable) or column in self.table.names.tolist():
            return self
        return self.regrouped({name: own for name, own in self.table.groups.items() if column not in own})

    def feature_named(self, name: Hashable) -> Feature:
        """A feature, or one of a group's columns."""
        table = self.with_own_feature(name).table
        return table.features[table.feature_position(name)]

    def with_groups(self, groups: Groups) -> "Context":
        """The same, with these groups too. They may name columns or groups, and take them from any group."""
        earlier = self.table.groups
        added = {
            name: [column for member in members for column in earlier.get(member, [member])]
            for name, members in group_members(groups).items()
        }
        taken = {column for columns in added.values() for column in columns}
        rest = {name: [each for each in own if each not in taken] for name, own in earlier.items()}
        return self.regrouped({name: own for name, own in rest.items() if own} | added)

    def places(self, row: int) -> Floats:
        """A row's place on each feature's axis."""
        # pandas takes as long for one cell as for hundreds.
        start = row - row % _PLACED_ROWS
        block = slice(start, start + _PLACED_ROWS)

        def find() -> Floats:
            return np.column_stack([feature.numbers(block) for feature in self.table.features])

        return np.array(self.remember(("places", start), find)[row - start])

    @property
    def sparse(self) -> SparseRows:
        """The matrix behind a table that has other columns."""
        assert isinstance(self.model.inputs, SparseInputs)
        return self.model.inputs.source

    def with_columns(self, columns: Ints, rows: Ints) -> "Context":
        """Some rows of a sparse matrix, in a table that holds these of its columns too."""
        table = self.table
        columns = np.union1d(columns, self.sparse.positions(table.frame))
        wide = self.sparse.table(table.source_rows(table.take(rows)), columns, table.groups)
        reference = self.sparse.frame(table.source_rows(self.reference), columns)
        wide.frame.index = table.labels(rows)
        wide.reword(table.wording)
        return Context(
            wide,
            self.outputs,
            replace(self.options, cache=None),
            model=self.model,
            background=None if self.background is None else reference,
            weights=None if self.rows.weights is None else self.rows.weights[rows],
            reference=Reference(reference, self.reference_weights),
        )

    def unread(self) -> "Context":
        """The same, for a model that is only called."""
        return self.remember("unread", self._unread)

    def _unread(self) -> "Context":
        other = copy(self)
        other.memory = Memory(self.stamp)
        other.structure = self.structure.unread(other.memory)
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
            weights=None if self.rows.weights is None else self.rows.weights_of(rows),
            reference=Reference(self.reference, self.reference_weights),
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
            "matrix": None if table.other_columns is None else self.sparse.matrix,
            "target": self.target,
            "weights": self.rows.weights,
            "reference": (self.reference, self.background is None),
            "options": (self.options.seed, self.options.cutoff, self.options.output, self.options.budget),
            "offset": self.model.offset,
            "outputs": self.outputs,
            "wording": table.wording,
        }
        exercise = partial(answers_around, self.model.answers, table, self.rows.sample(1), self.reference)
        return Cache(folder, self.model.estimator, data, exercise)
