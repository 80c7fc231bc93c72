"""Exported files, opened from disk with no network."""

import gzip
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from nbformat.sign import NotebookNotary
from playwright.sync_api import expect
from sklearn.tree import DecisionTreeClassifier
from torch import nn

import xai_widgets as xw
from tests.browser.harness import ROOT, WAIT, visit
from tests.explainers.test_images import scene
from tests.support.census import fit_pipeline
from tests.support.networks import normal, seeded
from xai_widgets.deep import RETAIN

X, Y = xw.datasets.census_income()
X = X[:5_000]
Y = Y[:5_000]
RELEASED = ROOT / "tests/support/released"
NASTY = "</script><img src=x onerror=window.hacked=1><!--"


@pytest.fixture(scope="module")
def census(tmp_path_factory):
    ex = xw.explain(fit_pipeline(X, Y), X, Y)
    return ex, xw.to_html(ex, tmp_path_factory.mktemp("exported") / "census.html")


@pytest.fixture
def show(browser):
    pages = []

    def show(report, **options):
        pages.append(visit(browser, report.path.as_uri(), offline=True, **options))
        return pages[-1]

    yield show
    for each in pages:
        assert (each.errors, each.outside, each.page.evaluate("window.hacked")) == ([], [], None)
        each.page.context.close()


def test_the_census_dashboard_is_small_and_works(census, show):
    ex, report = census
    assert report.size == report.path.stat().st_size < 5_000_000
    page = show(report)
    ice = page.view("ice")
    force = page.view("force")
    ice.get_by_label("Column", exact=True).select_option("hours_per_week")
    expect(ice.get_by_role("heading")).to_contain_text("hours_per_week")
    expect(ice.locator(".xw-help")).to_contain_text(f"{ex.pdp('hours_per_week').values.max():.0%}")
    page.drag(ice.locator("[data-brush]"), (0.4, 0.03), (0.6, 0.3))
    expect(page.view("stacked-force")).not_to_have_attribute("data-selected", "0")
    assert page.view("stacked-force").get_attribute("data-selected") == ice.get_attribute("data-selected")
    force.get_by_role("button", name="Next row").click()
    page.page.wait_for_timeout(100)
    _, row, *_, shown = force.get_by_role("heading").inner_text().split()
    probability = ex.context.model.estimator.predict_proba(X.loc[[int(row[:-1])]])[0, 1]
    assert float(shown.strip(">%")) == pytest.approx(100 * probability, abs=0.51)

    page.page.get_by_role("tab", name="What matters?").click()
    page.view("summary").get_by_role("button", name="education_num").click()
    expect(page.view("dependence").get_by_label("Column", exact=True)).to_have_value("education_num")
    page.page.get_by_role("tab", name="What acts together?").click()
    grid = page.view("pdp-grid")
    expect(grid.get_by_role("button", name="Even")).to_be_hidden()
    grid.get_by_label("Across").select_option("race")
    grid.get_by_label("Up", exact=True).select_option("sex")
    expect(grid.get_by_role("heading")).to_have_text("How race and sex act together")
    page.page.get_by_role("tab", name="What are its rules?").click()
    page.view("surrogate-tree").get_by_label("Depth").select_option("1")
    expect(page.view("surrogate-tree").get_by_role("heading")).to_contain_text("2 rules")

    page.page.get_by_role("tab", name="Is it any good?").click()
    performance = page.view("performance")
    performance.get_by_label("Cutoff", exact=True).fill("0.2")
    performance.get_by_label("Cutoff", exact=True).press("Enter")
    performance.get_by_role("button", name="false positives").click()
    expect(performance).to_have_attribute("data-selected", str(ex.evaluate(0.2).confusion.iloc[0, 1]))
    page.page.get_by_role("tab", name="Why this prediction?").click()
    expect(ice.get_by_role("heading")).to_contain_text("education_num")
    expect(page.page.locator("footer")).to_contain_text("they need Python")


