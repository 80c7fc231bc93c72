"""A validator in JupyterLab: the cutoff in every view, what would change a decision, and what should be checked."""

import re

import pytest
from playwright.sync_api import expect

SET_UP = """
import numpy as np, pandas as pd, xai_widgets as xw
from sklearn.ensemble import HistGradientBoostingClassifier
random = np.random.default_rng(0)
def applicants(count):
    rows = pd.DataFrame({"income": random.normal(40, 9, count).round(), "loan": random.integers(30, size=count)})
    rows["card"] = random.integers(9, size=count)
    rows["salary"] = rows.income * 800 + random.normal(0, 900, count)
    rows["job"] = pd.Categorical(random.choice(["clerk", "<b>cook"], count))
    rows["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(360, size=count), "D")
    risk = rows.loan / 6 + rows.card / 3 - rows.income / 7 + (rows.job == "clerk") + random.logistic(size=count) + 1
    return rows, pd.Series(np.where(risk > 0, "declined", "approved"))
(old, old_y), (X, y) = applicants(1500), applicants(900)
X.loc[:11, "income"] *= 100
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
undated = FunctionTransformer(lambda rows: rows.drop(columns="day"))
model = make_pipeline(undated, HistGradientBoostingClassifier(max_iter=30, max_depth=3))
model.fit(old, old_y)
ex = xw.explain(model, X, y, reference=old, groups={"debt": ["loan", "card"]})
score = model.predict_proba(X)[:, 1]
ex.selection.focus = row = int(np.abs(score - 0.62).argmin())
board = xw.Dashboard(ex)
board
"""


@pytest.fixture(scope="module")
def lab(servers, browser):
    with servers("jupyterlab").notebook(browser, SET_UP, width=860) as notebook:
        yield notebook
        assert not notebook.errors


def tab(lab, title, view):
    lab.view("dashboard").get_by_role("tab", name=title).click()
    return lab.view(view)


def test_a_dragged_cutoff_moves_in_every_view_and_in_the_answers(lab):
    expect(lab.view("force")).to_contain_text("above the cutoff of 50%, so the decision is declined")
    performance = tab(lab, "Is it any good?", "performance")
    expect(performance).to_contain_text(lab.value("f'Brier {ex.evaluate().brier:.3f}'"))
    lab.drag(performance.get_by_role("slider", name="KS"), (0.5, 0.5), (0.8, 0.5))
    lab.sees("0.78 < board['performance'].cutoff < 0.82")
    cutoff = lab.value("f\"{board['performance'].cutoff:.0%}\"")

    expect(tab(lab, "Why this prediction?", "force")).to_contain_text(
        f"below the cutoff of {cutoff} (moved from 50%)"
    )
    for name in ("force", "ice"):
        expect(lab.view(name).locator(".xw-cutoff")).to_contain_text(f"cutoff {cutoff}")
    expect(lab.view("ice")).to_contain_text("focused row: approved")
    cells = lab.view("row-table").locator("td.xw-decision-field")
    expect(cells).to_have_text(
        lab.value("np.where(score[:8] >= board['performance'].cutoff, 'declined', 'approved').tolist()")
    )

    what_if = tab(lab, "What if?", "what-if")
    what_if.get_by_role("button", name="What would change the decision?").click()
    what_if.get_by_role("button", name="Apply").first.click()
    lab.sees("board['what_if'].prediction >= board['performance'].cutoff")
    lab.run("board['performance'].cutoff = 0.5")
    expect(what_if).to_contain_text("So that the decision is approved")


def test_an_answer_is_applied_by_a_click_and_a_lock_is_kept(lab):
    lab.run("board['what_if'].counterfactuals = True; board['what_if'].edits = {}")
    what_if = tab(lab, "What if?", "what-if")
    what_if.get_by_role("listitem").first.get_by_role("button", name="Lock").first.press("Enter")
    lab.sees("board['what_if'].fixed")
    locked = lab.value("board['what_if'].fixed[0]")
    expect(what_if.get_by_role("list")).not_to_contain_text(f"{locked} from")
    lab.view("what-if").get_by_role("listitem").first.locator("b").first.click()
    lab.sees("model.predict(board['what_if'].edited)[0] == 'approved'")
    assert locked not in lab.value("list(board['what_if'].edits)")
    what_if.get_by_role("button", name=f"Unlock {locked}").click()
    lab.sees("board['what_if'].fixed == []")
    expect(what_if).to_contain_text("tied to salary")


def test_groups_have_pythons_ratios_and_a_column_of_a_group_opens_in_ice(lab):
    performance = tab(lab, "Is it any good?", "performance")
    performance.get_by_label("By column").select_option("job")
    performance.get_by_role("button", name="Take ratios to clerk").click()
    lab.run("cook = ex.evaluate(by='job', reference_group='clerk').groups.loc['<b>cook']")
    performance.locator(".xw-estimate", has_text=lab.value("f'×{cook.recall_ratio:.2f}'")).last.locator(
        "circle"
    ).hover()
    expect(performance.locator(".xw-tooltip")).to_contain_text(
        lab.value("f'{cook.recall_ratio_low:.2f} to {cook.recall_ratio_high:.2f}'")
    )
    performance.get_by_role("button", name="Predicted 80% to 90%").click()
    lab.sees("(ex.selection.mask == ((score > 0.8) & (score <= 0.9))).all()")

    ice = tab(lab, "Why this prediction?", "ice")
    ice.get_by_label("Column", exact=True).select_option("debt › loan")
    expect(ice.get_by_role("heading")).to_have_text("How loan moves the prediction")
    expect(ice.locator(".xw-ale")).to_have_count(0)
    ice.get_by_label("Column", exact=True).select_option("salary")
    expect(ice.locator(".xw-ale")).to_have_count(1)
    ice.get_by_role("checkbox", name="ALE").uncheck()
    expect(ice.locator(".xw-ale")).to_have_count(0)


def test_a_drag_over_time_selects_months_whose_dates_stay_in_python(lab):
    performance = tab(lab, "Is it any good?", "performance")
    lab.drag(performance.locator(".xw-timeline [data-brush]"), (0.3, 0.5), (0.6, 0.5))
    lab.sees("ex.selection.source == 'performance' and 200 < len(ex.selection) < 400")
    assert lab.value(
        "(ex.selection.mask == X.day.between(*ex.selection.frame.day.agg(['min', 'max']))).all().item()"
    )
    expect(performance.locator(".xw-timeline .xw-box")).to_be_visible()
    assert lab.value("board._link.table['columns'][-1]['withheld']")


def test_a_finding_leads_to_its_rows_and_its_view_and_seven_tabs_fit_a_line(lab):
    findings = tab(lab, "What should I check?", "findings")
    tabs = lab.view("dashboard").get_by_role("tab").all()
    assert len(tabs) == 7 and len({each.bounding_box()["y"] for each in tabs}) == 1
    assert findings.bounding_box()["width"] <= 700
    expect(findings).to_contain_text(re.compile("Checked, and in order: leaks"))
    shift = lab.view("shift")
    shift.get_by_role("button", name="Show job").click()
    lab.sees("board['shift'].feature == 'job'")
    expect(shift.locator(".xw-bin", has_text="<b>cook")).to_have_count(1)
    findings.locator("[data-kind=out_of_range]").click()
    lab.sees("ex.selection.index.tolist() == list(range(12))")
    expect(shift).to_contain_text("How income drifted")
    findings.locator("[data-kind=twins]").press("Enter")
    lab.sees("board.tab == 'columns' and board['dependence'].feature == 'income'")
    expect(lab.view("importance")).to_contain_text("Tied columns share credit")
