"""Two dashboards on one page, in JupyterLab and in Voila: drags and clicks, and what Python then sees."""

import re

import pytest
from playwright.sync_api import expect

EVIL = "<img src=x onerror=window.hacked=1>年龄"
SET_UP = f"""
import numpy as np, pandas as pd, xai_widgets as xw
from tests.support.census import fit_pipeline
EVIL = {EVIL!r}
X, y = xw.datasets.census_income()
X = X.sample(3000, random_state=0).rename(columns={{"age": EVIL}})
X["race"] = X.race.replace("White", "<b onmouseover=window.hacked=1>W</b>")
ex = xw.explain(fit_pipeline(X, y[X.index]), X, y[X.index].sort_index())
first = xw.Dashboard(ex)
first["ice"].feature = EVIL

Z = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (400, 3)), columns=["x1", "x2", "x3"])
Z.index = [f"case {{i}}" for i in np.random.default_rng(1).permutation(400)]
cross = xw.explain(lambda Z: 0.2 * Z.x1 - 5 * Z.x2 + 10 * Z.x2 * (Z.x3 >= 0), Z)
"""


@pytest.fixture(scope="module")
def opened(servers, browser):
    with servers("jupyterlab").notebook(browser, SET_UP, "first", "cross") as notebook:
        notebook.view("dashboard", 0), notebook.view("dashboard", 1)
        yield notebook


@pytest.fixture
def nb(opened):
    opened.run("ex.selection.clear(); cross.selection.clear(); first.tab = 'rows'")
    for index in (0, 1):
        expect(opened.view("dashboard", index)).to_have_attribute("data-selected", "0")
    yield opened
    assert opened.page.evaluate("window.hacked") is None
    assert not opened.page.locator(".xw img, .xw b[onmouseover]").count()
    assert not [error for error in opened.errors if "blob:" in error]  # the views' modules load from blobs


def brush(view):
    return view.locator("[data-brush]").first


def test_a_drag_over_ice_curves_selects_rows_and_changes_the_force_plots(nb):
    ice = nb.view("ice")
    force = nb.view("force")
    stacked = nb.view("stacked-force")
    before = force.inner_text(), stacked.locator("canvas").last.evaluate("canvas => canvas.toDataURL()")
    nb.drag(brush(ice), (0.3, 0.1), (0.5, 0.25))
    nb.sees("len(ex.selection) > 20")
    count = nb.value("len(ex.selection.frame)")
    for view in (ice, force, stacked):
        expect(view).to_have_attribute("data-selected", str(count))
    expect(nb.view("dashboard")).to_contain_text(f"{count} of 3,000 rows selected")
    expect(force).to_contain_text(f"Row {nb.value('ex.selection.focus')}:")
    expect(ice.locator(".xw-selection-mean")).to_be_visible()
    assert force.inner_text() != before[0]
    assert stacked.locator("canvas").last.evaluate("canvas => canvas.toDataURL()") != before[1]
    assert nb.value(
        "ex.selection.frame.equals(X.loc[ex.selection.index]) and ex.selection.focus in ex.selection.index"
    )
    assert (
        nb.value("float(ex.ice(EVIL, rows=ex.selection.index).curves.loc[:, 38:55].max(axis=1).min())") > 0.7
    )
    assert nb.value("len(cross.selection)") == 0
    expect(nb.view("ice", 1)).to_have_attribute("data-selected", "0")
    nb.view("dashboard").get_by_role("button", name="Clear").click()
    nb.sees("len(ex.selection) == 0")


def test_the_brush_takes_exactly_the_curves_that_cross_it_and_shift_adds(nb):
    ice = nb.view("ice", 1)
    ice.get_by_label("Column", exact=True).select_option("x2")
    expect(ice).to_contain_text("How x2 moves")
    nb.view("ice", 1)
    nb.drag(brush(ice), (0.8, 0.02), (0.95, 0.4))
    nb.sees("cross.selection.frame.equals(Z[Z.x3 >= 0])")
    nb.drag(brush(ice), (0.8, 0.6), (0.95, 0.98), shift=True)
    nb.sees("len(cross.selection) == 400")
    nb.drag(brush(ice), (0.8, 0.6), (0.95, 0.98))
    nb.sees("cross.selection.frame.equals(Z[Z.x3 < 0])")
    assert nb.value("len(ex.selection)") == 0


def test_the_stacked_plot_hovers_focuses_and_selects(nb):
    stacked = nb.view("stacked-force", 1)
    stacked.get_by_label("Order by").select_option("x1")
    expect(stacked).to_contain_text("rows, by x1")
    nb.page.mouse.move(*nb.spot(brush(stacked), 0.75, 0.5))
    label = re.match(r"Row (case \d+)", stacked.locator(".xw-tooltip strong").inner_text())[1]
    expect(stacked.locator(".xw-tooltip")).to_contain_text("x2 = ")
    nb.page.mouse.down(), nb.page.mouse.up()
    nb.sees(f"cross.selection.focus == {label!r}")
    assert nb.value("float(Z.x1.rank(pct=True)[cross.selection.focus])") == pytest.approx(0.75, abs=0.01)
    nb.drag(brush(stacked), (0.25, 0.5), (0.5, 0.5))
    nb.sees("len(cross.selection)")
    ranks = nb.value("sorted(Z.x1.rank()[cross.selection.index])")
    assert (ranks[0], ranks[-1], len(ranks)) == pytest.approx((100, 200, 101), abs=2)


