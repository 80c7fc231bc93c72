"""The errors that users meet. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from math import isnan
from numbers import Real

_SEARCHED_NAMES = 5_000


class UnknownNameError(KeyError, ValueError):
    """A column, class, row or option that does not exist."""

    def __init__(self, what: str, name: object, known: Iterable[object]) -> None:
        super().__init__(what, name, list(islice(known, _SEARCHED_NAMES)))

    def __str__(self) -> str:
        what, name, known = self.args
        by_text = {str(candidate).lower(): candidate for candidate in known}
        nearest = get_close_matches(str(name).lower(), by_text, n=1)
        hint = f" Did you mean {listing([by_text[nearest[0]]])}?" if nearest else ""
        return f"There is no {what} {listing([name])}.{hint} Choose from {listing(known)}."


class ModelError(ValueError):
    """The user's model raised, or answered with something other than finite numbers."""


class UnsupportedError(ValueError):
    """An exact method cannot serve this model. ``method="auto"`` then calls the model instead."""


class TooLargeError(MemoryError, ValueError):
    """A request that was refused before memory was spent on it."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted as one would type them."""
    shown = [repr(getattr(name, "item", lambda name=name: name)()) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")


def check_choice(what: str, value: object, choices: Iterable[str]) -> None:
    known = list(choices)
    if value not in known:
        raise UnknownNameError(what, value, known)


def check_cutoff(cutoff: object) -> None:
    is_number = isinstance(cutoff, Real) and not isinstance(cutoff, bool) and not isnan(cutoff)
    if cutoff is not None and not is_number:
        raise ValueError(f"cutoff must be a number, such as 0.5, not {cutoff!r}.")


def check_count(name: str, value: object, least: int, most: int | None = None) -> None:
    whole = hasattr(value, "__index__") and not isinstance(value, bool)
    if not whole or value < least or (most is not None and value > most):  # type: ignore[operator]
        bounds = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}.")
