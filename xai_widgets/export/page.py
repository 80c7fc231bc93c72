"""The file itself. js/src/host.ts reads it."""

import gzip
import json
import secrets
import shutil
from base64 import b64encode
from html import escape
from math import isfinite
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from xai_widgets.export.contents import Contents
from xai_widgets.widgets.core.view import static_file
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
<main id="xw-view"><noscript>These charts need JavaScript.</noscript></main>
<footer><p>$left_out</p><p>Made with xai-widgets. The charts describe the model, not causes in the world.</p></footer>
<script type="application/gzip" id="xw-data">$data</script>
<script type="module">$host</script>
</html>
""")


def write_page(path: Path, title: str, contents: Contents) -> int:
    """Returns the file's size. Whatever fails, an earlier file stays whole."""
    page = _PAGE.substitute(
        title=escape(clean(str(title))),
        about=escape(contents.about),
        left_out=escape(contents.left_out),
        style=static_file("style.css") + static_file("page.css"),
        data=_block(contents),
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


def _block(contents: Contents) -> str:
    """In base64, where no text of the user's can be taken for markup."""
    arrays = bytearray()
    places = dict[bytes, int]()

    def plain(value: Any, width: int = 1) -> Any:
        if isinstance(value, bytes | memoryview):
            # All first bytes, then all second ones: like bytes side by side compress far better.
            planes = np.frombuffer(value, np.uint8).reshape(-1, width).T.tobytes()
            if planes not in places:
                places[planes] = len(arrays)
                arrays.extend(planes)
            return {"$bytes": [places[planes], len(planes), width]}
        if isinstance(value, dict):
            width = np.dtype(value["dtype"]).itemsize if "buffer" in value else 1
            return {key: plain(each, width) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        value = value.item() if isinstance(value, np.generic) else value
        return None if isinstance(value, float) and not isfinite(value) else value

    names = sorted({entry["module"] for entry in contents.widgets.values()} - {None})
    modules = {name: static_file(f"{name}.js") for name in names}
    text = json.dumps(
        {"root": contents.root, "widgets": plain(contents.widgets), "modules": modules}
    ).encode()
    return b64encode(gzip.compress(len(text).to_bytes(4, "little") + text + arrays, 6, mtime=0)).decode()
