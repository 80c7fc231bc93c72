"""The file itself. js/src/host.ts reads it."""

import gzip
import json
import secrets
import shutil
from base64 import b64encode
from collections.abc import Iterable
from html import escape
from math import isfinite
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from xai_widgets.export.report import Report
from xai_widgets.export.states import Entry
from xai_widgets.widgets.core.page import static_file
from xai_widgets.widgets.messages.codec import clean

# The policy forbids every request, so the file cannot reach the network even by mistake.
_PAGE = Template("""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline'; img-src data: blob:">
<title>$title</title>
<style>$style</style>
<header><h1>$title</h1><p>$about</p></header>
<main id="xw-view"><noscript>The live charts need JavaScript.</noscript>$sections</main>
<footer><p>$left_out</p><p>Made with xai-widgets. The charts describe the model, not causes in the world.</p></footer>
<script type="application/gzip" id="xw-data">$data</script>
<script type="module">$host</script>
</html>
""")


def write_page(path: Path, title: str, report: Report) -> int:
    """Returns the file's size. Whatever fails, an earlier file stays whole."""
    page = _PAGE.substitute(
        title=escape(clean(str(title))),
        about=_sentences(each.about for each in report.contents),
        left_out=_sentences(each.left_out for each in report.contents),
        sections=clean("\n".join(report.sections)),
        style=static_file("style.css") + static_file("page.css"),
        data=_block({name: entry for each in report.contents for name, entry in each.entries.items()}),
        host=static_file("host.js"),
    ).encode()
    draft = path.with_name(f".{secrets.token_hex(8)}.html")
    try:
        draft.write_bytes(page)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return len(page)


def _sentences(texts: Iterable[str]) -> str:
    return escape(" ".join(dict.fromkeys(filter(None, texts))))


def _block(entries: dict[str, Entry]) -> str:
    """In base64, where no text of the user's can be taken for markup."""
    arrays = _Arrays()
    widgets = {
        reference: {"module": entry.module, "state": arrays.extract(entry.state)}
        for reference, entry in entries.items()
    }
    names = sorted({entry.module for entry in entries.values() if entry.module is not None})
    modules = {name: static_file(f"{name}.js") for name in names}
    text = json.dumps({"widgets": widgets, "modules": modules}).encode()
    block = len(text).to_bytes(4, "little") + text + arrays.content
    return b64encode(gzip.compress(block, compresslevel=6, mtime=0)).decode()


class _Arrays:
    """The bytes of all arrays, end to end. One that occurs twice is stored once."""

    def __init__(self) -> None:
        self.content = bytearray()
        self._starts: dict[bytes, int] = {}

    def extract(self, value: Any, item_size: int = 1) -> Any:
        """The value as JSON, in which each buffer has become a pointer into `content`."""
        if isinstance(value, bytes | memoryview):
            return self._add(value, item_size)
        if isinstance(value, dict):
            item_size = np.dtype(value["dtype"]).itemsize if "buffer" in value else 1
            return {key: self.extract(each, item_size) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.extract(each) for each in value]
        if isinstance(value, np.generic):
            value = value.item()
        return None if isinstance(value, float) and not isfinite(value) else value

    def _add(self, buffer: bytes | memoryview, item_size: int) -> dict[str, list[int]]:
        # All first bytes, then all second ones: like bytes side by side compress far better.
        planes = np.frombuffer(buffer, np.uint8).reshape(-1, item_size).T.tobytes()
        if planes not in self._starts:
            self._starts[planes] = len(self.content)
            self.content.extend(planes)
        return {"$bytes": [self._starts[planes], len(planes), item_size]}
