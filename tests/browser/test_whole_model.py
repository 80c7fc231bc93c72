"""The summary, dependence, interaction, importance, subgroup, surrogate and what-if views."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.test_linking import EVIL, brush

SET_UP = f"""
import numpy as np, pandas as pd, xai_widgets as xw
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
EVIL = {EVIL!r}
random = np.random.default_rng(0)
X = pd.DataFrame(random.uniform(-1, 1, (800, 3)), columns=["x1", "x2", EVIL], index=random.permutation(800))
X["kind"] = pd.Categorical(random.choice(["<b>a</b>", "b", None], 800))
y = 0.2 * X.x1 - 5 * X.x2 + 10 * X.x2 * (X[EVIL] >= 0) + 8 * X.kind.isna()
model, untouched = HistGradientBoostingRegressor(random_state=0).fit(X, y), X.copy()
ex = xw.explain(model, X, y)
d = xw.Dashboard(ex)
d
"""
CLASSES = """
numbers = X[["x1", "x2"]]
many = xw.explain(RandomForestClassifier(5, random_state=0).fit(numbers, pd.qcut(X.x1, 3, labels=list("abc"))), numbers)
xw.SummaryPlot(many)
"""


@pytest.fixture(scope="module")
def opened(servers, browser):
    with servers("jupyterlab").notebook(browser, SET_UP, CLASSES) as notebook:
        notebook.view("dashboard")
        yield notebook


@pytest.fixture
def nb(opened):
    opened.run("ex.selection.clear()")
    yield opened
    assert opened.page.evaluate("window.hacked") is None
    assert not opened.page.locator(".xw img, .xw svg b, .xw code b").count()
    assert not [error for error in opened.errors if "blob:" in error]


def tab(nb, title, view):
    nb.page.get_by_role("tab", name=title).click()
    nb.page.locator(f'[data-view="dashboard"] [data-view="{view}"]').wait_for()
    return nb.view(view)


def test_brushing_the_rising_curves_shows_their_rule(nb):
    nb.run("d['ice'].feature, d['ice'].centered = 'x2', True")
    ice = tab(nb, "Why this prediction?", "ice")
    expect(ice).to_contain_text("How x2 moves")
    nb.drag(brush(nb.view("ice")), (0.8, 0.02), (0.95, 0.4))
    subgroup = nb.page.locator('[data-view="subgroup"]')
    expect(subgroup.locator("code")).to_contain_text(f"`{EVIL}` >= ")
    nb.run(f"picked = X.query({subgroup.locator('code').inner_text()!r}).index")
    assert nb.value("len(picked.symmetric_difference(ex.selection.index)) < 0.02 * len(picked)")
    assert nb.value("float(ex.selection.frame[EVIL].min())") == pytest.approx(0, abs=0.02)
    nb.run("ex.selection.set(np.random.default_rng(1).random(800) < 0.3)")
    expect(subgroup).to_contain_text("No rule of up to three conditions fits")


def test_a_drag_along_a_swarm_selects_and_the_bars_compare(nb):
    summary = tab(nb, "What matters?", "summary")
    nb.drag(brush(summary), (0.6, 0.1), (0.999, 0.1))
    nb.sees("ex.selection.frame.equals(X[X.kind.isna()])")
    for side, rows in (("selection", "X.kind.isna()"), ("rest", "X.kind.notna()")):
        shown = float(summary.locator(f".xw-{side}-bar").first.text_content())
        assert shown == pytest.approx(nb.value(f"float(ex.shap({rows}).values.kind.abs().mean())"), abs=0.006)
    summary.get_by_role("button", name="Open x1").click()
    nb.sees("d['dependence'].feature == d['ice'].feature == 'x1'")


def test_many_classes_stack_their_bars(nb):
    bar = nb.page.locator('[data-view="summary"]').last.locator(".xw-rest-bar").first
    expect(bar.locator("rect")).to_have_count(3)
    total = nb.value("float(100 * sum(many.shap(output=k).values.x1.abs().mean() for k in 'abc'))")
    expect(bar).to_have_text(f"{total:.0f} pts")


def test_dependence_finds_the_partner_brushes_and_isolates_the_main_effect(nb):
    dependence = tab(nb, "What matters?", "dependence")
    dependence.get_by_label("Column", exact=True).select_option("x2")
    expect(dependence.locator("svg text").first).to_contain_text(EVIL[:12])
    nb.drag(brush(dependence), (0.75, 0.01), (0.999, 0.42))
    nb.sees("len(ex.selection) > 60")
    assert nb.value("bool((ex.selection.frame.x2 > 0.45).all() and (ex.selection.frame[EVIL] > -0.02).all())")
    dependence.get_by_label("Main effect only").check()
    expect(dependence).to_contain_text("Main effect on")
    nb.run("main = np.frombuffer(d['dependence'].wait()._data['main']['buffer'], 'float32').reshape(800, 4)")
    assert nb.value(
        "np.allclose(main[:, 1], ex.shap_interactions().values[ex.context.rows.shuffled, 1, 1], atol=1e-5)"
    )
    nb.run("d['dependence'].main_effect = False")


def test_importance_takes_a_scorer_and_compares_measures(nb):
    importance = tab(nb, "What matters?", "importance")
    importance.get_by_label("Score").select_option("mean absolute error")
    nb.sees("d['importance'].scoring == 'neg_mean_absolute_error'")
    top = nb.value("float(ex.permutation_importance(scoring='neg_mean_absolute_error').values['mean'].max())")
    expect(importance).to_contain_text(f"{top:.2f} ± ")
    importance.get_by_role("button", name="Compare measures").click()
    expect(importance).to_contain_text(re.compile("SHAP.*Shuffle.*Saabas.*Gain.*Splits"))


def test_a_cell_of_the_interaction_matrix_opens_its_pair(nb):
    matrix = tab(nb, "What acts together?", "interaction")
    size = nb.value("float(2 * np.abs(ex.shap_interactions().values[:, 1, 2]).mean())")
    expect(matrix).to_contain_text(f"{size:.2f}")
    matrix.get_by_role("button", name=re.compile("Open (kind × x1|x1 × kind)")).click()
    nb.sees(
        "set(d['pdp_grid'].pair or ()) == {d['dependence'].feature, d['dependence'].color} == {'kind', 'x1'}"
    )


def test_a_click_on_a_node_selects_its_rows(nb):
    tree = tab(nb, "What are its rules?", "surrogate-tree")
    tree.get_by_role("button", name="Select kind is missing").click()
    nb.sees("ex.selection.frame.equals(X[X.kind.isna()])")
    tree.get_by_label("Depth").select_option("1")
    nb.sees("d['surrogate_tree'].max_depth == 1")
    expect(tree).to_contain_text(f"2 rules account for {nb.value('ex.surrogate_tree(1).fidelity'):.0%}")


def test_what_if_follows_a_drag_and_leaves_the_frame_alone(nb):
    nb.run("ex.selection.focus = X.index[X.kind.notna() & (X[EVIL] > 0.5) & (X.x2 < -0.5)][0]")
    view = tab(nb, "What if?", "what-if")
    slider = view.get_by_label("x2, slider")
    mouse = nb.page.mouse
    mouse.move(*nb.spot(slider, 0.3, 0.5))
    mouse.down()
    mouse.move(*nb.spot(slider, 0.9, 0.5), steps=25)
    nb.sees(f"d['what_if'].edits == {{'x2': {slider.input_value()}}}")  # before the button is released
    mouse.up()
    view.get_by_label("kind", exact=True).select_option("missing")
    view.get_by_label("x1", exact=True).fill("7")
    view.get_by_label("x1", exact=True).press("Enter")
    nb.sees("d['what_if'].outside == ['x1'] and d['what_if'].edited.kind.isna().all()")
    expect(view).to_contain_text("outside the data's range")
    nb.run("row = d['what_if'].edited")
    assert nb.value("row.dtypes.equals(X.dtypes) and X.equals(untouched) and ex.X.equals(untouched)")
    expect(view.get_by_role("heading")).to_contain_text(f"to {nb.value('float(model.predict(row)[0])'):.3g}")
    push = nb.value("float(xw.explain(model, row).shap().values.kind.iloc[0])")
    expect(view.locator(".xw-push", has_text="kind = missing")).to_contain_text(f"+{push:.2f}")
    view.get_by_role("button", name="Reset").click()
    nb.sees("d['what_if'].edits == {}")


@pytest.mark.parametrize("rows", ["X.index[:1]", "X.index"])
def test_one_row_and_all_rows_give_sensible_views(nb, rows):
    nb.run(f"ex.selection.set({rows})")
    for button in nb.page.get_by_role("tab").all():
        button.click()
        nb.page.wait_for_timeout(300)
        words = nb.view("dashboard").inner_text().replace("R² undefined", "")  # as it is for one row
        assert not re.search("NaN|undefined|Infinity", words)
