"""Phones, Firefox, marimo, paper, and notebooks that were run with no browser."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import nbformat
import pytest
import websocket
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import xai_widgets as xw
from tests.browser.harness import ROOT, Server, free_port, until, visit, write_notebook
from tests.support import pictured

LONG_NAME = "the number of the major vessels that were coloured by fluoroscopy, from none to three"
MARIMO_APP = """
import marimo
app = marimo.App()

@app.cell
def _():
    import marimo as mo
    import xai_widgets as xw
    from tests.support.pictured import heart
    ex = heart()
    again = mo.ui.button(label="Run again", value=0, on_click=lambda runs: runs + 1)
    again
    return again, ex, xw

@app.cell
def _(again, ex, xw):
    xw.StackedForcePlot(ex, title=f"Run {again.value}")
    return

@app.cell
def _(ex):
    ex
    return
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    ex = pictured.heart(names={"major_vessels": LONG_NAME})
    parts = [
        "# Findings\n\nSome *prose* <b>and no markup</b>.",
        xw.StackedForcePlot(ex),
        xw.SummaryPlot(ex),
        ex.shap([120]),
        ex.reasons([120]),
        xw.PerformancePlot(ex),
        xw.WhatIf(ex),
        xw.TaxiLab(),
        xw.TextPlot(pictured.reviews()),
    ]
    return xw.to_html(parts, tmp_path_factory.mktemp("report") / "report.html").path


def brush_and_count(reader):
    reader.drag(reader.view("stacked-force").locator("[data-brush]"), (0.1, 0.5), (0.4, 0.5))
    expect(reader.view("summary")).not_to_have_attribute("data-selected", "0")


def test_a_report_is_linked_and_prints_at_the_width_of_paper(browser, report):
    reader = visit(browser, report.as_uri(), offline=True, color_scheme="dark")
    page = reader.page
    brush_and_count(reader)
    expect(page.locator(".xw-text").first).to_contain_text("Some prose <b>and no markup</b>.")
    assert page.locator("figure img").evaluate_all("all => all.map(each => each.naturalWidth)") == [1080] * 2
    assert reader.view("what-if").locator(".xw-body :is(input, select):enabled").count() == 0
    assert reader.view("text").locator(".xw-body").get_by_role("button").count() == 0
    widest = "Math.max(...[...document.querySelectorAll('.xw-panel')].map(each => each.offsetWidth))"
    assert page.evaluate(widest) > 1_000
    page.evaluate(f"addEventListener('beforeprint', () => window.printed = {widest})")
    assert page.pdf().startswith(b"%PDF")
    assert 500 < page.evaluate("window.printed") <= 850
    assert (reader.errors, reader.outside) == ([], [])
    page.context.close()


def test_on_a_phone_a_swipe_scrolls_and_a_tap_shows_the_tooltip(browser, report):
    reader = visit(browser, report.as_uri(), width=400, has_touch=True, is_mobile=True)
    page = reader.page
    screen = page.context.new_cdp_session(page)

    def stroke(surface, across, down):
        x, y = reader.spot(surface, 0.3, 0.6)
        scrolled = page.evaluate("scrollY")
        for step in range(9):
            finger = {"x": x + across * step / 8, "y": y + down * step / 8}
            screen.send(
                "Input.dispatchTouchEvent",
                {"type": "touchMove" if step else "touchStart", "touchPoints": [finger]},
            )
        page.wait_for_timeout(200)  # a finger that rests flings nothing
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return page.evaluate("scrollY") - scrolled

    stacked = reader.view("stacked-force")
    assert stroke(stacked.locator("[data-brush]"), 10, -120) > 50
    expect(stacked).to_have_attribute("data-selected", "0")
    slider = reader.view("performance").locator(".xw-surface[role=slider]").first
    cutoff = slider.get_attribute("aria-valuenow")
    assert stroke(slider, 10, -120) > 50
    expect(slider).to_have_attribute("aria-valuenow", cutoff)
    assert stroke(slider, 90, 0) == 0
    expect(slider).not_to_have_attribute("aria-valuenow", cutoff)

    page.touchscreen.tap(*reader.spot(stacked.locator("[data-brush]"), 0.5, 0.5))
    expect(stacked.locator(".xw-tooltip")).to_contain_text("Row")
    stroke(stacked.locator("[data-brush]"), 90, 0)
    expect(stacked).not_to_have_attribute("data-selected", "0")
    summary = reader.view("summary")
    page.touchscreen.tap(*reader.spot(summary.locator("text", has_text=LONG_NAME).first, 0.5, 0.5))
    expect(summary.locator(".xw-tooltip")).to_contain_text(LONG_NAME)
    page.context.close()


