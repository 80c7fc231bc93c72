"""The numbers that a model's members read, as columns × rows, and the feature that each column comes from.

`lineage` knows that for the usual steps. Behind any other step it is found by probing: sets of features are changed,
one set for each bit of their positions, so that the sets that move a column spell out its feature. A probe may miss a
rare value, so whatever rows are read later are checked too.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.data.table import Table, recombine, stack
from xai_widgets.errors import ModelError, UnsupportedError
from xai_widgets.models.lineage import MIXED, Lineage, as_pandas
from xai_widgets.models.members import Term, after_each_terms_steps
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.locks import calling_model
from xai_widgets.runtime.work import spans

_LEAST_PROBE_ROWS = 64
_MOST_PROBE_ROWS = 2_000
_SPREAD_ROWS = 512
_MOST_CELLS = 4_000_000
REFUSES_MIXES = "the model refuses rows that mix values"


@dataclass(frozen=True)
class MemberInput:
    """What one member reads."""

    term: Term
    columns: Ints
    encode: Callable[[Any, Ints], Floats]
    """Takes the member's input and some of `columns`, and returns those columns × rows."""
    inputs: Ints | None = None
    """The input column behind each of `columns`, where they are not the same."""


class MemberColumns:
    def __init__(self, model: Model, table: Table, members: Sequence[MemberInput]) -> None:
        self._model = model
        self._members = members
        self._feature_of_column = table.feature_of_column
        self._table = table
        self.players, self._refusal = self._traced(model.inputs.features(table))
        """Each column's feature. For a column that no value in X moves, it is any feature."""
        self.is_constant = np.zeros(len(self.players), bool)
        self._is_probed = self.players == MIXED
        if self._is_probed.any():
            self._probe(table)
        self.features: list[int] = np.unique(self.players[~self.is_constant]).tolist()

    def input_columns(self) -> Ints:
        """The positions, in what the whole model is given, of the columns that its members are known to read."""
        width = len(self._model.inputs.features(self._table))
        origins = np.unique(self._traced(np.arange(width))[0])
        return np.asarray(origins[origins != MIXED])

    def _traced(self, sources: Ints) -> tuple[Ints, str]:
        """The source of each column, and why some are MIXED."""
        lineage = Lineage(self._model, self._table, [member.term for member in self._members], sources)
        by_member = [
            own[member.columns if member.inputs is None else member.inputs]
            for member, own in zip(self._members, lineage.sources, strict=True)
        ]
        return np.concatenate(by_member), lineage.doubt

    def inputs(self, frame: pd.DataFrame) -> Iterator[Any]:
        """What each member receives for these rows."""
        terms = [member.term for member in self._members]
        return map(as_pandas, after_each_terms_steps(terms, self._model.transform(frame), _transformed))

    def encode(self, frame: pd.DataFrame) -> Floats:
        every = np.ones(len(self.players), bool)
        return self._encode_checked(frame, every) if self._is_probed.any() else self._encode(frame, every)

    def check_apart(self, frame: pd.DataFrame) -> None:
        if self._is_probed.any():
            for span in spans(len(frame), _MOST_CELLS // self._is_probed.sum()):
                self._encode_checked(frame.iloc[span], self._is_probed)

    def _encode_checked(self, frame: pd.DataFrame, is_wanted: Array) -> Floats:
        """Declines unless the probed columns follow their features when these rows' cells are shuffled."""
        random = np.random.default_rng(0)
        is_probed = self._is_probed[is_wanted]
        data = np.empty((is_wanted.sum(), len(frame)))
        for span in spans(len(frame), _MOST_CELLS // (2 * len(data))):
            rows = frame.iloc[span]
            order = np.tile(np.arange(len(self._pool) + len(rows)), (self._feature_of_column.max() + 1, 1))
            donors = random.permuted(order, axis=1)
            shuffled = recombine(stack(self._pool, rows), donors[self._feature_of_column])
            try:
                both = self._encode(stack(rows, shuffled), is_wanted)  # a step's time is mostly per call
            except ModelError as error:
                self._encode(rows, is_wanted)  # if the model refuses the real rows, say that
                raise UnsupportedError(REFUSES_MIXES) from error
            data[:, span] = both[:, : len(rows)]
            known = np.hstack([self._pool_data, both[is_probed, : len(rows)]])
            expected = np.take_along_axis(known, donors[self.players[self._is_probed]], axis=1)
            if _moved(both[is_probed, len(rows) :], expected).any():
                raise UnsupportedError(self._refusal)
        return data

    def _encode(self, frame: pd.DataFrame, is_wanted: Array) -> Floats:
        ends = np.cumsum([len(member.columns) for member in self._members])
        wanted = [
            member.columns[mask]
            for member, mask in zip(self._members, np.split(is_wanted, ends[:-1]), strict=True)
        ]
        data = np.empty((is_wanted.sum(), len(frame)))
        parts = np.split(data, np.cumsum([len(columns) for columns in wanted])[:-1])
        for span in spans(len(frame), self._model.batch_rows):
            rows = frame.iloc[span]
            try:
                for member, inputs, columns, part in zip(
                    self._members, self.inputs(rows), wanted, parts, strict=True
                ):
                    with np.errstate(over="ignore"):  # the model, too, reads a huge float64 as infinite
                        part[:, span] = member.encode(inputs, columns)
            except Exception as error:
                self._model.predict(rows, "raw")  # if the model refuses these rows, say that
                raise UnsupportedError(f"its input could not be read ({type(error).__name__})") from error
        return data

    def _encode_made_up(self, frame: pd.DataFrame) -> Floats:
        try:
            return self._encode(frame, self._is_probed)
        except ModelError as error:
            raise UnsupportedError(REFUSES_MIXES) from error

    def _probe(self, table: Table) -> None:
        bits = max(1, (len(table.features) - 1).bit_length())
        width = max(self._is_probed.sum(), table.frame.shape[1])
        pool = _varied_rows(table, _MOST_CELLS // width)
        own = np.arange(len(pool))
        other = np.roll(own, 1)
        has_bit = (self._feature_of_column >> np.arange(bits)[:, None]) & 1 == 1
        changes = np.vstack([np.zeros_like(has_bit[0]), has_bit, ~has_bit])

        # A step's time is mostly per call, so the changes go in together.
        moves = []
        for batch in spans(len(changes), _MOST_CELLS // (width * len(pool))):
            donors = np.hstack([np.where(is_changed[:, None], other, own) for is_changed in changes[batch]])
            parts = np.hsplit(self._encode_made_up(recombine(pool, donors)), batch.stop - batch.start)
            if batch.start == 0:
                before = parts[0]
            moves += [_moved(part, before) for part in parts]
        with_bit, without_bit = np.reshape(moves[1:], (2, bits, -1))
        if (with_bit & without_bit).any():
            raise UnsupportedError(self._refusal)

        is_constant = ~_moved(before[:, other], before)
        players = (1 << np.arange(bits)) @ with_bit
        self.players[self._is_probed] = players
        self.is_constant[self._is_probed] = is_constant
        self._pool = pool.iloc[:_LEAST_PROBE_ROWS]
        self._pool_data = before[:, :_LEAST_PROBE_ROWS].copy()


def _transformed(step: Any, data: Any) -> Any:
    with calling_model():
        return step.transform(data)


def _moved(first: Floats, second: Floats) -> Array:
    """True for each column that differs in some row."""
    return np.asarray(~np.isclose(first, second, rtol=1e-12, atol=0, equal_nan=True).all(axis=1))


def _varied_rows(table: Table, affordable: int) -> pd.DataFrame:
    """Made-up rows that hold every value of each feature, or else an even spread of them with both ends."""
    firsts = [np.unique(feature.numbers(), return_index=True)[1] for feature in table.features]
    # Numbers that hardly repeat are measurements, and no step gives each of their values a column.
    wanted = max(
        min(len(rows), _SPREAD_ROWS)
        if feature.kind != "category" and 2 * len(rows) > len(table)
        else len(rows)
        for feature, rows in zip(table.features, firsts, strict=True)
    )
    count = int(np.clip(min(wanted, affordable), _LEAST_PROBE_ROWS, _MOST_PROBE_ROWS))
    spread = [rows[np.linspace(0, len(rows) - 1, count).round().astype(np.intp)] for rows in firsts]
    donors = np.random.default_rng(0).permuted(np.array(spread), axis=1)
    rows, places = np.unique(donors, return_inverse=True)
    return recombine(table.take(rows), places.reshape(donors.shape)[table.feature_of_column])
