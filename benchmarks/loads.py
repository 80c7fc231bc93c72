"""Whether a served page shows its dashboard while every core is busy."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tests.browser.harness import Server, chromium, visit, write_notebook

from .measure import Line

LOADS = 20
DASHBOARD = """
import xai_widgets as xw
from tests.support.census import fit_pipeline
X, y = xw.datasets.heart_disease()
xw.explain(fit_pipeline(X, y), X, y)
"""


def count_loads(server: Server, browser: Any) -> int:
    """Every other load is a new visitor's, with nothing in the browser's cache. The rest are reloads."""
    loaded = 0
    for _ in range(LOADS // 2):
        visitor = visit(browser, server.url, server.url)
        for is_reload in (False, True):
            if is_reload:
                visitor.page.reload()
            try:
                visitor.view("dashboard")
                loaded += 1
            except AssertionError:
                print(visitor.page.inner_text("body")[:300], file=sys.stderr)
        visitor.page.close(run_before_unload=True)
    return loaded


def run() -> Iterator[Line]:
    commands = {
        "`xai-widgets serve`": [sys.executable, "-c", "from xai_widgets.cli import main; main()", "serve"],
        "`voila`": [sys.executable, "-m", "voila", "--Voila.ip=127.0.0.1"],
    }
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        browser = stack.enter_context(chromium())
        write_notebook(folder / "app.ipynb", DASHBOARD)
        for _ in range(os.cpu_count() or 1):
            stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
        for name, command in commands.items():
            server = Server("voila", folder, *command, "app.ipynb")
            loaded = count_loads(server, browser)
            server.stop()
            yield Line(f"Loads of a page from {name}", f"{loaded} of {LOADS}", "", "", "all", loaded == LOADS)
