"""What `make watch` sets up, on a copy of the sources."""

import os
import shutil
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from tests.browser.harness import ROOT, WAIT


@pytest.fixture
def watched_copy(tmp_path):
    for folder in ("xai_widgets", "js"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("node_modules"))
    (tmp_path / "js/node_modules").symlink_to(ROOT / "js/node_modules")
    builder = subprocess.Popen(["node", "build.mjs", "--watch"], cwd=tmp_path / "js", start_new_session=True)
    yield tmp_path
    os.killpg(builder.pid, signal.SIGTERM)  # the wheel's `node` is only a launcher of the real one
    builder.wait()


def test_an_edit_of_the_typescript_redraws_an_open_view(servers, browser, watched_copy):
    cell = f"""
import os, sys
os.environ["XAI_WIDGETS_WATCH"] = "1"
sys.path.insert(0, {str(watched_copy)!r})
import xai_widgets as xw
X, _ = xw.datasets.heart_disease()
force = xw.ForcePlot(xw.explain(lambda rows: rows.age / 2, X[["age", "sex"]]), row=3)
force
"""
    with servers("jupyterlab").notebook(browser, cell, fresh=True) as nb:
        expect(nb.view("force")).to_contain_text("Waterfall")
        source = watched_copy / "js/src/views/shap/force.ts"
        source.write_text(source.read_text().replace('"Waterfall"', '"Cascade"'))
        nb.view("force").get_by_text("Cascade").click(timeout=WAIT)
        nb.sees("force.kind == 'waterfall'")
        expect(nb.view("force")).to_contain_text("Row 3")
        expect(nb.page.locator('[data-view="force"]')).to_have_count(1)
