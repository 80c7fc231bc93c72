"""RETAIN as a scikit-learn classifier. Its network, training and contributions have modules of their own."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from xai_widgets.data.histories import read_histories, read_history
from xai_widgets.deep.retain.coding import encode
from xai_widgets.deep.retain.contributions import Contributions, decompose
from xai_widgets.deep.retain.network import RetainNetwork
from xai_widgets.deep.retain.training import TrainingSettings, train
from xai_widgets.errors import check_choice, check_count
from xai_widgets.methods.result import counted
from xai_widgets.models.outputs import Link, Outputs
from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.runtime.work import spans

_BLOCK_HISTORIES = 4_096
_SMALL_HIDDEN_SIZE = 128


class RETAIN(ClassifierMixin, BaseEstimator):
    """A classifier of histories whose logit is a sum of one term per code of each visit.

    A history is a list of visits, oldest first. A visit is a list of codes, or a mapping of codes to amounts. A code
    that training did not see is ignored, and so is a visit without a known code. Training runs on the CPU.

    Parameters
    ----------
    attention : {"softmax", "sparsemax"}, default="softmax"
        How the visits are weighted. Sparsemax gives some visits exactly no weight.
    embedding_size : int, default=32
        The number of dimensions of a code's embedding.
    hidden_size : int, default=32
        The size of the state of each of the two GRUs.
    max_epochs : int, default=40
        The most passes over the histories. From 200 histories up, 15% are held out, and training stops after five
        epochs without a lower loss on them.
    batch_size : int, default=64
        The most histories in one step of Adam.
    learning_rate : float, default=0.005
        Adam's step size; above 0.
    weight_decay : float, default=0.001
        Adam's L2 penalty on the weights; at least 0.
    l1_penalty : float, default=0.01
        The penalty on the size of the visits' contributions; at least 0. It keeps codes that do not matter near zero.
    random_state : int, default=0
        Fixes the initial weights, the held-out histories and the order of training.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    codes_ : dict
        Each code that training saw, and its row of the embedding.
    network_ : torch.nn.Module
        The trained network.

    References
    ----------
    Choi and others (2016), "RETAIN: an interpretable predictive model for healthcare using reverse time attention
    mechanism".

    Examples
    --------
    >>> from xai_widgets.deep import RETAIN
    >>> histories = [[["cough"], ["rash"]], [["cough"], ["fever"]]]
    >>> model = RETAIN(max_epochs=20).fit(histories, ["well", "ill"])
    >>> model.predict(histories).tolist()
    ['well', 'ill']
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
        """Train the model.

        Parameters
        ----------
        X : sequence of histories
            They may differ in length.
        y : array-like of shape (n_histories,)
            Each history's class, of two or more.

        Returns
        -------
        RETAIN
            The model itself.

        Examples
        --------
        >>> from xai_widgets.deep import RETAIN
        >>> RETAIN(max_epochs=1).fit([[["cough"], ["rash"]], [{"aspirin": 2.5}]], [0, 1]).codes_
        {'aspirin': 0, 'cough': 1, 'rash': 2}
        """
        self._check_parameters()
        histories = read_histories(X)
        y = column_or_1d(y)
        if len(y) != len(histories) or pd.isna(y).any():
            raise ValueError(
                f"y must hold one label, not a missing one, for each of the {len(histories):,} histories."
            )
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        codes = {code for history in histories for visit in history for code in visit}
        if len(classes) < 2 or not codes:
            raise ValueError(
                "RETAIN needs at least two classes in y, and at least one code in the histories."
            )
        # A set's order differs between runs, and codes of mixed types sort only as text.
        positions = {code: i for i, code in enumerate(sorted(codes, key=repr))}
        network = RetainNetwork(
            code_count=len(codes),
            output_count=1 if len(classes) == 2 else len(classes),
            embedding_size=self.embedding_size,
            hidden_size=self.hidden_size,
            uses_sparsemax=self.attention == "sparsemax",
            seed=self.random_state,
        )
        settings = TrainingSettings(
            max_epochs=self.max_epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            l1_penalty=self.l1_penalty,
            seed=self.random_state,
        )
        coded = [encode(history, positions) for history in histories]
        with torch.enable_grad(), _one_thread_if_small(self.hidden_size):
            train(network, coded, torch.from_numpy(labels), settings)
        # In double precision, the way that histories are batched has no visible effect on a prediction.
        self.network_ = network.double().eval().requires_grad_(False)
        self.classes_ = classes
        self.codes_ = positions
        return self

    def _check_parameters(self) -> None:
        check_choice("attention", self.attention, ("softmax", "sparsemax"))
        check_count("random_state", self.random_state, 0)
        for name in ("embedding_size", "hidden_size", "max_epochs", "batch_size"):
            check_count(name, getattr(self, name), 1)
        if not (self.learning_rate > 0 and self.weight_decay >= 0 and self.l1_penalty >= 0):
            raise ValueError("learning_rate must be positive, and weight_decay and l1_penalty at least zero.")

    def decision_function(self, X: Any) -> Floats:
        """Compute the logits.

        Parameters
        ----------
        X : sequence of histories
            The histories to score.

        Returns
        -------
        ndarray of shape (n_histories,) or (n_histories, n_classes)
            For two classes, the log-odds of the second. For more, a logit per class.

        Examples
        --------
        >>> from xai_widgets.deep import RETAIN
        >>> histories = [[["cough"]], [["fever"]]]
        >>> RETAIN(max_epochs=20).fit(histories, [0, 1]).decision_function(histories) > 0
        array([False,  True])
        """
        check_is_fitted(self)
        histories = read_histories(X)
        blocks = []
        with _one_thread_if_small(self.hidden_size):
            for span in spans(len(histories), _BLOCK_HISTORIES):
                coded = [encode(history, self.codes_) for history in histories[span]]
                blocks.append(self.network_.logits(coded))
        logits: Floats = torch.cat(blocks).numpy()
        return logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Any) -> Floats:
        """Compute each class's probability.

        Parameters
        ----------
        X : sequence of histories
            The histories to score.

        Returns
        -------
        ndarray of shape (n_histories, n_classes)
            The columns are in the order of `classes_`.

        Examples
        --------
        >>> from xai_widgets.deep import RETAIN
        >>> model = RETAIN(max_epochs=1).fit([[["cough"]], [["fever"]]], [0, 1])
        >>> model.predict_proba([[["cough"], ["fever"]]]).shape
        (1, 2)
        """
        logits = self.decision_function(X)
        if logits.ndim == 1:
            logits = np.column_stack([-logits, logits])
        return self.outputs.link(logits)

    def predict(self, X: Any) -> Array:
        """Predict each history's likeliest class.

        Parameters
        ----------
        X : sequence of histories
            The histories to classify.

        Returns
        -------
        ndarray of shape (n_histories,)
            Labels from `classes_`.

        Examples
        --------
        >>> from xai_widgets.deep import RETAIN
        >>> model = RETAIN(max_epochs=20).fit([[["cough"]], [["fever"]]], [0, 1])
        >>> model.predict([[["fever"]]])
        array([1])
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    @property
    def outputs(self) -> Outputs:
        """The classes, and the link from logits to probabilities, as explainers read them."""
        check_is_fitted(self)
        link = Link("logit" if len(self.classes_) == 2 else "softmax")
        return Outputs(tuple(self.classes_.tolist()), True, "probability", link)

    def contributions(self, history: Any, output: Hashable = None) -> Contributions:
        """Split one history's logit into what each code of each visit adds.

        Parameters
        ----------
        history : list of visits
            The history to explain.
        output : label, default=None
            The class to explain. None takes the second of two classes, or the likeliest of more.

        Returns
        -------
        Contributions
            Its contributions and its `bias` add up to the logit.

        Examples
        --------
        >>> import math
        >>> from xai_widgets.deep import RETAIN
        >>> model = RETAIN(max_epochs=1).fit([[["cough"]], [["fever"]]], [0, 1])
        >>> result = model.contributions([["cough"], ["fever"]])
        >>> math.isclose(result.bias + result.values["contribution"].sum(), result.logit)
        True
        """
        outputs = self.outputs
        history = read_history(history)
        probabilities = self.predict_proba([history])[0]
        default_position = 1 if len(probabilities) == 2 else int(probabilities.argmax())
        position = default_position if output is None else outputs.position(output)
        coded = encode(history, self.codes_)
        decomposition = next(decompose(self.network_, [coded], position))

        entries = [(i, code, amount) for i, visit in enumerate(history) for code, amount in visit.items()]
        values = pd.DataFrame(entries, columns=["visit", "code", "amount"], dtype=object)
        values = values.astype({"visit": int, "amount": float}).assign(contribution=0.0)
        is_known = np.array([code in self.codes_ for code in values.code], bool)
        values.loc[is_known, "contribution"] = decomposition.contributions
        attention = np.zeros(len(history))
        attention[values.visit[is_known]] = decomposition.alpha[coded.visits_ago]
        unknown_count = values.code[~is_known].nunique()
        return Contributions(
            values=values,
            attention=attention,
            bias=decomposition.bias,
            logit=decomposition.logit,
            probability=float(probabilities[position]),
            output=outputs.labels[position],
            units=outputs.units("raw"),
            scale="raw",
            quantity=outputs.describe(position, "raw"),
            method="retain",
            note="" if is_known.all() else f"{counted(unknown_count, 'code')} not seen in training",
        )

    def importance(self, X: Any, output: Hashable = None) -> pd.DataFrame:
        """Rank the codes by their contributions over many histories.

        Parameters
        ----------
        X : sequence of histories
            The histories to average over.
        output : label, default=None
            The class to explain. None takes the last of `classes_`.

        Returns
        -------
        DataFrame
            A row per known code that occurs in `X`, the most important first. A code's contributions are summed
            within each history. ``importance`` is the mean absolute sum over all histories, ``mean`` is the mean sum
            over those in which the code occurs, and ``histories`` is their number.

        Examples
        --------
        >>> from xai_widgets.deep import RETAIN
        >>> histories = [[["cough"]], [["cough", "fever"]]]
        >>> ranking = RETAIN(max_epochs=1).fit(histories, [0, 1]).importance(histories)
        >>> ranking["histories"].sort_index().to_dict()
        {'cough': 2, 'fever': 1}
        """
        position = len(self.outputs.labels) - 1 if output is None else self.outputs.position(output)
        histories = [encode(history, self.codes_) for history in read_histories(X)]
        absolute_sums = np.zeros(len(self.codes_))
        sums = np.zeros(len(self.codes_))
        counts = np.zeros(len(self.codes_), int)
        for decomposition in decompose(self.network_, histories, position):
            codes, code_of_entry = np.unique(decomposition.history.codes, return_inverse=True)
            per_code = np.bincount(code_of_entry, decomposition.contributions)
            absolute_sums[codes] += np.abs(per_code)
            sums[codes] += per_code
            counts[codes] += 1
        frame = pd.DataFrame(
            {
                "importance": absolute_sums / len(histories),
                "mean": sums / counts.clip(1),
                "histories": counts,
            },
            index=pd.Index(list(self.codes_), name="code", tupleize_cols=False),
        )
        return frame[counts > 0].sort_values("importance", ascending=False, kind="stable")


@contextmanager
def _one_thread_if_small(hidden_size: int) -> Iterator[None]:
    """Keeps a small network on one thread. Its steps are so short that threads would mostly wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if hidden_size <= _SMALL_HIDDEN_SIZE else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
