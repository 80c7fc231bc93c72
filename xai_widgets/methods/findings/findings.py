"""Runs every check that the explainer's data allows, and ranks what they find."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.times import holds_dates
from xai_widgets.methods.decisions.counterfactuals import changing_together
from xai_widgets.methods.evaluation.metrics import can_be_judged
from xai_widgets.methods.findings import columns, quality, reference
from xai_widgets.methods.findings.finding import Finding, Kind
from xai_widgets.methods.findings.leaks import Outcome, leaks
from xai_widgets.methods.findings.losses import MOST_ROWS, losses_of
from xai_widgets.methods.importance.screening import ranked_features
from xai_widgets.methods.rules.conditions import query_of
from xai_widgets.models.target import observed
from xai_widgets.runtime.arrays import Array

KINDS: tuple[Kind, ...] = get_args(Kind)
_NEED_Y: tuple[Kind, ...] = ("leak", "miscalibrated", "weak_spot")
_NEED_REFERENCE: tuple[Kind, ...] = ("seen_rows", "out_of_range", "unseen_category")
_MOST_PER_KIND = 5
_LEAK_FEATURES = 100
_LISTED_LABELS = 2_000


class Report(NamedTuple):
    findings: list[Finding]
    unchecked: dict[Kind, str]
    """What each check that could not be made needs."""
    note: str


def report(
    context: Context,
    output: int,
    reference_table: pd.DataFrame | None,
    *,
    most_rows: int = MOST_ROWS,
    nameable: Collection[int] | None = None,
    is_hasty: bool = False,
) -> Report:
    """`nameable` are the features that a weak spot's rule may name, by default all."""
    # A dummy is no column of its own, but each column of another group is.
    own = changing_together(context)
    in_use = own.plainly_used() if is_hasty else own.table.feature_positions(own.used_names())
    used = sorted(set(in_use) - {own.table.other_columns})
    features = [own.table.features[position] for position in used]
    unchecked: dict[Kind, str] = {}
    found: list[Finding] = []
    notes = []

    truth = observed(context.target, context.outputs, output) if can_be_judged(context) else None
    outcome = Outcome(own, output) if truth is not None and np.isfinite(truth).any() else None
    if outcome is None:
        unchecked |= dict.fromkeys(
            _NEED_Y, "y" if context.target is None else "a y that the output can be set beside"
        )
    else:
        suspects = features
        if len(used) > _LEAK_FEATURES:
            suspects = [
                own.table.features[position] for position in ranked_features(own, output)[:_LEAK_FEATURES]
            ]
            notes.append(f"leaks were sought in the {_LEAK_FEATURES} most influential columns")
        found += leaks(own, outcome, suspects, output)
        losses = losses_of(context, output, most_rows)
        if most_rows < len(context.table):
            notes.append(f"predictions were judged on a sample of {most_rows:,} rows")
        found += quality.weak_spot_findings(context, losses, None if nameable is None else sorted(nameable))
        if losses.name == "error rate":
            unchecked["miscalibrated"] = "probabilities"
        else:
            found += quality.miscalibration(context, losses)
    found += columns.identifiers(features, outcome)
    found += columns.placeholders(own, features, output)
    found += columns.twins(own, used)
    if reference_table is None:
        unchecked |= dict.fromkeys(_NEED_REFERENCE, "a reference")
    else:
        found += _beside_reference(own, reference_table, outcome, list(found))

    ranked = []
    for kind in KINDS:
        alike = sorted((each for each in found if each.kind == kind), key=lambda each: -each.size)
        ranked += alike[:_MOST_PER_KIND]
        if len(alike) > _MOST_PER_KIND:
            notes.append(f"the {_MOST_PER_KIND} largest of {len(alike):,} findings of the kind {kind}")
    return Report(ranked, unchecked, "; ".join(notes))


def _beside_reference(
    context: Context, table: pd.DataFrame, outcome: Outcome | None, earlier: list[Finding]
) -> Iterator[Finding]:
    """Identifiers and dates are expected to be new."""
    features = context.table.features
    labels = {each.features[0] for each in columns.identifiers(features, outcome)}
    plain = [
        position for position, each in enumerate(features) if each not in labels and not holds_dates(each)
    ]
    known: dict[int, Array] = {}
    for each in earlier:
        if each.kind == "placeholder" and each.mask is not None:
            position = features.index(each.features[0])
            known[position] = each.mask | known.get(position, False)
    both = reference.stacked(context, table)
    yield from reference.out_of_range(context, both, plain, known)
    yield from reference.unseen_categories(context, both, plain)
    yield from reference.seen_rows(context, both, range(context.table.frame.shape[1]))


def findings(context: Context, output: int, reference_table: pd.DataFrame | None) -> pd.DataFrame:
    found = report(context, output, reference_table)
    names = context.table.frame.columns.tolist()
    lines = [
        (
            each.kind,
            tuple(names[column] for feature in each.features for column in feature.columns),
            each.text,
            _query(context, each),
        )
        for each in found.findings
    ]
    frame = pd.DataFrame(lines, columns=["kind", "columns", "text", "query"], dtype=object)
    needs = [f"{kind} needs {need}" for kind, need in found.unchecked.items()]
    note = "; ".join(filter(None, [found.note, ", ".join(needs)]))
    frame.attrs = {
        "checked": [kind for kind in KINDS if kind not in found.unchecked],
        "unchecked": found.unchecked,
        "note": note,
    }
    return frame


def _query(context: Context, finding: Finding) -> str | None:
    """By columns if it can be, or else by a short list of labels."""
    frame = context.table.frame
    if finding.rule:
        return query_of(finding.rule, frame)
    if finding.mask is None or finding.mask.sum() > _LISTED_LABELS or "index" in frame.columns:
        return None
    is_plain = frame.index.is_unique and frame.index.inferred_type in ("integer", "string")
    return f"index in {frame.index[finding.mask].tolist()!r}" if is_plain else None
