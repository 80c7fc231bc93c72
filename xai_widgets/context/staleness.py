"""Notices that a model has been fitted again, without calling it. Its answers show every other change."""

from collections.abc import Hashable
from typing import Any

from xai_widgets.models.adapters import adapter_for, unwrap


class FitState:
    """Fitting replaces or lengthens a model's fitted attributes, or else moves a version that its library keeps."""

    def __init__(self, model: Any) -> None:
        self._model = adapter_for(model).owner()
        self._marks = self._read()

    def changed(self) -> bool:
        marks = self._read()
        return len(marks) != len(self._marks) or any(
            new is not old or new_version != old_version
            for (new, new_version), (old, old_version) in zip(marks, self._marks, strict=True)
        )

    def _read(self) -> list[tuple[Any, Hashable]]:
        marks: list[tuple[Any, Hashable]] = []
        for part in unwrap(self._model):
            adapter = adapter_for(part)
            marks.append((part, adapter.version()))
            marks += [(mark, len(mark) if isinstance(mark, list) else None) for mark in adapter.fit_marks()]
        return marks
