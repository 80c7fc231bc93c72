"""Selections in views that draw only some of the rows, judged by what Python then sees."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import xai_widgets as xw
from tests.browser.harness import visit

SET_UP = """
import ipywidgets, numpy as np, pandas as pd, xai_widgets as xw
from sklearn.linear_model import LinearRegression, LogisticRegression
random = np.random.default_rng(0)
X = pd.DataFrame({
    "a": random.uniform(-1, 1, 400_000),
    "b": random.normal(size=400_000),
    "steps": random.integers(0, 4, 400_000),
})
y = 16 * X.a + X.b + 0.2 * X.steps + random.normal(size=len(X))
model = LinearRegression().fit(X[:2000], y[:2000])
predictions = pd.Series(model.predict(X))
ex = xw.explain(model, X, y)
stage = ipywidgets.VBox()

def show(*views):
    stage.children = views
    return views[0]

def is_just(explainer, mask):
    return explainer.selection.candidates is None and np.array_equal(explainer.selection.mask, mask)

def is_between(values, chosen):
    return values.between(values[chosen].min(), values[chosen].max())

stage
"""
MIXED = """
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
M = pd.DataFrame({
    "name": [f"person {i}" for i in range(120_000)],
    "city": random.choice(np.array(["Rome", "Bern", "Oslo", None]), 120_000),
    "income": random.lognormal(size=120_000).astype("float32"),
}).set_axis(random.permutation(120_000) + 1000)
city_effect = M.city.map({"Rome": 0, "Bern": 2, "Oslo": -2}).fillna(1)
bought = city_effect + np.log(M.income) + random.normal(size=len(M)) > 0
encoder = make_column_transformer((OneHotEncoder(), ["city"]), ("passthrough", ["income"]))
pipeline = make_pipeline(encoder, LogisticRegression()).fit(M[:2000], bought[:2000])
mixed = xw.explain(pipeline, M, bought)
"""
PAUSED = """
Z = X[:300].assign(kind=np.resize(["p", "q", "r", None], 300))

def slow(Z):
    return 16 * Z.a + Z.kind.isna()

