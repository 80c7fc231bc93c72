"""The performance, comparison, learning-curve and silhouette views."""

import re

import pytest
from playwright.sync_api import expect

SET_UP = """
import numpy as np, pandas as pd, xai_widgets as xw
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier
X, y = xw.datasets.census_income()
X = X.select_dtypes("number").assign(male=X.sex == "Male").sample(3000, random_state=0)
y = y[X.index]
forest = RandomForestClassifier(10, max_depth=8, random_state=0).fit(X[:1500], y[:1500])
ex, stump = xw.explain(forest, X, y), xw.explain(DecisionTreeClassifier(max_depth=2).fit(X, y), X)
score = pd.Series(forest.predict_proba(X)[:, 1], X.index)
plot = xw.PerformancePlot(ex)
plot
"""
MANY = """
band = pd.cut(X.hours_per_week, [0, 39, 40, 98, 99], labels=["<b>few", "usual", "many", "never"]).astype(str)
rest = X.drop(columns="hours_per_week")
many = xw.explain(DecisionTreeClassifier(max_depth=3).fit(rest, band), rest, band, output="never")
xw.PerformancePlot(many)
"""
NUMBERS = (
    "line = xw.explain(LinearRegression().fit(rest, X.hours_per_week), rest, "
    "X.hours_per_week)\nxw.PerformancePlot(line)"
)
CELLS = (SET_UP, MANY, NUMBERS, "both = xw.compare({'forest': ex, '<b>stump': stump})\nboth")
FIGURES = (
    SET_UP.removesuffix("plot\n"),
    "curve = xw.LearningCurve(ex)\ncurve",
    "shapes = xw.SilhouettePlot(ex, X.male.map({True: '<b>men', False: 'women'}))\nshapes",
    "alone = xw.SilhouettePlot(X)\nalone",
)


@pytest.fixture(scope="module")
def opened(servers, browser):
    with servers("jupyterlab").notebook(browser, *CELLS) as notebook:
        yield notebook


@pytest.fixture
def nb(opened):
    opened.run("ex.selection.clear(); plot.cutoff = 0.5")
    yield opened
    assert not opened.page.locator(".xw svg b").count()
    assert not any("NaN" in text for text in opened.page.locator(".xw").all_inner_texts())


def shows_pythons_figures(nb, view):
    figures = nb.run(
        "r = ex.evaluate(plot.cutoff)", "[f'{x:.1%}' for x in (r.precision, r.recall, r.specificity)]"
    )
    expect(view).to_contain_text(re.compile("{}precision{}recall{}specificity".format(*figures)))
    for text in nb.value(
        "[f'AUC {r.auc:.3f}', f'precision {r.average_precision:.3f}', f'KS {r.ks:.3f}', f'lift {r.lift:.2f}']"
    ):
        expect(view).to_contain_text(text)


@pytest.mark.parametrize("chart", ["ROC", "Precision-recall", "KS", "Lift", "Gains"])
def test_one_cutoff_dragged_on_any_chart_moves_them_all(nb, chart):
    view = nb.view("performance")
    nb.drag(view.get_by_label(f"Cutoff on the {chart} chart"), (0.5, 0.5), (0.8, 0.3))
    nb.sees("plot.cutoff != 0.5")
    for slider in view.get_by_role("slider").all():
        assert float(slider.get_attribute("aria-valuenow")) == nb.value("plot.cutoff")
    shows_pythons_figures(nb, view)


def test_a_cell_selects_its_rows_and_the_selection_gets_its_own_curves(nb):
    view = nb.view("performance")
    nb.run("plot.cutoff = 0.3")
    shows_pythons_figures(nb, view)
    view.get_by_role("button", name="Select the false positives").click()
    nb.sees("ex.selection.frame.equals(X[(score >= 0.3) & (y == '<=50K')])")
    expect(view).to_contain_text("selection: AUC undefined, precision 0%, recall undefined")
    auc = nb.run("ex.selection.set('age > 50')", "ex.evaluate(rows=ex.selection.mask).auc")
    expect(view).to_contain_text(f"selection: AUC {auc:.3f}")
    expect(view.locator(".xw-selection-curve")).to_have_count(6)


