"""The types of messages: what they become in the browser, and what the encoder makes of them."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from xai_widgets.widgets.messages import typescript
from xai_widgets.widgets.messages.codec import Packed, pack
from xai_widgets.widgets.messages.encoding import Disclosure, Encoder
from xai_widgets.widgets.messages.fields import (
    AveragedRows,
    ColumnData,
    CountedRows,
    FocusedRow,
    PerRow,
    RowLabels,
)

ROOT = Path(__file__).parents[2]


def test_the_generated_typescript_is_up_to_date():
    written = (ROOT / typescript.TARGET).read_text(encoding="utf-8")
    assert written == typescript.typescript(), f"Run: python -m {typescript.__name__}"


def test_a_type_that_the_browser_cannot_know_is_refused():
    @dataclass
    class Loose:
        anything: dict

    with pytest.raises(TypeError, match="cannot cross to the browser"):
        typescript._Writer().type_of(Loose)


@dataclass
class Row:
    own_value: PerRow[Packed]


@dataclass
class Sample:
    scores: PerRow[Packed]
    leaves: CountedRows
    sizes: AveragedRows
    labels: RowLabels[list[str]]
    focused: FocusedRow[Row]
    rule: ColumnData[str]
    axis: ColumnData[str]
    absent: str | None = None


SAMPLE = Sample(
    scores=pack([3, 1]),
    leaves=pack([3, 1]),
    sizes=pack([3, 1]),
    labels=["Ann", "Bo"],
    focused=Row(pack([3])),
    rule=ColumnData([0, 1], "a > 1 and b > 2", stand_in="a rule"),
    axis=ColumnData([0], "1 to 9"),
)


def encoded(columns, **allowed):
    return Encoder(Disclosure(frozenset(columns), **allowed)).encode(SAMPLE)


def numbers(*values):
    return vars(pack(values))


def test_everything_crosses_where_everything_may():
    assert encoded([0, 1]) == {
        "scores": numbers(3, 1),
        "leaves": numbers(3, 1),
        "sizes": numbers(3, 1),
        "labels": ["Ann", "Bo"],
        "focused": {"ownValue": numbers(3)},
        "rule": "a > 1 and b > 2",
        "axis": "1 to 9",
    }


def test_a_withheld_column_gives_a_stand_in_or_holds_the_message_back():
    assert encoded([0]) == encoded([0, 1]) | {"rule": "a rule"}
    assert encoded([1]) == {}


def test_without_rows_none_can_be_told_from_another():
    blurred = {"scores": numbers(), "leaves": numbers(1, 3), "sizes": numbers(2, 2), "labels": []}
    assert encoded([0, 1], rows=False) == encoded([0, 1]) | blurred
    assert encoded([0, 1], labels=False) == encoded([0, 1]) | {"labels": []}
