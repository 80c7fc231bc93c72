"""Generates histories with a planted cause, so that an explanation can be compared with the truth."""

import numpy as np
from numpy.typing import NDArray

from xai_widgets.errors import check_count

PLANTED_CAUSE = "drug X"
"""The only code that affects the event in `synthetic_histories`."""

_DECOY = "blood test"
_ORDINARY_CODES = (
    "check-up", "cough", "back pain", "fever", _DECOY, "headache", "rash", "flu jab", "x-ray", "sprain", "insomnia",
    "allergy", "sore throat", "fatigue", "ear ache", "dizziness", "drug A", "drug B", "drug C", "physiotherapy",
)  # fmt: skip
_CAUSE_RATE = 0.09
_DECOY_RATE = 0.8
_RECENT_VISITS = 3
_LOG_ODDS_IF_RECENT = 2.0
_LOG_ODDS_IF_EARLIER = -1.0
_LOG_ODDS_WITHOUT_CAUSE = -3.0


def synthetic_histories(count: int = 4_000, seed: int = 0) -> tuple[list[list[list[str]]], NDArray[np.int64]]:
    """Generate histories of 3 to 15 visits, and whether an event followed each. They describe no real person.

    Only the code `PLANTED_CAUSE`, which is ``"drug X"``, matters. The event's log-odds are 2 if it is in one of the
    last three visits, −1 if it is only in earlier ones, and otherwise −3. ``"blood test"`` usually comes with it, and
    has no effect of its own.

    Parameters
    ----------
    count : int, default=4000
        The number of histories, from 1 to 1,000,000.
    seed : int, default=0
        Fixes the histories and the events.

    Returns
    -------
    histories : list of histories
        Each is a list of visits, oldest first. A visit is a sorted list of codes.
    events : ndarray of shape (count,)
        Whether the event followed (1) or not (0).

    Examples
    --------
    >>> from xai_widgets.datasets import PLANTED_CAUSE, synthetic_histories
    >>> histories, events = synthetic_histories(100)
    >>> len(histories), events.shape
    (100, (100,))
    >>> any(PLANTED_CAUSE in visit for history in histories for visit in history)
    True
    """
    check_count("count", count, 1, 1_000_000)
    random = np.random.default_rng(seed)
    frequencies = 1 / np.arange(3, len(_ORDINARY_CODES) + 3)  # a few codes are common, and many are rare
    probabilities = frequencies / frequencies.sum()
    histories = []
    log_odds = np.full(count, _LOG_ODDS_WITHOUT_CAUSE)
    for i in range(count):
        length = random.integers(3, 16)
        visits = []
        for candidates in random.choice(len(_ORDINARY_CODES), (length, 3), p=probabilities):
            code_count = random.integers(1, 4)
            visits.append({_ORDINARY_CODES[code] for code in candidates[:code_count]})
        for position in np.flatnonzero(random.random(length) < _CAUSE_RATE):
            visits[position].add(PLANTED_CAUSE)
            if random.random() < _DECOY_RATE:
                visits[position].add(_DECOY)
            is_recent = position >= length - _RECENT_VISITS
            log_odds[i] = _LOG_ODDS_IF_RECENT if is_recent else _LOG_ODDS_IF_EARLIER
        histories.append([sorted(visit) for visit in visits])
    events = random.logistic(log_odds) > 0
    return histories, events.astype(np.int64)
