"""What can be read from a model's structure: its trees, or its weights."""

from collections.abc import Callable
from typing import TypeVar

from xai_widgets.context.memory import Memory
from xai_widgets.data.table import Table
from xai_widgets.errors import ModelError, UnsupportedError
from xai_widgets.models.adapters import adapter_for
from xai_widgets.models.linear import LinearTerms
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import Scale
from xai_widgets.trees.engine import TreeEngine

Reading = TypeVar("Reading")


class Structure:
    """Reads the model when first asked. A reader that declines it raises UnsupportedError, with the reason."""

    def __init__(self, model: Model | None, table: Table, memory: Memory) -> None:
        self._model = model
        self._table = table
        self._memory = memory

    @property
    def is_trees(self) -> bool:
        return self._model is not None and adapter_for(self._model.final).tree_format() is not None

    @property
    def is_linear(self) -> bool:
        return self._model is not None and adapter_for(self._model.final).is_linear()

    @property
    def reads_trees(self) -> bool:
        """Unlike `is_trees`, this reads the model, and is false if the reader declines it."""
        return self.is_trees and _is_read(self.trees)

    @property
    def reads_weights(self) -> bool:
        return self.is_linear and _is_read(self.linear)

    @property
    def has_quick_shap(self) -> bool:
        """Whether SHAP values are looked up or come from the model's structure, and not from calling it."""
        return self._model is None or self.reads_trees or self.reads_weights

    @property
    def default_scale(self) -> Scale:
        is_network = self._model is not None and self._model.head.deep is not None
        return "raw" if self.is_trees or self.is_linear or is_network else "response"

    def trees(self) -> TreeEngine:
        return self._read("trees", TreeEngine)

    def linear(self) -> LinearTerms:
        return self._read("linear", LinearTerms)

    def _read(self, key: str, reader: Callable[[Model, Table], Reading]) -> Reading:
        def read() -> Reading:
            if self._model is None:
                raise UnsupportedError("only SHAP values were given, and no model")
            try:
                return reader(self._model, self._table)
            except (UnsupportedError, ModelError):
                raise
            except Exception as error:  # readers rely on libraries' internals, which a new version may change
                # A reason ends up in captions, so it leaves out the error's text, which may quote any column.
                raise UnsupportedError(f"the model could not be read ({type(error).__name__})") from error

        return self._memory.get(key, read)


def _is_read(read: Callable[[], object]) -> bool:
    try:
        read()
    except UnsupportedError:
        return False
    return True
