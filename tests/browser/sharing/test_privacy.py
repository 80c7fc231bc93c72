"""What a served page receives, and what a saved notebook holds, of a column that the model does not use."""

from base64 import b64decode

from playwright.sync_api import expect

from tests.browser.harness import until

# No value is spelled out here, since a saved notebook holds its code too.
SET_UP = """
import ipywidgets, numpy as np, xai_widgets as xw
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
X, y = xw.datasets.heart_disease()
X = X[["age", "cholesterol"]].assign(name=[f"Name{-i - 1}" for i in range(len(X))])
X["ward"] = [f"Ward{-age // 30}" for age in X.age]
X["site"] = np.resize([f"Site{-1}", f"Site{-2}"], len(X))
model = make_pipeline(make_column_transformer((StandardScaler(), ["age", "cholesterol"])), LogisticRegression())
ex = xw.explain(model.fit(X, y), X, y, keep="site")
stage = ipywidgets.VBox()
stage
"""


def test_a_visitor_is_sent_and_offered_no_unused_column(servers, browser):
    with servers("voila").notebook(browser, SET_UP) as nb:
        page = nb.page
        frames = []
        devtools = page.context.new_cdp_session(page)
        devtools.on("Network.webSocketFrameReceived", lambda event: frames.append(event["response"]))
        devtools.send("Network.enable")
        page.wait_for_selector(".widget-vbox", state="attached")
        nb.run("stage.children = [dashboard := xw.Dashboard(ex)]")
        force = nb.view("force")
        search = force.get_by_role("searchbox")
        search.fill("Site-")
        expect(force).to_contain_text("site = Site-")
        search.fill("Name-")
        expect(force).to_contain_text("No row matches")
        options = nb.view("ice").get_by_label("Column", exact=True).locator("option")
        assert sorted(options.all_inner_texts()) == ["age", "cholesterol", "site"]
        # The page is told that it may pick any column, as if its script had been changed. Python still refuses.
        nb.run("shared = dashboard._link; shared.table = shared.table | {'canReveal': True}")
        menu = nb.view("ice").get_by_label("Column", exact=True)
        shown = menu.input_value()
        menu.select_option("name")
        expect(menu).to_have_value(shown)
        assert nb.value("dashboard['ice'].feature") in ("age", "cholesterol")
        nb.run("ex.selection.set('age > 60')")
        for tab in nb.view("dashboard").get_by_role("tab").all():
            tab.click()
            nb.sees(f"xw.widgets.dashboard.TITLES[dashboard.tab] == {tab.inner_text()!r}")
            nb.run("dashboard.wait()")
            nb.view("dashboard")
        received = b"".join(
            b64decode(frame["payloadData"]) if frame["opcode"] == 2 else frame["payloadData"].encode()
            for frame in frames
        )
        assert b"Site-1" in received
        assert b"Name-" not in received and b"Ward-" not in received


def test_a_saved_notebook_holds_an_unused_column_only_while_a_view_is_set_to_it(servers, browser):
    server = servers("jupyterlab")
    with server.notebook(browser, SET_UP, "plot = xw.PerformancePlot(ex)\nplot", fresh=True) as nb:
        path = server.folder / f"{nb.name}.ipynb"

        def save():
            before = path.read_text()
            nb.save()
            until(lambda: nb.page.wait_for_timeout(50) or path.read_text() not in ("", before))
            return {start for start in ("Name-", "Ward-", "Site-") if start in path.read_text()}

        view = nb.view("performance")
        assert save() == {"Site-"}
        view.get_by_label("By column").select_option("ward")
        expect(view).to_contain_text("Ward-2")
        assert save() == {"Site-", "Ward-"}
        view.get_by_label("By column").select_option("none")
        nb.sees("plot.by is None")
        nb.page.wait_for_timeout(500)
        assert save() == {"Site-"}
