"""What can be read from a model's structure: the trees, weights and RBF kernels of its members."""

from collections.abc import Callable
from typing import TypeVar

from xai_widgets.context.composite import Composite, Share
from xai_widgets.context.memory import Memory
from xai_widgets.data.table import Table
from xai_widgets.errors import ModelError, UnsupportedError
from xai_widgets.models.adapters import adapter_for
from xai_widgets.models.linear import LinearTerms
from xai_widgets.models.members import Kind, WeightedSum, weighted_sum
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.locks import calling_model
from xai_widgets.trees.combinations import COMBINED
from xai_widgets.trees.engine import Engine
from xai_widgets.trees.walks import are_compiled

_CHECKED_ROWS = 64
_QUICK_KINDS = {"trees", "linear"}

Reading = TypeVar("Reading")


class Structure:
    """Reads the model when first asked. A reader that declines it raises UnsupportedError, with the reason."""

    def __init__(self, model: Model | None, table: Table, memory: Memory, threads: int) -> None:
        self._model = model
        self._table = table
        self._memory = memory
        self._threads = threads
        self.is_unread = False

    def unread(self, memory: Memory) -> "Structure":
        """One that declines to read the model."""
        other = Structure(self._model, self._table, memory, self._threads)
        other.is_unread = True
        return other

    @property
    def needs_compiling(self) -> bool:
        """Whether the first reading will wait for the tree engine to be compiled."""
        return "trees" in self.kinds and not self.is_unread and not are_compiled()

    @property
    def _members(self) -> WeightedSum:
        return self._memory.get("members", self._find_members)

    def _find_members(self) -> WeightedSum:
        assert self._model is not None
        with calling_model():
            return weighted_sum(self._model.final)

    @property
    def kinds(self) -> set[Kind]:
        """The kinds of its members, by their classes alone. Empty if any of them can only be called."""
        if self._model is None:
            return set()
        return self._memory.get("kinds of members", lambda: self._members.kinds)

    def is_only(self, kind: Kind) -> bool:
        """Whether members of that kind make up the whole raw score."""
        return self._model is not None and self._model.offset is None and self.kinds == {kind}

    @property
    def is_trees(self) -> bool:
        return self.is_only("trees")

    @property
    def is_linear(self) -> bool:
        return self.is_only("linear")

    @property
    def is_read(self) -> bool:
        """Unlike `kinds`, this reads the model, and is false if a reader declines it."""
        try:
            self.features()
        except UnsupportedError:
            return False
        return True

    @property
    def reads_trees(self) -> bool:
        return self.is_trees and self.is_read

    @property
    def reads_weights(self) -> bool:
        return self.is_linear and self.is_read

    @property
    def has_quick_shap(self) -> bool:
        """Whether SHAP values are looked up, or take about as long as predictions do."""
        return self._model is None or (self.kinds <= _QUICK_KINDS and self.is_read)

    @property
    def default_scale(self) -> Scale:
        """The scale on which the model adds up, if there is one."""
        model = self._model
        if model is None:
            return "response"
        if self._members.terms[0].estimator is not model.final:  # it is a wrapper
            adds_up = model.outputs.link.known and self.is_read
        else:
            adds_up = bool(self.kinds - {"rbf"}) or self.is_read or model.head.deep is not None
        return "raw" if adds_up else "response"

    def features(self) -> list[int]:
        """The features that its members read."""
        return self.linear().features if self.is_linear else self.engine().features

    def engine(self) -> Engine:
        self.require_members()
        return self._read("engine", lambda model: Engine(model, self._table, self._members, self._threads))

    def trees(self) -> Engine:
        if "combinations" in self.kinds:
            raise UnsupportedError(COMBINED)
        self.require_members()
        self._require(self.is_trees, "a tree model")
        return self.engine()

    def linear(self) -> LinearTerms:
        self._require(self.is_linear, "a linear model")
        return self._read("linear", self._read_weights)

    def composite(self) -> Composite:
        """A reading that gives its answers on any scale."""
        self.require_members()
        return self._read("composite", self._read_composite)

    def require_members(self) -> None:
        """Says which member can only be called, if any."""
        if self._model is None:
            raise UnsupportedError("there is no model")
        if not self.kinds:
            called = next(term.estimator for term in self._members.terms if term.kind is None)
            raise UnsupportedError(f"{adapter_for(called).name} can only be called")

    def _read_composite(self, model: Model) -> Composite:
        mix = adapter_for(model.final).mix()
        if mix is None or self.is_read:
            return Composite(model.outputs, self.engine())
        shares = []
        for member in mix.members:
            inner = Structure(model.of_member(member, self._table), self._table, Memory(), self._threads)
            scale = member.scale if mix.with_members is None else "raw"
            shares.append(Share(inner.composite(), scale, member.weights))
        return Composite(model.outputs, shares=shares, intercepts=mix.intercepts)

    def _require(self, holds: bool, what: str) -> None:
        if not holds:
            name = "the model" if self._model is None else type(self._model.final).__name__
            raise UnsupportedError(f"{name} is not {what} that can be read")

    def _read_weights(self, model: Model) -> LinearTerms:
        linear = LinearTerms(model, self._table, self._members)
        if not self._members.is_one_member:
            linear.checked_terms(self._table.take(slice(_CHECKED_ROWS)), len(model.outputs.labels) - 1)
        return linear

    def _read(self, key: str, reader: Callable[[Model], Reading]) -> Reading:
        def read() -> Reading:
            if self.is_unread:
                raise UnsupportedError("the tree engine is still being compiled")
            assert self._model is not None
            try:
                return reader(self._model)
            except (UnsupportedError, ModelError):
                raise
            except Exception as error:  # readers rely on libraries' internals, which a new version may change
                # A reason ends up in captions, so it leaves out the error's text, which may quote any column.
                raise UnsupportedError(f"the model could not be read ({type(error).__name__})") from error

        return self._memory.get(key, read)