from xai_widgets.widgets.core import worker
patience = worker.PATIENCE_SECONDS
worker.PATIENCE_SECONDS = 0
few = xw.explain(slow, Z)
"""


@pytest.fixture(scope="module")
def opened(servers, browser):
    with servers("jupyterlab").notebook(browser, SET_UP, MIXED) as notebook:
        notebook.page.wait_for_selector(".widget-vbox", state="attached")
        yield notebook


@pytest.fixture
def nb(opened):
    opened.run("ex.selection.clear(); mixed.selection.clear(); stage.children = []")
    expect(opened.page.locator("[data-view]")).to_have_count(0)
    yield opened
    assert not [error for error in opened.errors if "blob:" in error]


def brush(view, index=0):
    return view.locator("[data-brush]").nth(index)


def test_a_box_over_a_column_s_values_selects_among_all_rows(nb):
    nb.run("show(xw.DependencePlot(ex, 'a'), xw.SubgroupPanel(ex))")
    view = nb.view("dependence")
    nb.drag(brush(view), (0.5, 0.001), (0.999, 0.999))
    nb.sees("len(ex.selection) > 190_000")
    edge = nb.value("float(ex.selection.frame.a.min())")
    assert edge == pytest.approx(0, abs=0.01)
    assert nb.value(f"is_just(ex, X.a >= {edge})")
    expect(view).to_have_attribute("data-selected", str(nb.value("len(ex.selection)")))
    expect(view.locator(".xw-box")).to_have_count(1)
    nb.run("found = ex.selection.describe()")
    assert nb.value("found.query").startswith("a >= ")
    assert nb.value("found.precision, found.recall") == pytest.approx((1, 1), abs=0.001)
    assert nb.value("float(found.outcomes.prediction['rest'])") == pytest.approx(-7.7, abs=0.2)
    expect(nb.view("subgroup")).to_contain_text(f"the other {400_000 - nb.value('len(ex.selection)'):,} rows")


def test_a_choice_that_is_no_condition_is_compared_with_the_drawn_rows(nb):
    nb.run("show(xw.SummaryPlot(ex), xw.DependencePlot(ex, 'a'), xw.SubgroupPanel(ex))")
    nb.drag(brush(nb.view("summary")), (0.75, 0.15), (0.999, 0.16))
    nb.sees("len(ex.selection) > 20_000")
    nb.run(
        "found = ex.selection.describe(); drawn = ex.selection.candidates; edge = ex.selection.frame.a.min()"
    )
    assert nb.value("int(drawn.sum())") == 100_000
    assert nb.value("found.query").startswith("a >= 0.")
    assert nb.value("found.precision, found.recall") == pytest.approx((1, 1), abs=0.005)
    rest = nb.value("float(predictions[drawn & (X.a < edge)].mean())")
    assert nb.value("float(found.outcomes.prediction['rest'])") == pytest.approx(rest, abs=0.001)
    others = 100_000 - nb.value("len(ex.selection)")
    expect(nb.view("subgroup")).to_contain_text(f"the other {others:,} rows")

    # A condition that is added takes all its rows, but the union is still known only for the drawn ones.
    nb.run("before = ex.selection.mask")
    nb.drag(brush(nb.view("dependence")), (0.001, 0.001), (0.25, 0.999), shift=True)
    nb.sees("len(ex.selection) > 110_000")
    nb.run("low = X.a <= X.a[ex.selection.mask & (X.a < 0)].max()")
    assert nb.value("np.array_equal(ex.selection.mask, before | low)")
    assert nb.value("np.array_equal(ex.selection.candidates, drawn)")


def test_a_stretch_of_the_stacked_plot_is_a_condition_even_where_it_cuts_a_tie(nb):
    nb.run("show(xw.StackedForcePlot(ex, feature='steps'))")
    nb.drag(brush(nb.view("stacked-force")), (0.125, 0.5), (0.625, 0.5))
    nb.sees("len(ex.selection) > 190_000")
    nb.run("places = pd.Series(np.lexsort((-predictions, X.steps)).argsort())")
    assert nb.value("is_just(ex, is_between(places, ex.selection.mask))")


def test_a_tree_s_node_selects_all_its_rows(nb):
    nb.run("show(xw.SurrogateTree(ex, max_depth=2)); tree = ex.surrogate_tree(max_depth=2)")
    nb.view("surrogate-tree").locator(".xw-mark-button").nth(2).click()
    nb.sees("is_just(ex, X.eval(tree.rules['query'][0]))")
    assert nb.value("len(ex.selection) == int(tree.rules.rows[0]) > 80_000")


def test_cells_of_the_pdp_grid_select_all_their_rows(nb):
    nb.run("show(xw.PDPGrid(ex, ['a', 'steps'], pair=['a', 'steps']))")
    nb.drag(brush(nb.view("pdp-grid")), (0.3, 0.1), (0.6, 0.4))
    nb.sees("len(ex.selection) > 50_000")
    assert nb.value("is_just(ex, is_between(X.a, ex.selection.mask) & (X.steps >= 2))")


def test_a_box_of_errors_selects_among_all_rows(nb):
    nb.run("show(xw.PerformancePlot(ex)); errors = predictions - y")
    nb.drag(brush(nb.view("performance"), 1), (0.5, 0.4), (1.1, -0.1))
    nb.sees("len(ex.selection) and ex.selection.candidates is None")
    nb.run("chosen = ex.selection.mask")
    assert nb.value(
        "is_just(ex, (errors >= errors[chosen].min()) & (predictions >= predictions[chosen].min()))"
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_a_cell_of_the_confusion_matrix_selects_all_its_rows(nb, classes):
    nb.run(f"labels = np.digitize(y, [0, 8][: {classes} - 1])")
    nb.run(
        "classifier = LogisticRegression().fit(X[:500], labels[:500]); judged = xw.explain(classifier, X, labels)"
    )
    nb.run("show(xw.PerformancePlot(judged))")
    nb.view("performance").locator(".xw-mark-button").nth(1).click()
    nb.sees("is_just(judged, (labels == 0) & (classifier.predict(X) == 1))")
    assert nb.value("len(judged.selection)") > 1000


def test_ice_curves_are_compared_with_the_rows_that_have_one(nb):
    nb.run("show(xw.ICEPlot(ex, 'b')).wait()")
    view = nb.view("ice")
    nb.drag(brush(view), (0.48, 0.001), (0.52, 0.4))
    nb.sees("len(ex.selection) > 1000")
    nb.run("found = ex.selection.describe(); drawn = ex.selection.candidates")
    expect(view).to_contain_text(f"a sample of {nb.value('int(drawn.sum())'):,} of 400,000 rows")
    assert nb.value("found.query").startswith("a >= 0.")
    assert nb.value("found.precision, found.recall") == pytest.approx((1, 1), abs=0.05)
    rest = nb.value("float(predictions[drawn & ~ex.selection.mask].mean())")
    assert nb.value("float(found.outcomes.prediction['rest'])") == pytest.approx(rest)


def test_disputed_rows_are_selected_among_all_rows_of_every_model(nb):
    nb.run("rival = xw.explain(lambda X: model.predict(X) + X.b, X, y)")
    nb.run("comparison = show(xw.compare({'first': ex, 'second': rival}, feature='a'))")
    nb.view("comparison").get_by_role("button", name="most disputed").click()
    nb.sees("len(rival.selection) > 15_000")
    nb.run("disputed = X.b.abs() >= X.b.abs()[ex.selection.mask].min()")
    assert nb.value("is_just(ex, disputed), is_just(rival, disputed)") == (True, True)
    assert nb.value("float(disputed.mean())") == pytest.approx(0.05, abs=0.003)
    nb.run("comparison.close()")


def test_categories_and_missing_cells_are_selected_among_all_rows(nb):
    nb.run("show(xw.DependencePlot(mixed, 'city'))")
    # From left to right: Oslo, Rome, Bern, missing.
    nb.drag(brush(nb.view("dependence")), (0.5, 0.001), (0.999, 0.999))
    nb.sees("is_just(mixed, (M.city == 'Bern') | M.city.isna())")


def test_a_cell_of_a_category_and_a_number_selects_all_its_rows(nb):
    nb.run("show(xw.PDPGrid(mixed, ['income', 'city'], pair=['income', 'city']))")
    nb.drag(brush(nb.view("pdp-grid")), (0.2, 0.6), (0.5, 0.65))
    nb.sees("len(mixed.selection) and mixed.selection.candidates is None")
    nb.run("(city,) = mixed.selection.frame.city.unique()")
    assert nb.value("is_just(mixed, is_between(M.income, mixed.selection.mask) & (M.city == city))")


def test_a_stretch_of_a_classifier_s_predictions_selects_among_all_rows(nb):
    nb.run("show(xw.StackedForcePlot(mixed, order='prediction'))")
    nb.drag(brush(nb.view("stacked-force")), (0.25, 0.5), (0.5, 0.5))
    nb.sees("len(mixed.selection) > 29_000")
    assert nb.value(
        "is_just(mixed, is_between(pd.Series(pipeline.decision_function(M)), mixed.selection.mask))"
    )


def test_a_stretch_of_similar_rows_is_compared_with_the_ordered_rows(nb):
    nb.run("show(xw.StackedForcePlot(mixed, order='similarity'))")
    view = nb.view("stacked-force")
    nb.drag(brush(view), (0.25, 0.5), (0.5, 0.5))
    nb.sees("len(mixed.selection)")
    ordered = nb.value("int(mixed.selection.candidates.sum())")
    expect(view).to_contain_text(f"a sample of {ordered:,} of 120,000 rows")
    assert nb.value("len(mixed.selection)") == pytest.approx(ordered / 4, rel=0.02)


def test_representative_rows_are_compared_with_those_that_they_were_picked_from(nb):
    nb.run("show(xw.LimePlot(mixed))")
    nb.view("lime").get_by_role("button", name="Representative rows").click()
    nb.sees("len(mixed.selection) == 6")
    assert nb.value("int(mixed.selection.candidates.sum())") == 100
    assert nb.value("bool(mixed.selection.candidates[mixed.selection.mask].all())")


def click_first_cluster(nb):
    plot = nb.page.locator(".xw-silhouette")
    outline = plot.locator(".curve").first
    outline.wait_for()
    # bqplot draws its marks anew once it knows its width.
    nb.page.wait_for_timeout(700)
    outline.scroll_into_view_if_needed()
    zero = plot.locator(".tick", has_text=re.compile(r"^0\.0$")).first.bounding_box()
    nb.page.mouse.click(zero["x"] + zero["width"] / 2 + 20, outline.bounding_box()["y"] + 10)


def test_a_given_cluster_selects_all_its_rows(nb):
    nb.run("clusters = show(xw.SilhouettePlot(ex, X.steps // 2)).wait()")
    click_first_cluster(nb)
    nb.sees("is_just(ex, X.steps < 2)")

    # A cluster whose candidates are all selected is as dark as one that is selected whole.
    opacities = "[shape.fill_opacities for shape in clusters.figure.marks[:2]]"
    whole = nb.value(opacities)
    assert whole[0] > whole[1]
    nb.run("ex.selection.set((X.steps < 2) & (X.index < 100), candidates=X.index < 100)")
    assert nb.value(opacities) == whole
    nb.run("clusters.close()")


def test_a_cluster_of_shap_values_is_compared_with_the_clustered_rows(nb):
    nb.run("clusters = show(xw.SilhouettePlot(ex, k=2, on='shap')).wait()")
    click_first_cluster(nb)
    nb.sees("len(ex.selection)")
    assert nb.value("set(X.index[ex.selection.candidates]) == set(clusters.values.index)")
    assert nb.value("ex.selection.describe().recall") > 0.95
    nb.run("clusters.close()")


def test_a_paused_view_applies_a_condition_to_all_rows(nb):
    nb.run(PAUSED + "show(xw.DependencePlot(few, 'a')).wait()")
    nb.run("worker.PATIENCE_SECONDS = patience")
    view = nb.view("dependence")
    expect(view).to_contain_text("a sample of 8 of 300 rows")
    nb.drag(brush(view), (0.5, 0.001), (0.999, 0.999))
    nb.sees("len(few.selection) > 8")
    assert nb.value("is_just(few, Z.a >= few.selection.frame.a.min())")


def test_a_file_compares_a_selection_with_its_candidates(browser, tmp_path):
    X = pd.DataFrame({"a": np.linspace(0, 1, 200) ** 4})
    ex = xw.explain(lambda X: 100 * X.a, X)
    ex.selection.set(range(10), candidates=range(40))
    page = visit(browser, xw.to_html(ex, tmp_path / "file.html").path.as_uri())
    expect(page.page.locator(".xw-selection")).to_contain_text("10 of 40 sampled rows selected")
    page.page.get_by_role("tab", name="What matters?").click()
    summary = page.view("summary")
    size = ex.shap().values.a[10:40].abs().mean()
    assert float(summary.locator(".xw-rest-bar text").text_content()) == pytest.approx(size, rel=0.01)

    # A file has the SHAP values of all its rows, so a new drag is made on no sample.
    page.drag(brush(summary), (0.5, 0.4), (0.999, 0.6))
    expect(page.page.locator(".xw-selection")).to_contain_text("of 200 rows selected")
    page.page.context.close()


def test_a_paused_view_compares_only_its_rows(nb):
    nb.run(PAUSED + "show(xw.SummaryPlot(few)).wait()")
    nb.run("worker.PATIENCE_SECONDS = patience")
    summary = nb.view("summary")
    expect(summary).to_contain_text("a sample of 8 of 300 rows")
    nb.drag(brush(summary), (0.5, 0.1), (0.999, 0.11))
    nb.sees("len(few.selection)")
    nb.run("found = few.selection.describe(); drawn = few.selection.candidates")
    assert nb.value("int(drawn.sum())") == 8
    rest = nb.value("float(slow(Z)[drawn & ~few.selection.mask].mean())")
    assert nb.value("float(found.outcomes.prediction['rest'])") == pytest.approx(rest)

    # When all rows have come, the bars still set the selection against the rest of those eight.
    summary.get_by_role("button", name="Continue").click()
    expect(summary).not_to_contain_text("a sample of")
    size = nb.value("float(few.shap().values.a[drawn & ~few.selection.mask].abs().mean())")
    assert float(summary.locator(".xw-rest-bar text").first.text_content()) == pytest.approx(size, rel=0.02)
