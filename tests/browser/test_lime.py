"""The three LIME views."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

TABLE = """
import numpy as np, xai_widgets as xw
from tests.support.census import fit_pipeline
X, y = xw.datasets.heart_disease()
model, calls = fit_pipeline(X, y), []
ex = xw.explain(lambda rows: calls.append(len(rows)) or model.predict_proba(rows), X)
lime = xw.LimePlot(ex, row=3)
lime
"""
TEXT = """
def spam(texts):
    p = np.array([0.1 + 0.6 * ("免" in text) + 0.2 * ("prize" in text.lower()) for text in texts])
    return np.column_stack([1 - p, p])

texts = ["👩‍👩‍👧 <img src=x onerror=window.hacked=1> 免费 Prize</script>", "hello there"]
text = xw.TextPlot(xw.explain_text(spam, texts, class_names=["ham", "<b>spam</b>"]))
text
"""
IMAGE = """
from tests.explainers.test_images import scene

def lamp(batch):
    p = (batch[:, 8:20, 40:54] > 150).mean(axis=(1, 2, 3))
    return np.column_stack([1 - p, p])

pictures = xw.explain_images(lamp, scene(), class_names=["dark", "lamp"])
image = xw.ImagePlot(pictures)
image
"""


@pytest.fixture(scope="module")
def opened(servers, browser):
    with servers("jupyterlab").notebook(
        browser, TABLE, TEXT, IMAGE, "import ipywidgets\n(stage := ipywidgets.VBox())"
    ) as notebook:
        yield notebook


@pytest.fixture
def nb(opened):
    yield opened
    assert opened.page.evaluate("window.hacked") is None
    assert not opened.page.locator(".xw img, .xw-prose b, .xw svg b, .xw script").count()


def test_the_table_view_follows_the_focus_and_refits_without_the_model(nb):
    view = nb.view("lime")
    view.get_by_role("button", name="Next row").click()
    expect(view).to_contain_text("Around row 4,")
    condition, weight = nb.run(
        "r = ex.lime(4); before = len(calls)", "r.conditions.iloc[0], float(r.weights.iloc[0])"
    )
    expect(view).to_contain_text(condition)
    expect(view.locator(".xw-weight").first).to_have_text(f"{100 * weight:+.0f} pts".replace("-", "−"))
    view.get_by_label("Columns").select_option("3")
    expect(view.locator(".xw-weight")).to_have_count(3)
    view.get_by_role("button", name="More settings").click()
    view.get_by_role("button", name="Tree").click()
    expect(view).to_contain_text("tree surrogate")
    assert nb.value("(lime.n_features, lime.surrogate)") == (3, "tree")
    # Small calls check that the model is unchanged.
    assert nb.value("max(calls[before:]) < 300 < max(calls[:before])")
    view.get_by_label("SHAP beside it").check()
    expect(view.locator(".xw-weight")).to_have_count(6)
    nb.run("lime.n_features = 1")
    expect(view).to_contain_text("Do not rely")
    view.get_by_role("button", name="Representative rows").click()
    nb.sees("len(ex.selection) == 6")
    assert nb.value("set(ex.selection.index) == set(ex.representative_rows(6))")
    expect(nb.view("lime")).to_contain_text(f"Around row {nb.value('ex.selection.focus')},")


def test_words_are_highlighted_in_place_struck_out_and_typed(nb):
    view = nb.view("text")
    assert view.locator(".xw-prose").text_content() == nb.value("texts[0]")
    word = view.get_by_role("button", name="免", exact=True)
    assert "solid" in word.get_attribute("style")
    word.click()
    nb.sees("text.removed == ['免']")
    expect(view.get_by_role("heading")).to_have_text(
        "Probability of <b>spam</b> is 90%, or 30% without the struck words"
    )
    box = view.get_by_label("A text of your own")
    box.fill("a PRIZE for you")
    box.press("Enter")
    nb.sees("text.text == 'a PRIZE for you' and text.removed == []")
    expect(view.get_by_role("heading")).to_have_text("Probability of <b>spam</b> is 30%")
    box.fill("?!")
    box.press("Enter")
    expect(nb.view("text", state="error")).to_contain_text("no words")
    view.get_by_role("button", name="Next text").click()
    expect(nb.view("text").locator(".xw-prose")).to_have_text("hello there")


def test_a_click_hides_a_region_and_predicts_again(nb):
    view = nb.view("image")
    nb.page.mouse.click(*nb.spot(view.locator(".xw-regions").last, 46.5 / 64, 14.5 / 48))
    nb.sees("image.hidden == [pictures.lime(0).segments[14, 46]]")
    left = nb.value("float((pictures.lime(0).segments[8:20, 40:54] != image.hidden[0]).mean())")
    expect(view.get_by_role("heading")).to_contain_text("with the hatched regions hidden")
    assert nb.value("image.wait()._data['edited'][1]") == pytest.approx(left)
    view.get_by_label("Class").select_option("dark")
    nb.sees("image.output == 'dark'")
    expect(view.locator(".xw-weight").first).to_contain_text("−")


def test_a_transformers_text_by_three_methods_and_its_words_over_all_texts(nb):
    nb.run(
        "from tests.support.pretrained import SENTENCES, sentiment\n"
        "reviews = xw.TextPlot(xw.explain_text(sentiment(), SENTENCES[5:10]), n_samples=100)\n"
        "stage.children = [reviews]"
    )
    view = nb.view("text", 1)
    expect(view.locator(".xw-deletion")).to_have_count(4)
    relevance = nb.value("float(reviews.explainer.lrp(0).values.min())")
    expect(view.locator(".xw-weight").first).to_have_text(f"−{-relevance:.2f}")
    view.get_by_role("button", name="SHAP", exact=True).click()
    nb.sees("reviews.method == 'shap'")
    expect(view).to_contain_text("estimated SHAP")
    view.get_by_role("button", name="not: ").click()
    nb.sees("reviews.word == 'not'")
    view.locator(".xw-passages button", has_text="talking heads").click()
    nb.sees("reviews.index == 1")
    expect(nb.view("text", 1).locator(".xw-prose")).to_contain_text("Three hours")
    with nb.page.expect_download() as download:
        view.get_by_role("button", name="Save image").click()
    # The first line of the text lies under the title, at the left.
    first_line = np.array(Image.open(download.value.path()).convert("L"))[100:150, :800]
    assert 0.02 < (first_line < 100).mean() < 0.3