def test_costs_mark_the_cheapest_cutoff_and_groups_are_compared(nb):
    view = nb.view("performance")
    for kind, cost in (("positive", "1"), ("negative", "5")):
        view.get_by_label(f"Cost of a false {kind}", exact=True).fill(cost)
        nb.page.keyboard.press("Tab")
    view.get_by_role("button", name="Cheapest").click()
    nb.sees(
        "plot.costs == [1, 5] and (score >= plot.cutoff).equals(score >= ex.evaluate().cheapest_cutoff(1, 5))"
    )
    view.get_by_label("By column").select_option("male")
    recall = nb.value("ex.evaluate(plot.cutoff, ~X.male).recall")
    expect(view.locator(".xw-estimate")).to_have_count(10)
    assert float(view.locator(".xw-estimate").nth(6).text_content().split("%")[0]) == pytest.approx(
        100 * recall, abs=0.5
    )
    expect(view).to_contain_text(f"False{nb.value('int((~X.male).sum())'):,}")


def test_many_classes_and_one_that_is_never_predicted(nb):
    view = nb.view("performance", 1)
    expect(view).to_contain_text("It never predicts never")
    expect(view).to_contain_text("undefinedprecision")
    view.get_by_role("button", name="Select the many predicted as usual").click()
    nb.sees("len(many.selection) == many.evaluate().confusion.loc['many', 'usual'] > 0")


def test_errors_can_be_brushed(nb):
    view = nb.view("performance", 2)
    expect(view).to_contain_text(
        nb.run("r = line.evaluate()", "f'MAE {r.mae:.3g}, RMSE {r.rmse:.3g}, R² {r.r2:.3f}'")
    )
    nb.drag(view.locator("[data-brush]:visible").last, (0.002, 0.002), (0.998, 0.3))
    nb.sees(
        "len(line.selection) and set(line.selection.index) == set(r.residuals.nsmallest(len(line.selection)).index)"
    )


def test_disputed_rows_are_selected_in_every_explainer(nb):
    view = nb.view("comparison")
    expect(view).to_contain_text(f"forest: AUC {nb.value('ex.evaluate().auc'):.3f}")
    expect(view.locator(".xw-importance")).to_have_count(7)
    view.get_by_role("button", name="most disputed").click()
    nb.sees(
        "len(ex.selection) == 150 and set(stump.selection.index) == set(both.disagreement.nlargest(150).index)"
    )
    nb.drag(view.locator("[data-brush]"), (0.75, 0.5), (1.05, 0.5))
    nb.sees(
        "len(ex.selection) != 150 and set(ex.selection.index) == "
        "set(both.disagreement.nlargest(len(ex.selection)).index)"
    )


def test_the_bqplot_views(servers, browser):
    with servers("jupyterlab").notebook(browser, *FIGURES) as nb:
        curve = nb.page.locator(".xw-learning-curve")
        (shapes, alone) = (nb.page.locator(".xw-silhouette").nth(i) for i in (0, 1))
        expect(curve).to_contain_text(re.compile("(Yes|No|Hardly).*on new ones"), timeout=60_000)
        expect(curve.locator("text", has_text="on new rows")).to_be_visible()
        curve.locator("select").select_option("roc_auc")
        nb.sees("curve.scoring == 'roc_auc'")
        expect(shapes.locator("text", has_text="<b>men")).to_be_visible()
        first = shapes.locator(".curve").first
        first.scroll_into_view_if_needed()
        box = first.bounding_box()
        zero = shapes.locator(".tick", has_text=re.compile(r"^0\.0$")).first.bounding_box()
        nb.page.mouse.click(zero["x"] + zero["width"] / 2 + 3, box["y"] + 4)
        nb.sees("len(ex.selection) and ex.selection.frame.male.nunique() == 1")
        assert nb.value("len(ex.selection) == (X.male == ex.selection.frame.male.iloc[0]).sum().item()")
        alone.locator(".noUi-handle").press("ArrowRight")
        nb.sees("alone.k == 4")
        expect(alone).to_contain_text(f"Mean silhouette {nb.value('alone.mean'):.2f}: the 4 clusters")
        ink = shapes.locator(".axislabel").first.evaluate("text => getComputedStyle(text).fill")
        assert int(re.findall(r"\d+", ink)[2]) < 200
