"""An analyst in JupyterLab: typing, stepping, sorting, refitting, running cells again and restarting the kernel."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.harness import until

DATA = """
import numpy as np, pandas as pd, xai_widgets as xw
random = np.random.default_rng(0)
X = pd.DataFrame({
    "income": random.uniform(10_000, 90_000, 600).round(1),
    "sex": random.choice(["female", "male"], 600),
    "city": [f"city {i % 150}" for i in range(600)],
    "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=600), "D"),
})
X.loc[0, ["income", "sex"]] = [36_161.6, "female"]
def model(rows):
    if (rows.income < 0).any():
        raise ValueError("No income is negative.")
    days = (rows.joined - pd.Timestamp("2020-01-01")).dt.days
    return rows.income.fillna(0) / 1000 + 20 * (rows.sex == "male") + days / 100 + rows.city.str.len()
y = model(X) + random.normal(0, 5, 600)
ex = xw.explain(model, X, y, names={"sex": "Sex", "male": "man"})
"""


def strength(element):
    return element.evaluate("element => Number(getComputedStyle(element).opacity)")


@pytest.fixture(scope="module")
def lab(servers, browser):
    views = (
        "table = xw.RowTable(ex); table",
        "xw.ForcePlot(ex, title='<b>Mine</b>')",
        "edit = xw.WhatIf(ex); edit",
    )
    with servers("jupyterlab").notebook(browser, DATA, *views) as notebook:
        yield notebook
        assert not notebook.errors


@pytest.fixture
def what_if(lab):
    lab.run("ex.selection.clear(); ex.selection.focus = 0; edit.edits = {}")
    expect(lab.view("what-if").locator(".xw-title")).to_contain_text("Row 0: prediction is")
    return lab.view("what-if")


def type_into(field, text):
    field.select_text()
    field.press_sequentially(text)
    field.press("Enter")


def test_typed_numbers_dates_and_any_category_reach_the_model(lab, what_if):
    type_into(what_if.get_by_role("spinbutton", name="income"), "50000")
    what_if.get_by_label("joined", exact=True).fill("2031-05-06")
    what_if.get_by_label("city", exact=True).select_option("city 99")
    lab.sees("edit.edits == {'income': 50_000, 'joined': pd.Timestamp('2031-05-06'), 'city': 'city 99'}")
    expect(what_if.locator(".xw-title")).to_contain_text(f"to {lab.value('edit.prediction'):.3g}")
    assert what_if.get_by_label("city", exact=True).locator("option").count() > 150


def test_missing_goes_back_to_the_very_value(lab, what_if):
    missing = what_if.get_by_label("income is missing")
    missing.check()
    lab.sees("edit.edits == {'income': None}")
    missing.uncheck()
    lab.sees("edit.edits == {}")
    expect(what_if.get_by_role("spinbutton", name="income")).to_have_value("36161.6")


def test_an_edit_never_lands_on_the_next_row(lab, what_if):
    what_if.evaluate(
        """view => {
            const slider = view.querySelector('[aria-label="income, slider"]');
            for (const value of [20000, 30000, 40000]) {
                slider.value = value;
                slider.dispatchEvent(new Event("input"));
            }
            view.querySelector('[aria-label="Next row"]').click();
        }"""
    )
    expect(lab.view("what-if").locator(".xw-title")).to_contain_text("Row 1: prediction is")
    lab.page.wait_for_timeout(400)
    assert lab.value("(ex.selection.focus, edit.edits)") == (1, {})


def test_a_refused_edit_dims_the_figures_with_the_reason_above_them(lab, what_if):
    field = what_if.get_by_role("spinbutton", name="income")
    type_into(field, "-5")
    lab.view("what-if", state="error")
    until(lambda: strength(what_if.locator(".xw-title")) < 0.5 > strength(what_if.locator(".xw-panel").last))
    assert what_if.get_by_text("No income is negative").bounding_box()["y"] < field.bounding_box()["y"]
    type_into(field, "5")
    assert strength(lab.view("what-if").locator(".xw-title")) == 1


def test_the_table_sorts_focuses_and_orders_every_views_arrows(lab, what_if):
    table = lab.view("row-table")
    table.get_by_role("button", name="Error").click()
    worst = lab.value("(model(X) - y).abs().nlargest(3).index.tolist()")
    expect(table.locator("tbody td:first-child").nth(1)).to_have_text(str(worst[1]))
    table.locator("tbody tr").nth(1).click()
    lab.sees(f"ex.selection.focus == {worst[1]} and (table.sort, table.descending) == ('error', True)")
    lab.view("force").get_by_role("button", name="Next row").click()
    lab.sees(f"ex.selection.focus == {worst[2]}")
    lab.run(
        "table.sort = 'row'; table.descending = False; ex.selection.set('prediction > 100 and error > 0')"
    )
    expect(table.locator(".xw-place")).to_contain_text(
        f"of {lab.value('int(((model(X) > 100) & (model(X) > y)).sum())')}"
    )
    table.get_by_role("button", name="Clear selection").click()
    lab.sees("len(ex.selection) == 0")


def test_search_takes_exact_matches_and_values_as_they_are_shown(lab, what_if):
    force = lab.view("force")
    type_into(force.get_by_role("searchbox"), "sex=man")
    lab.sees("X.sex[ex.selection.focus] == 'male'")
    expect(force.locator(".xw-title")).to_have_text("<b>Mine</b>")
    expect(force.locator(".xw-sentence")).to_contain_text("Sex = man")
    type_into(force.get_by_role("searchbox"), "36,162")
    lab.sees("ex.selection.focus == 0")


def test_search_finds_a_row_that_is_not_drawn(servers, browser):
    few = "from xai_widgets.widgets.core import linked; linked.MAX_ROWS = 50"
    with servers("voila").notebook(browser, few, DATA, "xw.RowTable(ex)") as notebook:
        table = notebook.view("row-table")
        row = notebook.value("int(ex.context.rows.shuffled[-1])")
        table.get_by_role("searchbox").fill(f"income={notebook.value(f'float(X.income[{row}])'):,.0f}")
        table.get_by_role("button", name=f"Row {row} ").click()
        notebook.sees(f"ex.selection.focus == {row}")


def test_a_refit_renames_the_classes_and_a_rerun_frees_the_explainer(servers, browser):
    fit = """
