"""Lets a transformer and its tokenizer serve as the model of `explain_text`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xai_widgets.deep.graph.network import Network, as_array, scores_in
from xai_widgets.deep.relevance.lrp import Relevance, lrp
from xai_widgets.errors import TooLargeError, UnsupportedError
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.work import checkpoint

_BATCH_TOKENS = 2_048


class TextNetwork:
    def __init__(self, model: Any, tokenizer: Any, *, shares_weights: bool = False) -> None:
        self._network = Network(model, shares_weights=shares_weights)
        self._tokenizer = tokenizer

    @property
    def most_tokens(self) -> int:
        module: Any = self._network.module
        limit = min(
            self._tokenizer.model_max_length, getattr(module.config, "max_position_embeddings", np.inf)
        )
        for name, table in module.named_modules():
            if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
                limit = min(
                    limit, table.num_embeddings - table.padding_idx - 1
                )  # RoBERTa counts on from the padding
        return int(limit)

    def check_length(self, text: str) -> None:
        count = len(self._tokenizer(text, verbose=False)["input_ids"])
        if count > self.most_tokens:
            beginning = " ".join(text[:40].split())
            raise TooLargeError(
                f"The text that begins {beginning!r} has {count:,} tokens, and the model reads {self.most_tokens:,} "
                "at most. Explain a part of it, or cut it where you do in production."
            )

    def logits(self, texts: Sequence[str]) -> Floats:
        """Texts of one length go together. So none is padded, which is quicker and needs no padding token."""
        encoded = self._tokenizer(list(texts), verbose=False)
        if (
            self._tokenizer.eos_token_id is not None
        ):  # a tokenizer that adds nothing leaves an empty text no token
            fillers = {"input_ids": self._tokenizer.eos_token_id, "attention_mask": 1}
            encoded = {
                name: [row or [fillers.get(name, 0)] for row in rows] for name, rows in encoded.items()
            }
        lengths = np.array([len(row) for row in encoded["input_ids"]])
        order = np.argsort(lengths, kind="stable")
        answers = []
        with torch.no_grad():
            for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
                for rows in np.array_split(alike, min(len(alike), -(-lengths[alike].sum() // _BATCH_TOKENS))):
                    inputs = {
                        name: self._tensor([values[row] for row in rows]) for name, values in encoded.items()
                    }
                    checkpoint()
                    answers.append(as_array(scores_in(self._network.module(**inputs))))
        return np.asarray(np.concatenate(answers)[np.argsort(order)])

    def relevance(self, text: str, output: int | None, rule: Any) -> tuple[Relevance, list[tuple[int, int]]]:
        """With a value for each token, and the tokens' places in the text."""
        encoded = dict(self._tokenizer(text, return_offsets_mapping=True))
        if "offset_mapping" not in encoded:
            raise UnsupportedError(
                "LRP needs a tokenizer that tells where its tokens stand. Use a fast one, or .shap(i)."
            )
        places = encoded.pop("offset_mapping")
        inputs = {name: self._tensor([values]) for name, values in encoded.items()}
        module: Any = self._network.module
        table = module.get_input_embeddings()
        with torch.no_grad():
            embedded = table(inputs["input_ids"])

        def forward(batch: Tensor) -> Any:
            with table.register_forward_hook(lambda *_: self._network.place(batch)):
                return module(**inputs)

        result = lrp(self._network.called_by(forward), embedded, output, rule=rule).first()
        return replace(result, values=result.values.sum(axis=-1)), places

    def _tensor(self, rows: list[list[int]]) -> Tensor:
        return self._network.place(torch.tensor(rows))
