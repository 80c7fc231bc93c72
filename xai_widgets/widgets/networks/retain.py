"""A history as RETAIN reads it."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from xai_widgets.errors import UnknownNameError
from xai_widgets.explainers.histories import HistoryExplainer
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes, Titles, level
from xai_widgets.widgets.core.item_view import ITEM_TRAITS, ItemSettings, ItemView
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import ConvertedTrait, setting
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.messages.codec import text
from xai_widgets.widgets.output.scene import Scene

_SHOWN_VISITS = 100

VisitCode = tuple[int, Hashable]


def _visit_codes(explainer: HistoryExplainer, index: int) -> list[VisitCode]:
    return [(visit, code) for visit, codes in enumerate(explainer._item(index)) for code in codes]


class _RemovedCodes(ConvertedTrait):
    """Pairs of a visit's position and a code. The browser sees their positions among the history's pairs."""

    wire_type = list[int]
    allow_none = False

    def default(self, view: Any = None) -> Any:
        return []

    def validate(self, view: Any, removed: Any) -> Any:
        return [tuple(pair) for pair in removed]

    def to_wire(self, value: Sequence[VisitCode], source: HistoryExplainer, settings: Any) -> list[int]:
        return [i for i, pair in enumerate(_visit_codes(source, settings.index)) if pair in value]

    def from_wire(self, value: list[int], source: HistoryExplainer, settings: Any) -> list[VisitCode]:
        return [pair for i, pair in enumerate(_visit_codes(source, settings.index)) if i in value]


@dataclass(frozen=True, kw_only=True, eq=False)
class RetainSettings(ItemSettings):
    removed: Sequence[VisitCode] = setting((), _RemovedCodes(), recomputes=True)
    max_codes: int = setting(12, traitlets.Int(min=1))


@dataclass(frozen=True, kw_only=True, eq=False)
class CodeEntry:
    """One code of one visit, with its contribution before the removals, and after them unless it is removed."""

    visit: int
    code: int
    amount: float
    before: float
    value: float | None


@dataclass(frozen=True, kw_only=True, eq=False)
class RetainMessage:
    """A history's contributions, attention and risks, after the removals."""

    codes: list[str]
    entries: list[CodeEntry]
    attention: list[float]
    risks: list[float]
    risks_before: list[float] | None
    probability: float
    probability_before: float
    bias: float
    logit: float
    units: str
    name: str
    outputs: list[str]
    output: int
    caption: str


def retain_stages(
    explainer: HistoryExplainer, settings: RetainSettings, progress: Progress
) -> Iterator[RetainMessage]:
    edited = _edited_history(explainer, settings)
    before = explainer.contributions(settings.index, output=settings.output)
    after = explainer.contributions(edited, output=before.output)
    values_after = {(visit, code): value for visit, code, _, value in after.values.itertuples(index=False)}
    code_numbers, codes = pd.factorize(before.values.code)
    entries = [
        CodeEntry(
            visit=visit, code=int(number), amount=amount, before=value, value=values_after.get((visit, code))
        )
        for number, (visit, code, amount, value) in zip(
            code_numbers, before.values.itertuples(index=False), strict=True
        )
    ]
    output = explainer.outputs.position(before.output)

    def risks(history: Any) -> list[float]:
        return list(explainer.risk(history, output=before.output, last=_SHOWN_VISITS))

    yield RetainMessage(
        codes=[text(code) for code in codes],
        entries=entries,
        attention=after.attention.tolist(),
        risks=risks(edited),
        risks_before=None if len(values_after) == len(entries) else risks(settings.index),
        probability=after.probability,
        probability_before=before.probability,
        bias=after.bias,
        logit=after.logit,
        units=after.units,
        name=text(explainer.outputs.describe(output, "response")),
        outputs=[text(label) for label in explainer.outputs.labels],
        output=output,
        caption=text(before.caption),
    )


def _edited_history(explainer: HistoryExplainer, settings: RetainSettings) -> list[dict[Hashable, float]]:
    return [
        {code: amount for code, amount in codes.items() if (visit, code) not in settings.removed}
        for visit, codes in enumerate(explainer._item(settings.index))
    ]


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    entries = [entry for entry in message.entries if entry.value is not None]
    labels = [f"{message.codes[entry.code]}, visit {entry.visit}" for entry in entries]
    values = np.array([entry.value for entry in entries])
    ends = ("no visits", "this history")
    bars.waterfall(ax, labels, values, message.bias, quantity=message.units, units=message.units, ends=ends)
    return Titles(f"The {message.name} is {level(message.probability, 'probability')}", message.caption)


RETAIN_VIEW = ViewSpec(
    module="retain",
    settings=RetainSettings,
    picture=_picture,
    message=RetainMessage,
    stages=retain_stages,
    other_traits=ITEM_TRAITS,
)


class RetainPlot(ItemView[HistoryExplainer, RetainSettings], spec=RETAIN_VIEW):
    """The risk after each visit, each visit's attention and each code's contribution. Click a code to remove it.

    Parameters
    ----------
    explainer : HistoryExplainer
        Made by `explain_histories`.
    index : int, default=0
        The position of the history on show. Moving on clears `removed`.
    removed : list of tuple, default=()
        The codes that are taken out, each as ``(visit's position, code)``.
    max_codes : int, default=12
        How many codes get a line. The others share one.
    output : class label, optional
        The class to explain. By default the second of two, or else the predicted one.
    title : str, optional
        A heading of your own.

    Attributes
    ----------
    edited : list of dict
        The history without what is removed: for each visit, the amounts by code.
    prediction : float
        The probability for the edited history.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> from xai_widgets.deep import RETAIN
    >>> histories = [[["cough"], ["fever", "rash"]], [["cough"]]]
    >>> model = RETAIN(max_epochs=1).fit(histories, [1, 0])
    >>> view = xw.RetainPlot(xw.explain_histories(model, histories), removed=[(1, "rash")]).wait()
    >>> view.edited
    [{'cough': 1.0}, {'fever': 1.0}]
    """

    _explainer_type = HistoryExplainer
    _explainer_call = "explain_histories(model, histories)"

    @property
    def edited(self) -> list[dict[Hashable, float]]:
        """The history without what is removed."""
        return _edited_history(self.explainer, self.snapshot())

    @property
    def prediction(self) -> float:
        """The probability for the edited history."""
        output = self.explainer.contributions(self.index, output=self.output).output
        return float(self.explainer.contributions(self.edited, output=output).probability)

    def _clear_edits(self) -> None:
        self.removed: list[VisitCode] = []

    @traitlets.validate("removed")
    def _check_removed(self, proposal: Any) -> list[VisitCode]:
        known = _visit_codes(self.explainer, self.index)
        for pair in proposal.value:
            if pair not in known:
                raise UnknownNameError("(visit, code) pair", pair, known)
        return list(proposal.value)
