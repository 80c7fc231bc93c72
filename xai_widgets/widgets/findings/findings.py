"""What should be checked, as a ranked list that leads to the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.figures import prose
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.findings.finding import Finding, Kind
from xai_widgets.methods.findings.findings import KINDS, report
from xai_widgets.methods.findings.losses import MOST_ROWS
from xai_widgets.widgets.core.linked import TableSettings
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.messages.codec import Packed, clean, pack
from xai_widgets.widgets.messages.fields import ColumnData, PerRow
from xai_widgets.widgets.output.scene import Scene

_FEWEST_ROWS = 200


@dataclass(frozen=True, kw_only=True, eq=False)
class FindingsSettings(TableSettings):
    pass


@dataclass(frozen=True, kw_only=True, eq=False)
class ListedFinding:
    """A finding. `bits` has one for each row of the table, if only some rows show it."""

    kind: Kind
    text: str
    columns: list[int]
    bits: PerRow[Packed | None]


@dataclass(frozen=True, kw_only=True)
class Check:
    """A kind of fault, with what it would take to check for it if that was not done."""

    kind: Kind
    needs: str


@dataclass(frozen=True, kw_only=True, eq=False)
class FindingsMessage:
    """The findings, the gravest first, and every kind of check."""

    findings: list[ColumnData[ListedFinding]]
    checks: list[Check]
    note: str


def findings_stages(
    context: Context, settings: FindingsSettings, progress: Progress
) -> Iterator[FindingsMessage]:
    output = context.output_position(settings.output)
    visible = settings.linked.visible
    for share in progress.in_rounds(context, 2 * len(context.table) if context.is_slow else 0):
        count = MOST_ROWS if share == 1 else max(_FEWEST_ROWS, int(share * len(context.table)))
        # A rough round makes do with the columns that are known to be used so far.
        found = report(
            context, output, context.options.compared, most_rows=count, nameable=visible, is_hasty=share < 1
        )
        yield FindingsMessage(
            findings=[_listed(context, finding) for finding in found.findings],
            checks=[Check(kind=kind, needs=found.unchecked.get(kind, "")) for kind in KINDS],
            note=found.note,
        )


def _listed(context: Context, finding: Finding) -> ColumnData[ListedFinding]:
    owners = [
        int(context.table.feature_of_column[column]) for each in finding.features for column in each.columns
    ]
    columns = list(dict.fromkeys(owners))
    bits = None if finding.mask is None else pack(np.packbits(finding.mask, bitorder="little"), "uint8")
    listed = ListedFinding(kind=finding.kind, text=clean(finding.text), columns=columns, bits=bits)
    names = " and ".join(clean(str(feature.label)) for feature in finding.features)
    withheld = (
        f"This concerns {names}, which the model does not use. The rest stays in Python: call findings()."
    )
    return ColumnData(columns, listed, stand_in=replace(listed, text=withheld, columns=[], bits=None))


def _picture(ax: Axes, scene: Scene) -> Titles:
    texts = [scene.open(finding).text for finding in scene.message.findings]
    prose.paragraphs(ax, texts or ["Nothing was found."])
    unchecked = ", ".join(check.kind.replace("_", " ") for check in scene.message.checks if check.needs)
    return Titles("What should I check?", f"Not checked: {unchecked}" if unchecked else scene.message.note)


FINDINGS = ViewSpec(
    module="findings",
    settings=FindingsSettings,
    picture=_picture,
    message=FindingsMessage,
    stages=findings_stages,
    follows=("visible columns",),
    drawn_columns=lambda message: [],
)


class Findings(TableView[FindingsSettings], spec=FINDINGS):
    """What should be checked in this model and its data, the gravest first. Click a finding to see its rows.

    It lists ``explainer.findings()``, and says what was found in order and what could not be checked. A click selects
    the rows, and opens the column in the other views; in a dashboard it turns to the tab that shows it.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. Some checks need it to have y, and some a ``reference``.
    output : class label or output name, optional
        The class or output that is explained. By default the explainer's.
    title : str, optional
        A heading of your own.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": [23, 35, 41, 58, 62, -999, -999]})
    >>> xw.Findings(xw.explain(lambda rows: 2.0 * rows.age, X)).wait()
    <Findings of Explainer of <lambda>: 7 rows, 1 column>
    """