@pytest.mark.skipif(
    not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")), reason="needs Firefox"
)
def test_a_report_works_in_firefox(report, tmp_path):
    """By WebDriver BiDi, since Playwright drives only a Firefox of its own making."""
    port = free_port()
    command = [firefox, "--headless", "--profile", tmp_path, f"--remote-debugging-port={port}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process, ExitStack() as stack:
        stack.callback(process.terminate)
        assert any("BiDi listening" in line for line in process.stderr)
        line = websocket.create_connection(
            f"ws://127.0.0.1:{port}/session", timeout=60, suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )

        def ask(method, **params):
            line.send(json.dumps({"id": 1, "method": method, "params": params}))
            return json.loads(line.recv())["result"]

        ask("session.new", capabilities={})
        tab = {"context": ask("browsingContext.getTree")["contexts"][0]["context"]}

        def value(expression):
            answer = ask(
                "script.evaluate", expression=f"JSON.stringify({expression})", target=tab, awaitPromise=False
            )
            return json.loads(answer["result"]["value"])

        ask("browsingContext.navigate", url=report.as_uri(), wait="complete", **tab)
        until(lambda: value("document.querySelectorAll('[data-view][data-state=ready]').length") == 5)
        box = value("document.querySelector('[data-brush]').getBoundingClientRect()")
        start, end = (
            {"type": "pointerMove", "x": int(box["x"] + share * box["width"]), "y": int(box["y"] + 20)}
            for share in (0.1, 0.4)
        )
        drag = [start, {"type": "pointerDown", "button": 0}, end, {"type": "pointerUp", "button": 0}]
        ask("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": drag}], **tab)
        until(lambda: 40 < value("+document.querySelector('[data-view=summary]').dataset.selected") < 80)


def test_marimo_keeps_the_views_when_the_first_one_is_made_again(browser, tmp_path):
    (tmp_path / "app.py").write_text(MARIMO_APP)
    server = Server("marimo", tmp_path, sys.executable, "-m", "marimo", "run", "app.py")
    try:
        reader = visit(browser, server.url, (server.url, "blob:", "data:"))
        reader.view("dashboard")
        reader.page.get_by_role("button", name="Run again").click()
        expect(reader.page.get_by_role("heading", name="Run 1")).to_be_visible(timeout=30_000)
        reader.drag(reader.view("stacked-force").locator("[data-brush]"), (0.1, 0.5), (0.4, 0.5))
        count = reader.view("stacked-force").get_attribute("data-selected")
        expect(reader.view("subgroup")).to_contain_text(f"{count} ", timeout=30_000)  # which Python works out
        reader.page.get_by_role("tab", name="What matters?").click()
        expect(reader.view("summary")).to_have_attribute("data-selected", count)
        assert int(count) > 0
        reader.page.context.close()
    finally:
        server.stop()


def test_a_notebook_run_by_nbconvert_shows_its_views_offline(browser, tmp_path):
    path = tmp_path / "run.ipynb"
    write_notebook(
        path, "import xai_widgets as xw\nfrom tests.support.pictured import heart\nheart()", "xw.TaxiLab()"
    )
    command = [
        sys.executable,
        "-m",
        "nbconvert",
        "--execute",
        "--inplace",
        "--ExecutePreprocessor.kernel_name=python3",
    ]
    subprocess.run([*command, path], check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    notebook = nbformat.read(path, 4)
    assert ["image/png" in cell.outputs[-1].data for cell in notebook.cells] == [True, True]
    (tmp_path / "run.html").write_text(HTMLExporter().from_notebook_node(notebook)[0])
    page = visit(browser, (tmp_path / "run.html").as_uri(), offline=True).page
    expect(page.get_by_alt_text("probability of class 1 is")).to_be_visible()
    expect(page.get_by_alt_text("Who pays what for the taxi?")).to_be_visible()
    page.context.close()
