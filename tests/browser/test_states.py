"""Errors, stopping, themes, the keyboard, small cells and saved images."""

import pytest
from playwright.sync_api import expect

from tests.browser.harness import until

HEART = """
import threading, numpy as np, xai_widgets as xw
from tests.support.census import fit_pipeline
X, y = xw.datasets.heart_disease()
model = fit_pipeline(X, y)
trouble, gate = None, threading.Event()
gate.set()

def moody(rows):
    gate.wait()
    if trouble == "raise":
        raise RuntimeError("<i>out of order</i>")
    return rows.age * rows.cholesterol * (np.nan if trouble == "nan" else 1)
"""


def test_a_failing_model_shows_its_error_and_the_view_recovers(servers, browser):
    cell = "ice = xw.ICEPlot(xw.explain(moody, X, keep=['sex', 'thal']), 'age')\nice"
    with servers("jupyterlab").notebook(browser, HEART, cell) as nb:
        ice = nb.view("ice")
        for trouble, column, message in (
            ("raise", "sex", "RuntimeError: <i>out of order</i>"),
            ("nan", "thal", "NaN"),
        ):
            nb.run(f"trouble = {trouble!r}")
            ice.get_by_label("Column", exact=True).select_option(column)
            expect(nb.view("ice", state="error")).to_contain_text(message)
            nb.run("trouble = None")
            ice.get_by_role("button", name="Try again").click()
            expect(nb.view("ice")).to_contain_text(f"How {column} moves")


def test_long_work_starts_on_a_sample_can_be_stopped_and_fills_in(servers, browser):
    held = """
ex = xw.explain(moody, X)
feed = xw.ForcePlot(ex).wait()._feed
feed.observe(lambda change: gate.clear() if feed.sent == 8 else None, "_data")
xw.StackedForcePlot(ex)
"""
    with servers("jupyterlab").notebook(browser, HEART, held) as nb:
        stacked = nb.view("stacked-force", state="busy")
        expect(stacked).to_contain_text("a sample of 8 of 303 rows")
        expect(stacked.get_by_role("progressbar")).to_be_visible()
        stacked.get_by_role("button", name="Stop").click()
        expect(stacked).to_contain_text("Paused, with more to compute")
        nb.run("gate.set()")
        expect(nb.view("stacked-force")).to_contain_text("a sample of 8 of 303 rows")
        stacked.get_by_role("button", name="Continue").click()
        expect(stacked).to_contain_text("· 303 rows", timeout=90_000)


def test_many_classes_in_logits_and_in_probability(servers, browser):
    cell = """
rest = X.drop(columns="chest_pain")
model = fit_pipeline(rest, X.chest_pain)
force = xw.ForcePlot(xw.explain(model, rest), row=7, output="asymptomatic")
force
"""
    with servers("jupyterlab").notebook(browser, HEART, cell) as nb:
        force = nb.view("force")
        expect(force).to_contain_text("Pushes in logit of asymptomatic · exact SHAP")
        title = force.get_by_role("heading").inner_text()
        shown = float(title.split()[-1].strip("%>"))
        assert shown == pytest.approx(nb.value("float(100 * model.predict_proba(rest)[7, 0])"), abs=0.5)
        force.get_by_role("button", name="Probability").click()
        expect(force).to_contain_text("Pushes in probability of asymptomatic · exact SHAP", timeout=60_000)
        expect(force.get_by_role("heading")).to_have_text(title)


def test_a_calibrator_labels_the_axis_of_exact_values(servers, browser):
    cell = """
from sklearn.calibration import CalibratedClassifierCV
calibrated = CalibratedClassifierCV(model, method="isotonic", cv=2, ensemble=False).fit(X, y)
ex = xw.explain(calibrated, X)
force = xw.ForcePlot(ex, row=int(np.abs(calibrated.predict_proba(X)[:, 1] - 0.6).argmin()))
force
"""
    with servers("jupyterlab").notebook(browser, HEART, cell) as nb:
        force = nb.view("force")
        expect(force).to_contain_text("axis in probability · exact SHAP (tree paths)")
        probability, base = nb.run(
            "raw = ex.shap().base_value * np.array([-1, 1])",
            "float(calibrated.predict_proba(X)[force.row, 1]), float(ex.context.outputs.link(raw)[1])",
        )
        expect(force.get_by_role("heading")).to_contain_text(f"is {probability:.0%}")
        expect(force.locator(".xw-help")).to_contain_text(f"would say {base:.0%}")
        expect(force.locator(".xw-help")).to_contain_text(f"to {probability:.0%}.")
        force.get_by_role("button", name="Uncalibrated score").click()
        nb.sees("force.scale == 'raw'")
        expect(force).not_to_contain_text("axis in probability")


