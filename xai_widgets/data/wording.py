"""The words that readers see for columns, categories and classes. Results keep the real names."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from xai_widgets.errors import UnknownNameError

_SHAPE = '{"hours": "Hours a week", "A14": "no account", ("sex", 1): "male"}'


class Wording:
    def __init__(self, names: Any = None, columns: Iterable[Hashable] = ()) -> None:
        """A key of `names` is a column if one has that name, or else a class, or else a category of any column."""
        if not isinstance(names, Mapping | None):
            raise TypeError(f"names maps each name to what readers see, such as {_SHAPE}.")
        columns = dict.fromkeys(columns)
        self.classes: tuple[Hashable, ...] = ()
        """Set once the model has been read."""
        self._columns: dict[Hashable, str] = {}
        self._anywhere: dict[Hashable, str] = {}
        self._by_column: dict[Hashable, dict[Hashable, str]] = {}
        for key, words in (names or {}).items():
            if isinstance(words, Mapping):
                if key not in columns:
                    raise UnknownNameError("column", key, columns)
                self._by_column.setdefault(key, {}).update(
                    {value: str(each) for value, each in words.items()}
                )
            elif key in columns:
                self._columns[key] = str(words)
            elif isinstance(key, tuple) and len(key) == 2 and key[0] in columns:
                self._by_column.setdefault(key[0], {})[key[1]] = str(words)
            else:
                self._anywhere[key] = str(words)

    def column(self, name: Hashable) -> Hashable:
        return self._columns.get(name, name)

    def output(self, label: Hashable) -> Hashable:
        return self._anywhere.get(label, self._columns.get(label, label))

    def values_of(self, column: Hashable) -> Mapping[Hashable, str]:
        """The words that were given for this column's values alone."""
        return self._by_column.get(column, {})

    def category(self, column: Hashable, value: Any) -> Any:
        with suppress(TypeError):  # a cell may hold a list
            if value in self.values_of(column):
                return self.values_of(column)[value]
            if value not in self.classes:
                return self._anywhere.get(value, value)
        return value


REAL_NAMES = Wording()
