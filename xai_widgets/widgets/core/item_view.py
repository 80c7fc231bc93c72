"""The widgets that show one text, picture or history at a time, whose parts a click takes out."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import traitlets

from xai_widgets.widgets.core.names import OutputName
from xai_widgets.widgets.core.settings import setting
from xai_widgets.widgets.core.spec import Source
from xai_widgets.widgets.core.view import View

ITEM_TRAITS = {"_count": int}


@dataclass(frozen=True, kw_only=True, eq=False)
class ItemSettings:
    index: int = setting(0, traitlets.Int(), recomputes=True, positional=True)
    output: Hashable = setting(None, OutputName(), recomputes=True)
    title: str = setting("", traitlets.Unicode())


Settings = TypeVar("Settings", bound=ItemSettings)


class ItemView(View[Source, Settings]):
    _explainer_type: ClassVar[type]
    _explainer_call: ClassVar[str]
    """How such an explainer is made, for the error that says so."""

    _count = traitlets.Int().tag(sync=True)

    def __init__(self, explainer: Any, *arguments: Any, **keywords: Any) -> None:
        if not isinstance(explainer, self._explainer_type):
            raise TypeError(f"{type(self).__name__} takes an explainer first: xw.{self._explainer_call}.")
        self.explainer = explainer
        settings, traits = self._read_arguments(self._source, arguments, keywords)
        super().__init__(threading.RLock(), settings, _count=len(self.explainer), **traits)
        self.observe(lambda _: self._clear_edits(), "index")
        self._start()

    @property
    def _source(self) -> Source:
        source: Source = self.explainer
        return source

    def _resolve(self, settings: Settings) -> tuple[Source, Settings]:
        self.explainer._notice_change()
        return self._source, settings

    def _clear_edits(self) -> None:
        """Forgets what was done to the item that was on show."""
        raise NotImplementedError

    @traitlets.validate("index")
    def _check_index(self, proposal: Any) -> int:
        self.explainer._item(proposal.value)
        return int(proposal.value % len(self.explainer))
