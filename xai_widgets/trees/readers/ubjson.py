"""Universal Binary JSON as XGBoost writes it. Its arrays of numbers are read in place, far faster than text."""

from struct import Struct
from typing import Any

import numpy as np

_NUMBERS = {ord(marker): Struct(">" + code) for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)}
_DTYPES = {marker: np.dtype(number.format) for marker, number in _NUMBERS.items()}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_LENGTH = Struct(">xq")  # XGBoost writes every length as the marker L and 64 bits
_OBJECT, _OBJECT_END, _ARRAY, _STRING = b"{}[S"
_TYPED_ARRAY = b"[$"
_TYPED_ARRAY_HEADER = Struct(">xxBxxq")  # [$, the entries' type, #, and their number


def read_ubjson(content: bytes) -> Any:
    return _value(content, 0)[0]


def _value(content: bytes, start: int) -> tuple[Any, int]:
    """Each of these functions returns what it has read, and the position after it."""
    marker = content[start]
    if marker == _ARRAY:
        return _array(content, start + 1)
    if marker == _OBJECT:
        return _object(content, start + 1)
    if marker == _STRING:
        return _text(content, start + 1)
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], start + 1
    number = _NUMBERS[marker]
    return number.unpack_from(content, start + 1)[0], start + 1 + number.size


def _text(content: bytes, start: int) -> tuple[str, int]:
    stop = start + _LENGTH.size + _LENGTH.unpack_from(content, start)[0]
    return content[start + _LENGTH.size : stop].decode(errors="replace"), stop


def _object(content: bytes, position: int) -> tuple[dict[str, Any], int]:
    """Nearly all of a model is objects of typed arrays, so those are read here, without further calls."""
    entries: dict[str, Any] = {}
    while content[position] != _OBJECT_END:
        start = position + _LENGTH.size
        position = start + _LENGTH.unpack_from(content, position)[0]
        key = content[start:position].decode(errors="replace")
        if content.startswith(_TYPED_ARRAY, position):
            marker, count = _TYPED_ARRAY_HEADER.unpack_from(content, position)
            position += _TYPED_ARRAY_HEADER.size
            numbers = np.ndarray(count, _DTYPES[marker], content, position)
            entries[key] = numbers
            position += numbers.nbytes
        else:
            entries[key], position = _value(content, position)
    return entries, position + 1


def _array(content: bytes, start: int) -> tuple[Any, int]:
    """It opens with # and the number of entries."""
    position = start + 1 + _LENGTH.size
    entries = []
    for _ in range(_LENGTH.unpack_from(content, start + 1)[0]):
        entry, position = _value(content, position)
        entries.append(entry)
    return entries, position
