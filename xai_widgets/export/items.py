"""What goes into a file of a text, a page of pictures or a history: just what is on show."""

from typing import Any

from xai_widgets.export.states import Contents, compute_view
from xai_widgets.widgets.core.item_view import ItemView
from xai_widgets.widgets.messages.encoding import Disclosure, Encoder


def item_contents(shown: Any, reference: str) -> Contents:
    """For an explainer of items, or a view of one."""
    if isinstance(shown, ItemView):
        explainer = shown.explainer
        spec = shown.spec
        settings = shown.snapshot()
    else:
        explainer = shown
        spec = explainer._view.spec
        settings = spec.settings()
    explainer._notice_change()
    entry = compute_view(spec, explainer, settings).entry(Encoder(Disclosure()), _count=len(explainer))
    page_of_pictures = entry.state["_data"].get("grid")
    return Contents(
        roots=[reference],
        entries={reference: entry},
        left_out="Predicting again, and moving on to others, need Python and are left out.",
        rows=1 if page_of_pictures is None else len(page_of_pictures["rows"]),
        noun=explainer.noun,
    )
