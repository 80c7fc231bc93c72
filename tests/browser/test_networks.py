"""The views of networks."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_states import LABEL_FAULTS

PICTURES = """
import numpy as np, xai_widgets as xw
from tests.support.networks import mnist
net, images, _ = mnist()
ex = xw.explain_images(net, images[:6], images[-124:], class_names=[f"<b>{k}</b>" for k in range(10)])
image = xw.ImagePlot(ex, pictures=2, classes=3)
image
"""
HISTORIES = """
from xai_widgets.deep import RETAIN
model = RETAIN(max_epochs=8).fit(*xw.datasets.synthetic_histories(1_500))
histories = [[["cough", "<img src=x>"], ["rash"], ["drug X", "blood test"], ["fever"]], [["rash"]] * 400, []]
retain = xw.RetainPlot(xw.explain_histories(model, histories))
retain
"""


@pytest.fixture(scope="module")
def nb(servers, browser):
    with servers("jupyterlab").notebook(browser, PICTURES, HISTORIES, width=900) as notebook:
        yield notebook
        assert not notebook.page.locator(".xw img, .xw svg b").count()


def test_each_method_shows_its_own_numbers_and_a_deletion_curve(nb):
    view = nb.view("image")
    expect(view.locator(".xw-map")).to_have_count(6)
    expect(view.locator(".xw-deletion")).to_have_count(4)
    nb.run("label = ex.lrp(1).output")
    for method, values in (
        ("Deep SHAP", "ex.shap(1, outputs=[label]).values[0]"),
        ("LRP", "ex.lrp(1).values"),
    ):
        view.get_by_role("button", name=method, exact=True).click()
        expect(view.get_by_role("heading")).to_contain_text(method)
        at, value = nb.run(f"heat = {values}[0]", "int(heat.argmax()), float(heat.max())")
        nb.page.mouse.move(
            *nb.spot(nb.view("image").locator(".xw-map").nth(3), (at % 28 + 0.5) / 28, (at // 28 + 0.5) / 28)
        )
        expect(view.locator(".xw-tooltip")).to_contain_text(f"row {at // 28}, column {at % 28}")
        assert float(view.locator(".xw-tooltip b").inner_text()) == pytest.approx(value, rel=0.05)
        assert view.evaluate(LABEL_FAULTS) == []
    assert nb.value("image.method") == "lrp"
    expect(view.locator(".xw-layer")).to_have_count(6)
    best = nb.value("sum(np.trapezoid(ex.deletion(i), ex.deleted, axis=0) for i in (0, 1)).argmin().item()")
    expect(view.locator(".xw-help")).to_contain_text(
        f"{['Deep SHAP', 'LRP', 'LIME'][best]} is the most faithful"
    )


def test_pictures_are_paged_and_focused_and_lime_hides_regions(nb):
    view = nb.view("image")
    view.get_by_role("button", name="Next image").click()
    view.get_by_role("button", name="Focus picture 3").click()
    view.get_by_role("button", name="LIME").click()
    nb.sees("(image.index, image.method) == (3, 'lime')")
    nb.run("image.wait()")
    nb.page.mouse.click(*nb.spot(nb.view("image").locator(".xw-regions").last, 14.5 / 28, 14.5 / 28))
    nb.sees("image.hidden == [ex.lime(3).segments[14, 14]]")


def test_removing_a_code_predicts_again(nb):
    view = nb.view("retain")
    view.get_by_role("button", name="Remove drug X at visit 2").click()
    nb.sees("retain.removed == [(2, 'drug X')]")
    without = "model.predict_proba([[['cough'], ['rash'], ['blood test'], ['fever']]])[0, 1]"
    expected = nb.value(f"float({without})")
    assert nb.value("retain.prediction") == pytest.approx(expected)
    expect(view.get_by_role("heading")).to_contain_text("without the crossed codes")
    before, after = (
        float(word.strip("%,")) for word in view.get_by_role("heading").inner_text().split() if "%" in word
    )
    assert before > 60 and after == pytest.approx(100 * expected, abs=0.5)
    expect(view.get_by_role("button", name="Put back drug X at visit 2")).to_be_focused()
    nb.page.keyboard.press("Enter")
    nb.sees("retain.removed == []")
    view.get_by_role("button", name="Remove rash at visit 1").press("Enter")
    expect(view).to_contain_text("No code is left at visit 1")
    for words in ("the latest 100 are drawn", "0 visits"):
        view.get_by_role("button", name="Next history").click()
        expect(view).to_contain_text(words)
        assert nb.view("retain").evaluate(LABEL_FAULTS) == []
