"""The notebooks and the code in the docs run."""

import os
import re
import sys
from pathlib import Path

import ipywidgets
import nbformat
import pytest
from nbclient import NotebookClient

import xai_widgets as xw
from xai_widgets import deep

ROOT = Path(__file__).parents[2]


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("notebook", [ROOT / "notebooks/tour.ipynb"], ids=lambda path: path.name)
def test_notebook(notebook, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    done = NotebookClient(nbformat.read(notebook, 4), timeout=300, store_widget_state=False).execute()
    outputs = [output.get("data", {}) for cell in done.cells for output in cell.get("outputs", [])]
    assert any("application/vnd.jupyter.widget-view+json" in output for output in outputs)


def test_the_code_in_the_docs_runs_on_from_the_readmes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The tour and the browser's tests use the whole table.
    X, y = xw.datasets.census_income()
    monkeypatch.setattr(xw.datasets, "census_income", lambda: (X[:5_000], y[:5_000]))
    names = {}
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
        exec(compile(code_of(page), page.name, "exec"), names)
        ipywidgets.Widget.close_all()  # or their workers would go on computing beside the next page
    assert names["ex"].shap().method == "tree_path"


def test_the_api_page_names_everything_public_and_no_link_is_broken():
    api = (ROOT / "docs/api.md").read_text()
    assert [name for name in (*xw.__all__, *deep.__all__) if not re.search(rf"[`.]{name}\b", api)] == []
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
