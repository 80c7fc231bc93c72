"""The command's pages in a browser, saved notebooks, Notebook 7, and the labs."""

import re

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.harness import ROOT, WAIT, until, visit, write_notebook
from tests.browser.sharing.test_exported import serious_faults

HEART = """
import xai_widgets as xw
from tests.support.census import fit_pipeline
X, y = xw.datasets.heart_disease()
ex = xw.explain(fit_pipeline(X, y), X, y)  # a secret in the code
dashboard = xw.Dashboard(ex)
dashboard
"""
WATCH = """
import ipywidgets
seen = ipywidgets.Label("Python sees 0")
ex.selection.observe(lambda change: setattr(seen, "value", f"Python sees {len(change.new)}"), "index")
seen
"""


def test_two_visitors_at_once_each_have_their_own_selection(serve, browser, tmp_path):
    write_notebook(tmp_path / "app.ipynb", HEART, WATCH)
    server = serve("xai-widgets", "serve", "app.ipynb", "--token")
    until(lambda: "is filled with 1 kernel" in server.log, 60)
    address = re.search(r"http://\S+token=\w+", server.log)[0]
    visitors = [visit(browser, address, server.url) for _ in range(2)]
    counts = []
    for visitor, end in zip(visitors, (0.2, 0.7), strict=True):
        stacked = visitor.view("stacked-force")
        expect(stacked).to_have_attribute("data-selected", "0")
        visitor.drag(stacked.locator("[data-brush]"), (0.1, 0.5), (end, 0.5))
        expect(visitor.page.get_by_text("Python sees")).not_to_have_text("Python sees 0")
        counts.append(stacked.get_attribute("data-selected"))
    assert int(counts[0]) < int(counts[1])
    for visitor, count in zip(visitors, counts, strict=True):
        expect(visitor.page.get_by_text("Python sees")).to_have_text(f"Python sees {count}")
        expect(visitor.view("subgroup")).to_have_attribute("data-selected", count)
        assert "a secret in the code" not in visitor.page.content()
    assert server.log.count("Using pre-heated kernel") == 2

    # A page that is closed ends its own kernel, and no other.
    leaving, staying = visitors
    kernel_id = re.search(r'"kernelId": "(.+?)"', leaving.page.content())[1]
    leaving.page.close(run_before_unload=True)
    until(lambda: staying.page.wait_for_timeout(50) or f"Kernel shutdown: {kernel_id}" in server.log)
    staying.drag(staying.view("stacked-force").locator("[data-brush]"), (0.8, 0.5), (0.9, 0.5))
    expect(staying.page.get_by_text("Python sees")).not_to_have_text(f"Python sees {counts[1]}")
    assert "403 POST" not in server.log
    for visitor in visitors:
        visitor.page.context.close()


def test_the_demo_runs_and_axe_finds_nothing_serious_in_the_views_that_files_lack(serve, browser):
    server = serve("xai-widgets", "demo")
    visitor = visit(browser, server.url, server.url)
    expect(visitor.view("force").get_by_role("heading")).to_contain_text(
        "probability of a high income is 36%"
    )
    visitor.drag(visitor.view("stacked-force").locator("[data-brush]"), (0.1, 0.5), (0.3, 0.5))
    tabs = visitor.view("dashboard").get_by_role("tab").all()
    assert len(tabs) == 7
    for name in ("Why this prediction?", "What if?"):
        visitor.page.get_by_role("tab", name=name).click()
        visitor.page.wait_for_timeout(500)
        visitor.view("dashboard")
        assert serious_faults(visitor.page, ".xw-dashboard") == []
    visitor.page.context.close()