import gc, ipywidgets
from sklearn.linear_model import LogisticRegression
numbers = X[["income"]] / 1e4
line = LogisticRegression().fit(numbers, np.where(y > 70, "rich", "poor"))
def alive(kind):
    gc.collect()
    return sum(type(each) is kind for each in gc.get_objects())
"""
    with servers("jupyterlab").notebook(
        browser, DATA, fit, "xw.explain(line, numbers)", fresh=True
    ) as notebook:
        for _ in range(8):
            notebook.view("dashboard")
            notebook.page.evaluate(
                """() => {
                    jupyterapp.shell.currentWidget.content.activeCellIndex = 3;
                    return jupyterapp.commands.execute("notebook:run-cell");
                }"""
            )
        notebook.view("dashboard")
        # IPython keeps its last three results as _, __ and ___. The first cell made one more explainer.
        assert notebook.value("alive(xw.Explainer)") <= 4
        assert notebook.value("alive(xw.Dashboard)") <= 2
        saved = "[state['state'] for state in ipywidgets.Widget.get_manager_state()['state'].values()]"
        assert notebook.value(f"sum('positions' in state.get('table', ()) for state in {saved})") <= 3

        notebook.run("line.fit(numbers, np.where(y > 70, 'low', 'high'))")
        notebook.page.get_by_role("tab", name="What if?").click()
        titles = [notebook.view("what-if").locator(".xw-title").inner_text()]
        notebook.page.get_by_role("tab", name="Why this prediction?").click()
        expect(notebook.view("force").locator(".xw-title")).to_have_text(titles[0])
        assert "of low" in titles[0]
        expect(notebook.page.locator(".xw-dashboard > .xw-head option").first).to_have_text("high")

        notebook.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        curves = notebook.page.locator('[data-view="ice"]')
        curves.get_by_role("button", name="Log-odds").click()
        expect(curves).to_contain_text("Python does not answer", timeout=20_000)
        assert strength(curves.locator(".xw-panel").last) < 0.5


def test_a_text_can_be_undone_and_trying_again_takes_the_settings_on_show(servers, browser):
    cell = """
import xai_widgets as xw
def praise(texts):
    if any("boom" in text for text in texts) and broken:
        raise ValueError("It broke.")
    return [text.count("good") for text in texts]
broken = True
view = xw.TextPlot(xw.explain_text(praise, ["a good film"]), n_samples=200); view
"""
    with servers("jupyterlab").notebook(browser, cell) as notebook:
        text = notebook.view("text")
        type_into(text.get_by_role("textbox"), "good good boom")
        notebook.view("text", state="error")
        until(lambda: strength(text.locator(".xw-title")) < 0.5)
        notebook.run("broken = False")
        text.get_by_role("button", name="Try again").click()
        expect(text.locator(".xw-title")).to_have_text("Prediction is 2")
        text.get_by_role("button", name="Back to the given text").click()
        expect(text.locator(".xw-title")).to_have_text("Prediction is 1")


def test_a_comparison_says_where_and_why_the_models_disagree(servers, browser):
    other = "xw.explain(lambda rows: model(rows) + 9.0 * (rows.income > 86_000), X)"
    with servers("jupyterlab").notebook(
        browser, DATA, f"xw.compare({{'old': ex, 'new': {other}}})"
    ) as notebook:
        view = notebook.view("comparison")
        view.get_by_role("button", name="most disputed").click()
        expect(view.locator(".xw-active")).to_have_text(re.compile(r"income ≥ 8\d+"))
        expect(view.locator("th")).to_have_text(["Row", "old", "new", "Apart"])
        expect(view.locator(".xw-gap").first).to_have_text(re.compile(r"income = 8.*\+8\.\d+"))


def test_single_charts_and_labs_fit_a_projector(servers, browser):
    names = "ForcePlot ICEPlot StackedForcePlot SummaryPlot DependencePlot ImportancePlot InteractionPlot LimePlot"
    census = """
import xai_widgets as xw
from lightgbm import LGBMClassifier
X, y = (part[:1000] for part in xw.datasets.census_income())
X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
ex = xw.explain(LGBMClassifier(n_estimators=30, verbose=-1).fit(X, y), X, y)
"""
    others = ["xw.RowTable(ex)", "xw.SurrogateTree(ex)", "xw.ForcePlot(ex, kind='waterfall')"]
    figures = ["xw.TaxiLab()", "xw.LimeLab()", "xw.SilhouettePlot(ex)", "xw.LearningCurve(ex, folds=2)"]
    cells = [*(f"xw.{name}(ex)" for name in names.split()), *others, *figures]
    with servers("voila").notebook(browser, census, *cells, width=850) as notebook:
        views = notebook.page.locator(".xw, .xw-figure")
        expect(views).to_have_count(len(cells), timeout=60_000)
        expect(notebook.page.locator('[data-state="busy"]')).to_have_count(0, timeout=60_000)
        heights = dict(
            zip(cells, views.evaluate_all("views => views.map(view => view.offsetHeight)"), strict=True)
        )
        assert {cell: height for cell, height in heights.items() if height > 480} == {}
