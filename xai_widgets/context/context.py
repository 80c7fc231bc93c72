"""What is being explained: a model, its table and the settings that every method shares."""

import threading
from collections.abc import Callable, Container, Hashable
from copy import copy
from functools import cached_property, partial, wraps
from itertools import count
from os import PathLike
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np
import pandas as pd
from joblib import cpu_count

from xai_widgets.context.disk_cache import Cache
from xai_widgets.data.grid import Grid, Spacing, default_grid
from xai_widgets.data.table import Table
from xai_widgets.errors import ModelError, UnsupportedError
from xai_widgets.models.heads import comes_from, is_network, unwrap
from xai_widgets.models.linear import LinearTerms, is_linear
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import Outputs, Scale
from xai_widgets.models.target import check_target
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.trees.engine import TreeEngine
from xai_widgets.trees.readers import reader_for
from xai_widgets.trees.walks import BackgroundGame

BACKGROUND_ROWS = 100
_VOTING_ROWS = 20_000
_STAMPS = count(1)

Arguments = ParamSpec("Arguments")
Part = TypeVar("Part")


class Context:
    def __init__(
        self,
        table: Table,
        outputs: Outputs,
        *,
        model: Model | None = None,
        target: pd.DataFrame | None = None,
        background: pd.DataFrame | None = None,
        output: Hashable = None,
        seed: int = 0,
        n_jobs: int = -1,
        cache: str | PathLike[str] | None = None,
    ) -> None:
        self.table = table
        self.outputs = outputs
        self.target = target
        self.background = background
        self.seed = seed
        self.threads = n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)
        self.has_model = model is not None
        self._model = model
        self._output = None if output is None else outputs.position(output)
        self.stamp = next(_STAMPS)
        """Names this state of the model. It differs after the model has changed."""
        self.keep: list[Hashable] = []
        """Features that readers may see although the model does not use them."""
        self._parts: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        if target is not None:
            check_target(target, outputs)
        self.cache = self._cache_in(cache)

    def _cache_in(self, folder: str | PathLike[str] | None) -> Cache | None:
        if folder is None:
            return None
        features = [(feature.name, feature.columns) for feature in self.table.features]
        kind = (self.table.is_array, str(getattr(self.table.foreign_template, "schema", "")))
        rest = [features, kind, self.target, self.reference, self.background is None, self.seed]
        return Cache(folder, self.model, self.table.frame, rest)

    @property
    def model(self) -> Model:
        if self._model is None:
            raise ValueError(
                "This needs the model, and only SHAP values were given. Use xw.explain(model, X)."
            )
        return self._model

    def kept(self, request: Any, compute: Callable[[], Part]) -> Part:
        """From the cache, if there is one."""
        return compute() if self.cache is None else self.cache.get(request, compute)

    def remember(self, key: Hashable, build: Callable[[], Part], rows: Ints | None = None) -> Part:
        """Builds a part the first time that any thread asks for it. A refusal is remembered too."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._parts:
                try:
                    self._parts[key] = build()
                except UnsupportedError as refusal:
                    self._parts[key] = refusal
        if isinstance(part := self._parts[key], UnsupportedError):
            raise part.with_traceback(None)
        return cast(Part, part)

    @property
    def is_trees(self) -> bool:
        return self.has_model and reader_for(self.model.final) is not None

    @property
    def is_linear(self) -> bool:
        return self.has_model and is_linear(self.model.final)

    @property
    def default_scale(self) -> Scale:
        is_network = self.has_model and self.model.head.deep is not None
        return "raw" if self.is_trees or self.is_linear or is_network else "response"

    def trees(self) -> TreeEngine:
        return self._read("trees", TreeEngine)

    def linear(self) -> LinearTerms:
        return self._read("linear", LinearTerms)

    def _read(self, key: str, reader: Callable[[Model, Table], Part]) -> Part:
        def build() -> Part:
            try:
                return reader(self.model, self.table)
            except (UnsupportedError, ModelError):
                raise
            except Exception as error:  # readers rely on libraries' internals, which a new version may change
                raise UnsupportedError(f"the model could not be read ({error!r})") from error

        return self.remember(key, build)

    def background_game(self, output: int) -> BackgroundGame:
        engine = self.trees()
        encoded = self.remember("encoded background", lambda: engine.encode(self.reference))
        game = self.remember(
            ("game", output), lambda: BackgroundGame(engine.forests[output], engine.players, encoded)
        )
        game.prepare(self.threads)
        return game

    @cached_property
    def shuffled(self) -> Ints:
        """All rows in a seeded order, so that any start of it is a fair sample."""
        return np.random.default_rng(self.seed).permutation(len(self.table))

    def sample(self, count: int) -> Ints:
        return np.sort(self.shuffled[:count])

    @cached_property
    def reference(self) -> pd.DataFrame:
        """Where absent features come from: the background, or else a sample of the table."""
        return self.table.take(self.sample(BACKGROUND_ROWS)) if self.background is None else self.background

    def reference_predictions(self, scale: Scale) -> Floats:
        return self.remember(("reference", scale), lambda: self.model.predict(self.reference, scale))

    def grid(self, feature: int, points: int, spacing: Spacing, categories: int) -> Grid:
        settings = (points, spacing, categories)
        return self.remember(
            ("grid", feature, settings), lambda: default_grid(self.table.features[feature], *settings)
        )

    def predictions(self, output: int) -> Floats:
        """The response for every row."""
        return self.remember(
            ("predictions", output),
            lambda: self.model.predict(self.table.frame, "response")[:, output].copy(),
        )

    def outcomes(self, purpose: str) -> pd.DataFrame:
        if self.target is None:
            raise ValueError(f"{purpose} needs the observed outcomes. Pass them: xw.explain(model, X, y).")
        return self.target

    def about(self, rows: pd.DataFrame) -> "Context":
        """The same model, readings and background, with other rows in the table."""
        _ = self.reference
        other = copy(self)
        other.table = self.table.with_rows(rows)
        other.cache = None
        return other

    def used_names(self, rows: Ints | None = None) -> list[Hashable]:
        """The features that reach the model."""
        used = self.model.used_columns(self.table) if self.has_model else range(self.table.frame.shape[1])
        return list(self.table.names[np.unique(self.table.feature_of_column[used])])

    def cutoff(self, output: int) -> float:
        """The response from which a row counts as positive for this output."""
        return 0.0 if self.outputs.response_units == "decision score" else 0.5

    def excerpt(self, rows: Ints, names: Container[Hashable], index: pd.Index) -> "Context":
        """Only these rows and features, under other labels. Each row keeps its numbers, since the background stays."""
        table = self.table.excerpt(rows, names, index)
        old = self.model
        target = None if self.target is None else self.target.iloc[rows].set_axis(index)
        model = Model(old.estimator, table, head=old.head)
        model.outputs = self.outputs
        columns = table.frame.columns
        other = Context(
            table,
            self.outputs,
            model=model,
            target=target,
            background=None if self.background is None else self.background[columns],
            output=self.outputs.labels[self.output_position()],
            seed=self.seed,
            n_jobs=self.threads,
        )
        other.reference = self.reference[columns]
        other.cache = other._cache_in(None if self.cache is None else self.cache.folder)
        return other

    def output_position(self, label: Hashable = None) -> int:
        if label is not None:
            return self.outputs.position(label)
        return self.remember("output", self._default_output) if self._output is None else self._output

    def _default_output(self) -> int:
        if not self.outputs.classes:
            return 0
        if len(self.outputs.labels) == 2:
            return 1
        scores = self.model.predict(self.table.take(self.sample(_VOTING_ROWS)), "response")
        return int(np.bincount(scores.argmax(axis=1)).argmax())


def cached(
    method: Callable[Concatenate[Context, Arguments], Part],
) -> Callable[Concatenate[Context, Arguments], Part]:
    """Keeps the method's results in the context's cache, if it has one."""

    @wraps(method)
    def kept(context: Context, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Part:
        return context.kept([method, args, kwargs], partial(method, context, *args, **kwargs))

    return kept


class FitState:
    """Notices a refit without calling the model: fitting replaces or lengthens the fitted attributes."""

    def __init__(self, estimator: Any) -> None:
        self._estimator = getattr(estimator, "__self__", estimator)
        self._state = self._read()

    def changed(self) -> bool:
        now = self._read()
        return len(now) != len(self._state) or any(
            new is not old or new_mark != old_mark
            for (new, new_mark), (old, old_mark) in zip(now, self._state, strict=True)
        )

    def _read(self) -> list[tuple[Any, Hashable]]:
        state: list[tuple[Any, Hashable]] = []
        for part in unwrap(self._estimator):
            state.append((part, _version(part)))
            for name, value in getattr(part, "__dict__", {}).items():
                if name.endswith("_") or name in ("_Booster", "_predictors"):
                    state.append((value, len(value) if isinstance(value, list) else 0))
        return state


def _version(part: Any) -> Hashable:
    """For the models that are refitted in place."""
    if is_network(
        part
    ):  # a write through `.data` leaves a tensor's version alone, so some values are read too
        flat = [tensor.detach().flatten() for tensor in (*part.parameters(), *part.buffers())]
        versions = [0 if tensor.is_inference() else tensor._version for tensor in part.parameters()]
        return str([versions, [values[:: 1 + len(values) // 16].tolist() for values in flat]])
    if comes_from(part, "catboost"):
        return cast(Hashable, part.get_metadata().get("model_guid"))
    if comes_from(part, "xgboost", "Booster"):
        return int(part.num_boosted_rounds())
    return int(part.current_iteration()) if comes_from(part, "lightgbm", "Booster") else None