@pytest.mark.parametrize("kind", ["jupyterlab", "notebook"])
def test_a_saved_notebook_reopens_with_its_views(servers, browser, kind):
    server = servers(kind)
    with server.notebook(browser, HEART, fresh=True) as nb:
        nb.drag(nb.view("stacked-force").locator("[data-brush]"), (0.1, 0.5), (0.4, 0.5))
        nb.sees("len(ex.selection) > 50")
        count = nb.value("len(ex.selection)")
        title = nb.view("force").get_by_role("heading").inner_text()
        nb.run("dashboard.wait()")
        nb.view("dashboard")
        picture = nb.page.locator("img[class^=xw-picture]")
        expect(picture).to_have_attribute("alt", re.compile(f"^{re.escape(title)} "), timeout=WAIT)
        expect(picture).to_be_hidden()
        nb.save()
        saved = server.folder / f"{nb.name}.ipynb"
        until(lambda: nb.page.wait_for_timeout(50) or "widget-state+json" in saved.read_text())
    if kind == "jupyterlab":
        bare = nbformat.read(saved, 4)
        del bare.metadata["widgets"]
        nbformat.write(bare, server.folder / "bare.ipynb")
        without_state = server.open(browser, "bare").page
        expect(without_state.get_by_alt_text(title)).to_be_visible()
        without_state.context.close()
    (server.folder / "reopened.ipynb").write_bytes(saved.read_bytes())
    again = server.open(browser, "reopened")
    expect(again.view("force").get_by_role("heading")).to_have_text(title)
    expect(again.view("ice")).to_have_attribute("data-selected", str(count))
    expect(again.page.get_by_alt_text(title)).to_be_hidden()
    again.drag(again.view("stacked-force").locator("[data-brush]"), (0.5, 0.5), (0.6, 0.5))
    expect(again.view("ice")).not_to_have_attribute("data-selected", str(count))
    again.page.get_by_role("tab", name="What matters?").click()
    expect(
        again.page.get_by_role("tabpanel", name="What matters?").get_by_text("run this cell again")
    ).to_be_visible(timeout=20_000)
    again.page.context.close()


def test_the_labs_follow_the_hand(servers, browser):
    cells = ("import xai_widgets as xw\ntaxi = xw.TaxiLab()\ntaxi", "lab = xw.LimeLab()\nlab")
    with servers("voila").notebook(browser, *cells, dark=True) as nb:
        ink = nb.page.locator(".axislabel").first.evaluate("text => getComputedStyle(text).fill")
        assert int(re.findall(r"\d+", ink)[2]) > 200
        fare = nb.page.get_by_label("A+B+C", exact=True)
        fare.fill("21")
        fare.press("Enter")
        nb.sees("taxi.values.tolist() == [4, 6.5, 10.5]")
        expect(nb.page.locator(".xw-taxi-lab")).to_contain_text("A pays 4.00, B 6.50 and C 10.50")
        expect(nb.page.locator(".xw-taxi-lab svg text", has_text="C +10.5")).to_have_count(1)
        with nb.page.expect_download() as download:
            nb.page.locator(".xw-taxi-lab").get_by_role("button", name="Save image").click()
        assert download.value.path().read_bytes().startswith(b"\x89PNG")
        marks = nb.page.locator(".xw-lime-lab .object_grp")
        expect(marks).to_have_count(1_002)
        ground = nb.page.locator(".xw-lime-lab .plotarea_events")
        nb.drag(ground, (3 / 6, 1.7 / 4), (4.75 / 6, 2 / 4))
        nb.sees(
            "abs(lab.point[0] - 1.75) < 0.05 and abs(lab.point[1]) < 0.05 and lab.slopes[0] > 0.5 and not lab._dragged"
        )
        nb.page.wait_for_timeout(500)
        nb.drag(ground, (4.35 / 6, 2 / 4), (2.75 / 6, 2 / 4))
        nb.sees("abs(lab.kernel_width - 2) < 0.08 and abs(lab.slopes[0]) < 0.15")
        expect(nb.page.locator(".xw-lime-lab")).to_contain_text(
            f"It reproduces {nb.value('lab.fidelity'):.0%}"
        )


# As on a busy machine, a pause in the widget manager's two-second search lasts until the state has arrived.
OVERSLEEPING = """
const wait = setTimeout;
window.setTimeout = (callback, delay, ...rest) => wait(callback, delay === 100 ? 3500 : delay, ...rest);
"""


def test_a_served_page_loads_though_the_widget_manager_oversleeps(servers, browser):
    server = servers("voila")
    write_notebook(server.folder / "busy.ipynb", HEART)
    visitor = visit(browser, "about:blank", server.url)
    visitor.page.add_init_script(OVERSLEEPING)
    visitor.page.goto(f"{server.url}/voila/render/busy.ipynb?token={server.token}")
    visitor.view("force")
    assert "model not found" not in visitor.page.inner_text("body")
    visitor.page.close(run_before_unload=True)


def test_the_taxi_lessons_waterfall_follows_the_fares(servers, browser):
    lesson = nbformat.read(ROOT / "notebooks/lessons/4-shapley-values-by-hand.ipynb", 4)
    with servers("jupyterlab").notebook(
        browser, *(cell.source for cell in lesson.cells if cell.cell_type == "code")
    ) as nb:
        expect(nb.view("force").get_by_role("heading")).to_contain_text("18")
        fare = nb.page.get_by_label("A+B+C", exact=True)
        fare.fill("45")
        fare.press("Tab")
        expect(nb.page.locator("[data-view=force]").get_by_role("heading")).to_contain_text(
            "45", timeout=WAIT
        )
