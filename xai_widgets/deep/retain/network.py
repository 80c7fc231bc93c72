"""RETAIN's network (Choi and others, 2016), and histories as the tensors that it takes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from xai_widgets.runtime.arrays import Floats, Ints

_BATCH_VISITS = 32_768


class Coded(NamedTuple):
    """One history, with an entry per code of each visit."""

    length: int
    ages: Ints
    """How many visits follow the entry's own."""
    codes: Ints
    amounts: Floats


class Reading(NamedTuple):
    """Per history, and per visit from the latest back."""

    logits: Tensor
    alpha: Tensor
    beta: Tensor
    excess: Tensor
    """The size of the visits' contributions, and the spread of their attention scores: what training keeps small."""


class RetainNetwork(nn.Module):
    def __init__(
        self, codes: int, outputs: int, size: int, hidden: int, sparse: bool, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.sparse = sparse
        with torch.device("meta"):  # so that torch's global random state is left alone
            self.embedding = nn.Parameter(torch.empty(codes, size))
            self.visit_rnn, self.variable_rnn = (nn.GRU(size, hidden, batch_first=True) for _ in range(2))
            self.visit_score = nn.Linear(hidden, 1)
            self.variable_score = nn.Linear(hidden, size)
            self.head = nn.Linear(size, outputs)
        self.to_empty(device="cpu")
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(hidden**-0.5), hidden**-0.5, generator)

    def forward(self, histories: Sequence[Coded]) -> Reading:
        lengths = torch.tensor([max(1, history.length) for history in histories])
        longest = int(lengths.max())
        places = np.concatenate([i * longest + history.ages for i, history in enumerate(histories)])
        codes = torch.from_numpy(np.concatenate([history.codes for history in histories]))
        amounts = torch.from_numpy(np.concatenate([history.amounts for history in histories]))
        entries = self.embedding.index_select(0, codes) * amounts[:, None].to(self.embedding)
        # Time runs backwards, so the padding comes last, where it cannot reach a real visit.
        visits = entries.new_zeros(len(histories) * longest, entries.shape[1])
        visits = visits.index_add(0, torch.from_numpy(places), entries).view(len(histories), longest, -1)
        scores = self.visit_score(self.visit_rnn(visits)[0])[..., 0]
        is_real = torch.arange(longest) < lengths[:, None]
        centre = (scores * is_real).sum(dim=1, keepdim=True) / lengths[:, None]
        spread = ((scores - centre) ** 2 * is_real).sum(dim=1) / lengths
        scores = scores.masked_fill(~is_real, -torch.inf)
        alpha = sparsemax(scores) if self.sparse else scores.softmax(dim=1)
        beta = self.variable_score(self.variable_rnn(visits)[0]).tanh()
        terms = (alpha[..., None] * beta * visits) @ self.head.weight.T
        excess = torch.stack([terms.abs().sum(dim=1).mean(dim=1), spread], dim=1)
        return Reading(terms.sum(dim=1) + self.head.bias, alpha, beta, excess)

    def logits(self, histories: Sequence[Coded]) -> Tensor:
        batches = list(by_length(histories))
        logits = torch.cat([self([histories[i] for i in batch]).logits for batch in batches])
        return logits[np.argsort(np.concatenate(batches))]


def by_length(histories: Sequence[Coded]) -> Iterator[Ints]:
    """Batches of bounded size, in which a long history does not pad the short ones."""
    order = np.argsort([-history.length for history in histories], kind="stable")
    while len(order):
        size = max(1, _BATCH_VISITS // max(1, histories[order[0]].length))
        yield order[:size]
        order = order[size:]


def sparsemax(scores: Tensor) -> Tensor:
    """Each row's nearest point among the weights that sum to one, where the weak ones are exactly zero."""
    ranked = scores.sort(dim=1, descending=True).values
    # The threshold is the greatest of these means (Martins and Astudillo, 2016).
    means = (ranked.cumsum(dim=1) - 1) / torch.arange(1, scores.shape[1] + 1)
    return (scores - means.amax(dim=1, keepdim=True)).clamp(min=0)
