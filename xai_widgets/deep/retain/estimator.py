"""RETAIN as a scikit-learn classifier, whose logit is a sum of one term per code of each visit."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d
from torch import Tensor, nn

from xai_widgets.data.histories import History, read_histories, read_history
from xai_widgets.deep.retain.network import Coded, RetainNetwork, by_length
from xai_widgets.errors import check_choice, check_count
from xai_widgets.methods.result import Result, counted
from xai_widgets.models.outputs import Link, Outputs
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import spans, tracked

_HELD_OUT = 0.15
_LEAST_HELD_OUT = 30
_PATIENCE = 5
# A visit that sparsemax shuts out gets no gradient, so its scores are held closer together.
_SPREAD_PENALTY = {"softmax": 0.003, "sparsemax": 0.05}
_BLOCK_HISTORIES = 4_096


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contributions(Result):
    values: pd.DataFrame
    """A row per code of each visit: `visit` (its position, oldest first), `code`, `amount` and `contribution`."""
    attention: Floats
    """Per visit. It sums to one."""
    bias: float
    logit: float
    """`bias` plus all the contributions."""
    probability: float

    def _details(self) -> list[str]:
        return ["exact contributions (RETAIN)", counted(len(self.attention), "visit")]


class RETAIN(ClassifierMixin, BaseEstimator):
    """Classifies histories: lists of visits, oldest first, each a list of codes or a mapping of codes to amounts.

    ``attention`` is ``"softmax"``, or ``"sparsemax"``, which gives some visits none. ``l1_penalty`` on the visits'
    contributions keeps codes that do not matter near zero. Training stops after ``max_epochs``, or once it no longer
    helps on a held-out part. A code that training did not see counts for nothing, and a visit without a known code is
    no visit.
    """

    def __init__(
        self,
        *,
        attention: str = "softmax",
        embedding_size: int = 32,
        hidden_size: int = 32,
        max_epochs: int = 40,
        batch_size: int = 64,
        learning_rate: float = 0.005,
        weight_decay: float = 0.001,
        l1_penalty: float = 0.01,
        random_state: int = 0,
    ) -> None:
        self.attention = attention
        self.embedding_size = embedding_size
        self.hidden_size = hidden_size
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.l1_penalty = l1_penalty
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        check_choice("attention", self.attention, ("softmax", "sparsemax"))
        check_count("random_state", self.random_state, 0)
        for name in ("embedding_size", "hidden_size", "max_epochs", "batch_size"):
            check_count(name, getattr(self, name), 1)
        if not (self.learning_rate > 0 and self.weight_decay >= 0 and self.l1_penalty >= 0):
            raise ValueError("learning_rate must be positive, and weight_decay and l1_penalty at least zero.")
        histories = read_histories(X)
        y = column_or_1d(y)
        if len(y) != len(histories) or pd.isna(y).any():
            raise ValueError(
                f"y must hold one label, not a missing one, for each of the {len(histories):,} histories."
            )
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        # Sorted, since a visit may be a set, whose order differs between runs.
        codes = sorted({code for history in histories for visit in history for code in visit}, key=repr)
        if len(classes) < 2 or not codes:
            raise ValueError(
                "RETAIN needs at least two classes in y, and at least one code in the histories."
            )
        positions = {code: i for i, code in enumerate(codes)}
        network = RetainNetwork(
            len(codes),
            1 if len(classes) == 2 else len(classes),
            self.embedding_size,
            self.hidden_size,
            self.attention == "sparsemax",
            torch.Generator().manual_seed(self.random_state),
        )
        with torch.enable_grad(), _threads_for(self.hidden_size):
            self._train(
                network, [_coded(history, positions) for history in histories], torch.from_numpy(labels)
            )
        # In double precision, how histories are batched changes nothing that could be seen.
        self.network_ = network.double().eval().requires_grad_(False)
        self.classes_ = classes
        self.codes_ = positions
        return self

    def _train(self, network: RetainNetwork, histories: list[Coded], labels: Tensor) -> None:
        penalties = torch.tensor([self.l1_penalty, _SPREAD_PENALTY[self.attention]])

        def loss_on(rows: Ints) -> Tensor:
            total = torch.zeros(())
            for part in by_length([histories[i] for i in rows]):
                logits, _, _, excess = network([histories[i] for i in rows[part]])
                logits = nn.functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits
                total = total + nn.functional.cross_entropy(logits, labels[rows[part]], reduction="sum")
                total = total + excess.sum(dim=0) @ penalties
            return total / len(rows)

        random = np.random.default_rng(self.random_state)
        held = int(_HELD_OUT * len(histories))
        held_out, rows = np.split(
            random.permutation(len(histories)), [held if held >= _LEAST_HELD_OUT else 0]
        )
        # The bias must find the usual risk sooner than the common codes can learn to stand in for it.
        groups: list[dict[str, Any]] = [
            {"params": [network.head.bias], "lr": 10 * self.learning_rate, "weight_decay": 0},
            {"params": [each for each in network.parameters() if each is not network.head.bias]},
        ]
        optimiser = torch.optim.Adam(groups, self.learning_rate, weight_decay=self.weight_decay)
        best = np.inf
        best_epoch = 0
        kept = None
        for epoch in tracked(range(self.max_epochs), self.max_epochs, "Training RETAIN"):
            rows = random.permutation(rows)
            for batch in spans(len(rows), self.batch_size):
                optimiser.zero_grad()
                loss_on(rows[batch]).backward()  # type: ignore[no-untyped-call]
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
            if len(held_out):
                with torch.no_grad():
                    loss = float(loss_on(held_out))
                if loss < best:
                    best = loss
                    best_epoch = epoch
                    kept = deepcopy(network.state_dict())
                elif epoch - best_epoch >= _PATIENCE:
                    break
        optimiser.zero_grad()
        if kept is not None:
            network.load_state_dict(kept)

    def decision_function(self, X: Any) -> Floats:
        """The logit of the second of two classes, or else a logit per class."""
        check_is_fitted(self)
        histories = read_histories(X)
        blocks = (
            [_coded(history, self.codes_) for history in histories[block]]
            for block in spans(len(histories), _BLOCK_HISTORIES)
        )
        with _threads_for(self.hidden_size):
            logits: Floats = torch.cat([self.network_.logits(block) for block in blocks]).numpy()
        return logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Any) -> Floats:
        logits = self.decision_function(X)
        return self.outputs.link(np.column_stack([-logits, logits]) if logits.ndim == 1 else logits)

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    @property
    def outputs(self) -> Outputs:
        check_is_fitted(self)
        link = Link("logit" if len(self.classes_) == 2 else "softmax")
        return Outputs(tuple(self.classes_.tolist()), True, "probability", link)

    def contributions(self, history: Any, output: Hashable = None) -> Contributions:
        """What each code of each visit adds to the logit: by default of the second of two classes, or the likeliest."""
        outputs = self.outputs
        history = read_history(history)
        probabilities = self.predict_proba([history])[0]
        usual = 1 if len(probabilities) == 2 else int(probabilities.argmax())
        position = usual if output is None else outputs.position(output)
        coded = _coded(history, self.codes_)
        _, logit, alpha, terms = next(self._readings([coded], position))
        entries = [(i, code, amount) for i, visit in enumerate(history) for code, amount in visit.items()]
        values = pd.DataFrame(entries, columns=["visit", "code", "amount"], dtype=object)
        values = values.astype({"visit": int, "amount": float}).assign(contribution=0.0)
        known = np.array([code in self.codes_ for code in values.code], bool)
        values.loc[known, "contribution"] = terms
        attention = np.zeros(len(history))
        attention[values.visit[known]] = alpha[coded.ages]
        return Contributions(
            values=values,
            attention=attention,
            bias=float(self._head(position)[1]),
            logit=logit,
            probability=float(probabilities[position]),
            output=outputs.labels[position],
            units=outputs.units("raw"),
            scale="raw",
            quantity=outputs.describe(position, "raw"),
            method="retain",
            note=""
            if known.all()
            else f"{counted(values.code[~known].nunique(), 'code')} not seen in training",
        )

    def importance(self, X: Any, output: Hashable = None) -> pd.DataFrame:
        """By code, the weightiest first: mean absolute contribution per history, and the mean where it occurs."""
        position = len(self.outputs.labels) - 1 if output is None else self.outputs.position(output)
        histories = [_coded(history, self.codes_) for history in read_histories(X)]
        sizes, sums, counts = np.zeros((3, len(self.codes_)))
        for coded, _, _, terms in self._readings(histories, position):
            codes, which = np.unique(coded.codes, return_inverse=True)
            totals = np.bincount(which, terms)
            sizes[codes] += np.abs(totals)
            sums[codes] += totals
            counts[codes] += 1
        columns = {
            "importance": sizes / len(histories),
            "mean": sums / counts.clip(1),
            "histories": counts.astype(int),
        }
        frame = pd.DataFrame(columns, pd.Index(list(self.codes_), name="code", tupleize_cols=False))
        return frame[counts > 0].sort_values("importance", ascending=False, kind="stable")

    def _head(self, position: int) -> tuple[Tensor, Tensor]:
        head = self.network_.head
        row, sign = (0, 2 * position - 1) if len(self.classes_) == 2 else (position, 1)
        return sign * head.weight[row], sign * head.bias[row]

    def _readings(
        self, histories: Sequence[Coded], position: int
    ) -> Iterator[tuple[Coded, float, Floats, Floats]]:
        """Each history with its logit, its attention from the latest visit back, and its entries' contributions."""
        network = self.network_
        weight = self._head(position)[0]
        for batch in by_length(histories):
            logits, alphas, betas, _ = network([histories[i] for i in batch])
            for i, logit, alpha, beta in zip(batch, logits, alphas, betas, strict=True):
                _, ages, codes, amounts = coded = histories[i]
                terms = alpha[ages] * ((beta[ages] * network.embedding[codes]) @ weight)
                own = logit[position] if len(logit) > 1 else (2 * position - 1) * logit[0]
                yield coded, float(own), alpha.numpy(), terms.numpy() * amounts


@contextmanager
def _threads_for(hidden_size: int) -> Iterator[None]:
    """A small network's steps are so short that threads mostly wait for each other, and on a busy machine for long."""
    before = torch.get_num_threads()
    torch.set_num_threads(1 if hidden_size <= 128 else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _coded(history: History, positions: dict[Hashable, int]) -> Coded:
    visits = [[(positions[code], x) for code, x in visit.items() if code in positions] for visit in history]
    visits = [visit for visit in visits if visit]
    entries = [(len(visits) - 1 - i, *entry) for i, visit in enumerate(visits) for entry in visit]
    ages, codes, amounts = np.array(entries, float).reshape(-1, 3).T
    return Coded(len(visits), ages.astype(np.intp), codes.astype(np.intp), amounts)
