"""Made-up data, in which the truth is known."""

import numpy as np
from numpy.typing import NDArray

from xai_widgets.errors import check_count

PLANTED_CAUSE = "drug X"

_DECOY = "blood test"
_ORDINARY = (
    "check-up", "cough", "back pain", "fever", _DECOY, "headache", "rash", "flu jab", "x-ray", "sprain", "insomnia",
    "allergy", "sore throat", "fatigue", "ear ache", "dizziness", "drug A", "drug B", "drug C", "physiotherapy",
)  # fmt: skip


def synthetic_histories(count: int = 4_000, seed: int = 0) -> tuple[list[list[list[str]]], NDArray[np.int64]]:
    """Synthetic histories of 3 to 15 visits, and whether an event followed (1) or not (0). They describe nobody.

    Only the code ``"drug X"`` matters. The event's log-odds are 2 if it is in one of the last three visits, −1 if it
    is only in earlier ones, and otherwise −3. ``"blood test"`` usually comes with it, and has no effect of its own.
    """
    check_count("count", count, 1, 1_000_000)
    random = np.random.default_rng(seed)
    frequencies = 1 / np.arange(3, len(_ORDINARY) + 3)
    histories = []
    logits = np.full(count, -3.0)
    for i in range(count):
        length = random.integers(3, 16)
        drawn = random.choice(len(_ORDINARY), (length, 3), p=frequencies / frequencies.sum())
        visits = [[_ORDINARY[code] for code in codes[: random.integers(1, 4)]] for codes in drawn]
        for at in np.flatnonzero(random.random(length) < 0.09):
            visits[at] += [PLANTED_CAUSE, _DECOY] if random.random() < 0.8 else [PLANTED_CAUSE]
            logits[i] = 2 if at >= length - 3 else -1
        histories.append([sorted(set(visit)) for visit in visits])
    return histories, (random.logistic(logits) > 0).astype(np.int64)
