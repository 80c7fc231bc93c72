"""RETAIN's network.

From Choi and others, "RETAIN: an interpretable predictive model for healthcare using reverse time attention mechanism"
(2016). A visit is the sum v of its codes' embeddings. Two GRUs read the visits from the latest back. One gives each
visit a weight alpha, and the other a vector beta with a weight per dimension. The logits are a linear function of
Σ alpha × beta × v, so they are a sum of one term per code of each visit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from xai_widgets.deep.retain.coding import CodedHistory, batches_by_length


class ForwardPass(NamedTuple):
    """The network's results, with a row per history. Visits run from the latest back."""

    logits: Tensor
    alpha: Tensor
    """Histories × visits."""
    beta: Tensor
    """Histories × visits × the embedding's dimensions."""
    penalised: Tensor
    """Two columns that training keeps small: the L1 norm of the visits' contributions, and the variance of their
    attention scores."""


class RetainNetwork(nn.Module):
    def __init__(
        self,
        *,
        code_count: int,
        output_count: int,
        embedding_size: int,
        hidden_size: int,
        uses_sparsemax: bool,
        seed: int,
    ) -> None:
        super().__init__()
        self.sparse = uses_sparsemax
        with torch.device("meta"):  # so that torch's global random state is left alone
            self.embedding = nn.Parameter(torch.empty(code_count, embedding_size))
            self.visit_rnn = nn.GRU(embedding_size, hidden_size, batch_first=True)
            self.variable_rnn = nn.GRU(embedding_size, hidden_size, batch_first=True)
            self.visit_score = nn.Linear(hidden_size, 1)
            self.variable_score = nn.Linear(hidden_size, embedding_size)
            self.head = nn.Linear(embedding_size, output_count)
        self.to_empty(device="cpu")
        generator = torch.Generator().manual_seed(seed)
        bound = hidden_size**-0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator)

    def forward(self, histories: Sequence[CodedHistory]) -> ForwardPass:
        lengths = torch.tensor([max(1, history.length) for history in histories])
        longest = int(lengths.max())
        visits = self._embed_visits(histories, longest)
        is_real = torch.arange(longest) < lengths[:, None]

        visit_states, _ = self.visit_rnn(visits)
        scores = self.visit_score(visit_states)[..., 0]
        mask = is_real.to(scores.dtype)
        mean_score = (scores * mask).sum(dim=1, keepdim=True) / lengths[:, None]
        score_variance = ((scores - mean_score) ** 2 * mask).sum(dim=1) / lengths
        scores = scores.masked_fill(~is_real, -torch.inf)
        alpha = sparsemax(scores) if self.sparse else scores.softmax(dim=1)

        variable_states, _ = self.variable_rnn(visits)
        beta = self.variable_score(variable_states).tanh()

        weighted_visits = alpha[..., None] * beta * visits
        contributions = weighted_visits @ self.head.weight.T  # histories × visits × outputs
        l1_norm = contributions.abs().sum(dim=1).mean(dim=1)
        penalised = torch.stack([l1_norm, score_variance], dim=1)
        logits = contributions.sum(dim=1) + self.head.bias
        return ForwardPass(logits, alpha, beta, penalised)

    def _embed_visits(self, histories: Sequence[CodedHistory], longest: int) -> Tensor:
        """Histories × visits × dimensions. Time runs backwards, so padding comes last and reaches no real visit."""
        flat_visits = np.concatenate(
            [i * longest + history.visits_ago for i, history in enumerate(histories)]
        )
        codes = torch.from_numpy(np.concatenate([history.codes for history in histories]))
        amounts = torch.from_numpy(np.concatenate([history.amounts for history in histories]))
        entries = self.embedding.index_select(0, codes) * amounts[:, None].to(self.embedding)
        visits = entries.new_zeros(len(histories) * longest, entries.shape[1])
        visits = visits.index_add(0, torch.from_numpy(flat_visits), entries)
        return visits.view(len(histories), longest, -1)

    def logits(self, histories: Sequence[CodedHistory]) -> Tensor:
        """The logits of any number of histories, in their order."""
        batches = list(batches_by_length(histories))
        logits = torch.cat([self([histories[i] for i in batch]).logits for batch in batches])
        return logits[np.argsort(np.concatenate(batches))]


def sparsemax(scores: Tensor) -> Tensor:
    """Projects each row onto the weights that are non-negative and sum to one. Low scores get exactly zero.

    From Martins and Astudillo, "From softmax to sparsemax" (2016).
    """
    descending = scores.sort(dim=1, descending=True).values
    # Candidate k is the threshold at which the k highest scores would sum to one. The greatest is the right one.
    candidates = (descending.cumsum(dim=1) - 1) / torch.arange(1, scores.shape[1] + 1)
    threshold = candidates.amax(dim=1, keepdim=True)
    return (scores - threshold).clamp(min=0)