def test_the_force_plot_steps_and_searches_within_the_selection(nb):
    force = nb.view("force")
    labels = nb.run("ex.selection.set(\"education == 'Doctorate'\")", "ex.selection.index.tolist()")
    expect(force).to_contain_text(f"one of {len(labels)} selected rows")
    nb.run(f"first['force'].row = {labels[0]}")
    expect(force).to_contain_text(f"Row {labels[0]}:")
    force.get_by_role("button", name="Next row").click()
    nb.sees(f"ex.selection.focus == first['force'].row == {labels[1]}")
    force.get_by_role("button", name="Previous row").click(click_count=2)
    nb.sees(f"ex.selection.focus == {labels[-1]}")
    for typed, condition in (
        (str(labels[4]), f"ex.selection.focus == {labels[4]}"),
        ("female", "X.sex[ex.selection.focus] == 'Female'"),
    ):
        force.get_by_role("searchbox").fill(typed)
        force.get_by_role("searchbox").press("Enter")
        nb.sees(condition + " and ex.selection.focus in ex.selection.index")
    force.get_by_role("searchbox").fill("Preschool")
    expect(force).to_contain_text("No selected row matches")
    force.get_by_role("searchbox").fill("")


def test_the_force_plot_shows_pythons_numbers(nb):
    force = nb.view("force")
    name, value, push, probability = nb.run(
        "ex.selection.focus = X.index[5]; r = ex.shap([X.index[5]]); top = r.values.iloc[0].abs().idxmax()",
        "top, str(X[top].iloc[5]), float(r.values[top].iloc[0]), float(1 / (1 + np.exp(-r.prediction.iloc[0])))",
    )
    force.get_by_role("button", name="Waterfall").click()
    nb.sees("first['force'].kind == 'waterfall'")
    expect(force.locator(".xw-push").first).to_contain_text(f"{name} = {value}")
    assert float(force.locator(".xw-push text").nth(1).text_content().replace("−", "-")) == pytest.approx(
        push, abs=0.006
    )
    assert float(re.search(r"is ([\d.]+)%", force.inner_text())[1]) == pytest.approx(
        100 * probability, abs=0.5
    )
    nb.view("dashboard").get_by_label("Class").first.select_option("<=50K")
    nb.sees("first['force'].output == first['ice'].output == '<=50K'")
    expect(force).to_contain_text("probability of <=50K")
    assert float(force.locator(".xw-push text").nth(1).text_content().replace("−", "-")) == pytest.approx(
        -push, abs=0.006
    )
    nb.run("first.output = '>50K'; first['force'].kind = 'force'")


def test_the_pdp_grid_computes_when_opened_enlarges_a_pair_and_selects_cells(nb):
    assert "pdp_grid" not in nb.value("list(first.views)")
    nb.view("dashboard").get_by_role("tab", name="What acts together?").click()
    grid = nb.view("pdp-grid")
    nb.run("first['pdp_grid'].features = [EVIL, 'sex', 'occupation']")
    grid.get_by_role("button", name=f"Enlarge {EVIL} × sex").click()
    nb.sees("first['pdp_grid'].pair == [EVIL, 'sex']")
    expect(grid).to_contain_text(f"How {EVIL} and sex act together")
    nb.view("pdp-grid")
    nb.drag(brush(grid), (0.55, 0.1), (0.99, 0.3))
    nb.sees("len(ex.selection)")
    nb.run("chosen = ex.selection.frame; sex = chosen.sex.iloc[0]")
    assert nb.value(
        "chosen.equals(X[(X.sex == sex) & (X[EVIL] >= chosen[EVIL].min())]) and 30 < int(chosen[EVIL].min()) < 45"
    )
    nb.page.mouse.move(*nb.spot(brush(grid), 0.01, 0.2))
    nb.run("points = np.frombuffer(first['pdp_grid']._data['axes'][0]['points']['buffer'])")
    youngest = nb.value("int(((X.sex == sex) & (X[EVIL] <= points[:2].mean())).sum())")
    expect(grid.locator(".xw-tooltip")).to_contain_text(f"real rows near here{youngest}observed")
    pictures = set()
    for control, trait in (
        ("Contour", "kind == 'contour'"),
        ("Interaction only", "effect == 'interaction'"),
        ("Even", "axes == 'even'"),
    ):
        grid.get_by_role("button", name=control).click()
        nb.sees(f"first['pdp_grid'].wait().{trait}")
        nb.page.wait_for_timeout(300)
        pictures.add(grid.locator("canvas").nth(1).evaluate("canvas => canvas.toDataURL()"))
    assert len(pictures) == 3


def test_names_stay_text_and_nothing_is_fetched(nb):
    ice = nb.view("ice")
    ice.get_by_label("Colour").select_option("race")
    ice.get_by_label("Add").select_option("occupation")
    ice.get_by_label("Centre").check()
    nb.sees(
        "first['ice'].feature == [EVIL, 'occupation'] and first['ice'].color == 'race' and first['ice'].centered"
    )
    expect(ice.locator("[data-brush]")).to_have_count(2)
    expect(ice.locator("svg text", has_text="missing")).to_be_visible()
    nb.page.mouse.move(*nb.spot(brush(ice), 0.5, 0.5))
    expect(ice.locator(".xw-tooltip")).to_contain_text(f"At {EVIL} = ")
    ice.get_by_role("button", name="Remove this column").last.click()
    nb.sees("first['ice'].feature == EVIL")
    nb.run("first['ice'].centered = False; first['ice'].color = None")
    # Voila itself asks for an icon font's stylesheets, and does without them.
    assert all("font" in url for url in nb.outside), nb.outside