def serious_faults(page, root):
    page.evaluate((ROOT / "js/node_modules/axe-core/axe.min.js").read_text())
    found = page.evaluate("root => axe.run(root)", root)["violations"]
    return [
        (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious_in_the_file(census, show, scheme):
    page = show(census[1], color_scheme=scheme)
    for tab in page.view("dashboard").get_by_role("tab").all():
        tab.click()
        page.page.wait_for_timeout(300)
        page.view("dashboard")
        assert serious_faults(page.page, "html") == []


def test_every_view_exports_and_names_stay_text(tmp_path, show):
    table = pd.DataFrame({NASTY: X.age, "words": X.sex + NASTY, "hours": X.hours_per_week})[:300]
    table.index = [f"{NASTY}{i}" for i in table.index]
    y = (Y[:300] + NASTY).to_numpy()
    ex = xw.explain(fit_pipeline(table, y), table, y, reference=table[:100])
    ex.selection.set(table.hours > 45)
    stump = xw.explain(DecisionTreeClassifier(max_depth=1).fit(table[["hours"]], y), table)
    texts = xw.explain_text(lambda texts: [len(text) for text in texts], [f"{NASTY} and more", "not on show"])
    kinds = [getattr(xw, name) for name in xw.__all__]
    views = [kind(ex) for kind in kinds if hasattr(kind, "_link") and kind is not xw.Comparison]
    views += [
        xw.TextPlot(texts),
        xw.ImagePlot(xw.explain_images(lambda batch: batch.mean(axis=(1, 2, 3)), scene())),
    ]
    views += [xw.WhatIf(ex, edits={"words": f"Female{NASTY}"}), xw.compare({NASTY: ex, "stump": stump})]
    assert len(views) == 21
    for view in views:
        page = show(xw.to_html(view, tmp_path / "view.html", labels=True, title=NASTY))
        shown = page.view(view.spec.module)
        assert page.page.title() == NASTY and not page.page.locator("img").count()
        assert "undefined" not in shown.get_by_role("heading").first.text_content()
    shown.get_by_label("Column", exact=True).select_option(NASTY)
    shown.get_by_label("Column", exact=True).select_option("words")
    expect(shown.locator("svg text", has_text="Female")).not_to_have_count(0)


def test_the_views_of_networks_export(tmp_path, show):
    net = seeded(lambda: nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(72, 3)))
    report = xw.to_html(xw.explain_images(net, normal(6, 1, 8, 8)), tmp_path / "image.html")
    assert "4 images on show" in repr(report)
    image = show(report).view("image")
    image.get_by_role("button", name="LRP").click()
    expect(image.locator(".xw-layer")).to_have_count(4)
    expect(image.get_by_role("button", name="Next image")).to_be_hidden()
    histories = xw.explain_histories(
        RETAIN(max_epochs=1).fit(*xw.datasets.synthetic_histories(50)), [[["rash", NASTY]]]
    )
    retain = show(xw.to_html(xw.RetainPlot(histories, removed=[(0, "rash")]), tmp_path / "retain.html")).view(
        "retain"
    )
    expect(retain.get_by_role("heading")).to_contain_text("without the crossed codes")


def brushing_replaces_the_saved_selection(page):
    """In the ICE plot of 60 rows, 10 of them selected, that the files in `RELEASED` hold."""
    ice = page.view("ice")
    expect(ice).to_have_attribute("data-selected", "10")
    page.drag(ice.locator("[data-brush]"), (0.9, 0.01), (0.99, 0.2))
    expect(ice).to_have_attribute("data-selected", "20")


def test_a_file_of_the_first_release_opens(tmp_path, show):
    path = tmp_path / "export.html"
    path.write_bytes(gzip.decompress((RELEASED / "export.html.gz").read_bytes()))
    brushing_replaces_the_saved_selection(show(SimpleNamespace(path=path)))


def test_a_notebook_of_the_first_release_opens_with_its_views_and_runs_again(servers, browser):
    server = servers("jupyterlab")
    saved = gzip.decompress((RELEASED / "notebook.ipynb.gz").read_bytes())
    (server.folder / "released.ipynb").write_bytes(saved)
    # Jupyter trusts the notebooks that its user has run, and shows no widget of any other.
    NotebookNotary().sign(nbformat.read(server.folder / "released.ipynb", 4))
    nb = server.open(browser, "released")
    brushing_replaces_the_saved_selection(nb)
    nb.command("notebook:run-all-cells")
    expect(nb.page.locator('[data-view="ice"]')).to_have_attribute("data-selected", "10", timeout=WAIT)
    brushing_replaces_the_saved_selection(nb)
    nb.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    nb.page.context.close()
