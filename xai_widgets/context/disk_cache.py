"""Results kept in a folder between runs.

A result's key is made from the model, the data and the request. It is stored with the model's answers for its own
rows, and read only if the model still gives those: a key cannot see into a file or a service that the model asks.
"""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import uuid4

import joblib
import pandas as pd

from xai_widgets.context.fingerprint import fingerprint, model_fingerprint
from xai_widgets.models.probe import same_answers
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.locks import calling_model

MOST_BYTES = 2_000_000_000
_FILE = "output.pkl"

Outcome = TypeVar("Outcome")


class Cache:
    def __init__(
        self, folder: str | PathLike[str], model: Any, data: Any, exercise: Callable[[], object]
    ) -> None:
        """`data` is whatever else the results depend on. `exercise` calls the model on rows that are new to it."""
        self.folder = Path(folder).expanduser().resolve()
        if self.folder.is_file():
            raise NotADirectoryError(f"cache= names the file {self.folder}. Name a folder.")
        # A folder of its own, since trimming must not touch the user's files.
        self._entries = self.folder / "xai-widgets"
        self._model = model
        try:
            self._data_key = fingerprint([_package_digest(), pd.__version__, data])
            with calling_model():
                self._first_key, has_own_code = model_fingerprint(model)
        except Exception as error:
            raise ValueError(
                f"cache= must tell this model from any other, and part of it cannot be read: {error}. "
                "Leave cache= out, or keep what cannot be pickled out of the model."
            ) from error
        # The user's code may read globals, which change at any time. But a model that logs its calls would never
        # have the same key twice, so it keeps its first, and the stored answers guard its results.
        self._follows_code = has_own_code
        if has_own_code:
            exercise()
            self._follows_code = self._model_key() == self._first_key
        with suppress(OSError):
            self._trim()

    def get(self, request: Any, compute: Callable[[], Outcome], ask: Callable[[], Floats]) -> Outcome:
        """`ask` gives the model's answers for the rows that the result rests on."""
        try:
            model_key = self._model_key()
            path = self._entries / fingerprint([model_key, self._data_key, request]) / _FILE
        except Exception:  # a scorer of the user's that cannot be read
            return compute()
        answers = ask()
        with suppress(Exception):  # an entry that is absent or damaged
            stored_answers, stored = joblib.load(path)
            if same_answers(stored_answers, answers):
                with suppress(OSError):
                    path.touch()
                return cast(Outcome, stored)
        outcome = compute()
        if same_answers(answers, ask()) and self._model_key() == model_key:
            with suppress(OSError):  # a folder that is read-only or full
                _write(path, (answers, outcome))
        return outcome

    def _model_key(self) -> str:
        if not self._follows_code:
            return self._first_key
        with calling_model():
            return fingerprint(self._model)

    def _trim(self) -> None:
        """Deletes the entries that were used longest ago."""
        files = {path: path.stat() for path in self._entries.rglob(_FILE)}
        total = 0
        for path in sorted(files, key=lambda path: files[path].st_mtime, reverse=True):
            total += files[path].st_size
            if total > MOST_BYTES:
                shutil.rmtree(path.parent)


def _write(path: Path, entry: Any) -> None:
    """Another process never sees half an entry."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(uuid4().hex)
    try:
        joblib.dump(entry, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@cache
def _package_digest() -> str:
    """Two installs from git may differ under one version number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