def test_a_constant_model_s_views_say_that_there_is_nothing_to_draw(servers, browser):
    cell = "ex = xw.explain(lambda rows: np.full(len(rows), 7.0), X[:30], y[:30])\nxw.Dashboard(ex)"
    with servers("jupyterlab").notebook(browser, HEART, cell) as nb:
        expect(nb.view("ice")).to_contain_text("it predicts the same for every row")
        expect(nb.view("force").get_by_role("heading")).to_contain_text("7")
        nb.run("ex.selection.set('age > 60')")
        for tab in nb.view("dashboard").get_by_role("tab").all()[::-1]:
            tab.click()
            nb.page.wait_for_timeout(500)
            nb.view("dashboard")
        nb.view("ice").get_by_label("Column", exact=True).select_option("age")
        expect(nb.view("ice")).to_contain_text("How age moves")
        expect(nb.view("ice")).not_to_contain_text("it predicts the same")


def test_a_long_integer_is_typed_and_shown_to_its_last_digit(servers, browser):
    cell = """
codes = X[:5].assign(code=2**60 + np.arange(1, 6))
what_if = xw.WhatIf(xw.explain(lambda rows: rows.code - 2**60, codes))
what_if
"""
    with servers("jupyterlab").notebook(browser, HEART, cell) as nb:
        field = nb.view("what-if").get_by_label("code", exact=True)
        expect(field).to_have_value(str(2**60 + 1))
        field.fill(str(2**60 + 9))
        field.blur()
        expect(nb.view("what-if").get_by_role("heading")).to_contain_text("to 9")
        expect(field).to_have_value(str(2**60 + 9))
        assert nb.value("what_if.edits") == {"code": 2**60 + 9}


@pytest.fixture(scope="module")
def narrow(servers, browser):
    cells = (HEART, "ex = xw.explain(model, X, y)\ndashboard = xw.Dashboard(ex)\ndashboard")
    with servers("jupyterlab").notebook(browser, *cells, width=600, scale=2) as nb:
        nb.view("dashboard")
        yield nb


LABEL_FAULTS = """(root) => {
  const faults = [];
  for (const sheet of root.querySelectorAll("svg")) {
    const frame = sheet.getBoundingClientRect();
    const texts = [...sheet.querySelectorAll("text")].map((text) => [text, text.getBoundingClientRect()]);
    for (const [i, [text, a]] of texts.entries()) {
      if (a.left < frame.left - 2 || a.right > frame.right + 2 || a.top < frame.top - 3 || a.bottom > frame.bottom + 3)
        faults.push(`clipped: ${text.textContent}`);
      for (const [other, b] of text.hasAttribute("transform") ? [] : texts.slice(0, i))
        if (!other.hasAttribute("transform") && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4)
          faults.push(`overlap: ${text.textContent} / ${other.textContent}`);
    }
  }
  return faults.concat(root.scrollWidth > root.clientWidth + 1 ? ["too wide"] : []);
}"""


def test_no_label_overlaps_or_clips_in_a_narrow_cell(narrow):
    dashboard = narrow.view("dashboard")
    assert 440 < dashboard.bounding_box()["width"] < 540
    for row in range(0, 300, 25):
        narrow.run(f"ex.selection.focus = {row}")
        expect(narrow.view("force")).to_contain_text(f"Row {row}:")
        assert dashboard.evaluate(LABEL_FAULTS) == []
    for tab in dashboard.get_by_role("tab").all()[::-1]:
        tab.click()
        narrow.page.wait_for_timeout(500)
        assert narrow.view("dashboard").evaluate(LABEL_FAULTS) == []
    assert narrow.view("ice").locator("canvas").last.evaluate(
        "c => c.width / c.clientWidth"
    ) == pytest.approx(2, abs=0.02)


def test_the_keyboard_brushes_without_triggering_notebook_shortcuts(narrow):
    narrow.view("stacked-force").locator("[data-brush]").focus()
    keyboard = narrow.page.keyboard
    keyboard.down("Shift")
    for _ in range(6):
        keyboard.press("ArrowRight")
    keyboard.up("Shift")
    narrow.sees("74 <= len(ex.selection) <= 78")
    keyboard.press("Escape")
    narrow.sees("len(ex.selection) == 0")


def test_help_uses_the_numbers_on_screen_and_the_view_saves_itself(narrow):
    force = narrow.view("force")
    force.get_by_role("button", name="How to read this").click()
    expect(force.locator(".xw-help")).to_contain_text(force.get_by_role("heading").inner_text().split()[-1])
    with narrow.page.expect_download() as download:
        narrow.view("ice").get_by_role("button", name="Save image").click()
    picture = download.value.path().read_bytes()
    assert picture.startswith(b"\x89PNG")
    assert len(picture) > 30_000  # a blank one is a tenth of that


def test_views_follow_the_theme(narrow):
    def brightness():
        return narrow.view("ice").evaluate("view => Number(getComputedStyle(view).color.match(/\\d+/)[0])")

    assert brightness() < 60
    narrow.command("apputils:change-theme", theme="JupyterLab Dark")
    until(lambda: brightness() > 200)
    narrow.command("apputils:change-theme", theme="JupyterLab Light")
    until(lambda: brightness() < 60)
