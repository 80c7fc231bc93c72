"""Drawing and brushing, in Voila and headless Chromium without a GPU."""

import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from tests.browser.harness import Server, chromium

from .measure import Line, race, under

CENSUS = """
import ipywidgets, numpy as np, xai_widgets as xw
from tests.census import fit_pipeline
X, y = xw.datasets.census_income()
model = fit_pipeline(X, y)
stage = ipywidgets.VBox()
stage
"""
CURVES = """
import bqplot
ex = xw.explain(model, X[:5000])
ours = xw.ICEPlot(ex, "age").wait()
curves = ex.ice("age", grid=np.frombuffer(ours._data["panels"][0]["axis"]["points"]["buffer"])).curves
scales = {"x": bqplot.LinearScale(), "y": bqplot.LinearScale()}
lines = bqplot.Lines(x=curves.columns, y=curves.to_numpy(), scales=scales, colors=["grey"], stroke_width=1)
theirs = bqplot.Figure(marks=[lines], layout={"width": "100%", "height": "400px"})
ends = curves.iloc[:, -1].to_numpy()
selections = [ends > np.quantile(ends, share) for share in np.linspace(0.7, 0.9, 9)]
"""


def first_view(server: Server, browser: Any) -> Line:
    with server.notebook(browser, CENSUS) as notebook:
        notebook.page.wait_for_selector(".widget-vbox", state="attached")
        started = time.perf_counter()
        notebook.run("stage.children = [xw.Dashboard(xw.explain(model, X, y))]")
        notebook.page.wait_for_selector(".xw-push")
        return under(
            "The census dashboard's first view, from the call, in a new kernel",
            time.perf_counter() - started,
            3,
        )


def brushing(server: Server, browser: Any) -> Line:
    with server.notebook(browser, CENSUS) as notebook:
        notebook.run(
            "ex = xw.explain(model, X.sample(100_000, replace=True, random_state=0))\n"
            "dashboard = xw.Dashboard(ex).wait()"
        )
        notebook.run("stage.children = [dashboard]")
        notebook.view("dashboard")
        page, surface = notebook.page, notebook.view("ice").locator("[data-brush]")
        page.mouse.move(*notebook.spot(surface, 0.2, 0.1))
        page.mouse.down()
        # A move in every frame, so that every frame selects anew and redraws all three views.
        frames = surface.evaluate(
            """async (surface) => {
              const box = surface.getBoundingClientRect(), times = [];
              for (let i = 1; i <= 120; i++) {
                const clientX = box.left + box.width * (0.25 + i / 300);
                const clientY = box.top + box.height * (0.15 + i / 150);
                surface.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY }));
                times.push(await new Promise(requestAnimationFrame));
              }
              return times;
            }"""
        )
        selected = int(notebook.page.locator('[data-view="stacked-force"]').get_attribute("data-selected"))
        assert selected > 30_000
        rate = 1000 / np.diff(frames).mean()
        return Line(
            "Brushing the dashboard at 100,000 rows", f"{rate:.0f} frames a second", "", "", "30", rate >= 30
        )


def restyling(server: Server, browser: Any) -> Line:
    """The browser's own work, in all of its processes, to show the same selections of the same curves."""
    session = browser.new_browser_cdp_session()

    def work() -> float:
        return float(
            sum(process["cpuTime"] for process in session.send("SystemInfo.getProcessInfo")["processInfo"])
        )

    with server.notebook(browser, CENSUS) as notebook:
        notebook.run(CURVES)
        page, times = notebook.page, {}
        styles = {
            "ours": (
                "ex.selection.set(selections[{}])",
                "+document.querySelector('[data-view=ice]')?.dataset.selected",
            ),
            "theirs": (
                "lines.colors = np.where(selections[{}], 'purple', 'grey').tolist()",
                "document.querySelectorAll('path.line[style*=purple]').length",
            ),
        }
        for name, (restyle, shown) in styles.items():
            notebook.run(f"stage.children = [{name}]")
            page.wait_for_selector(
                "[data-view=ice][data-state=ready]" if name == "ours" else "path.line", state="attached"
            )
            costs = []
            for turn in range(9):
                page.wait_for_timeout(1000)
                before = work()
                count = notebook.run(restyle.format(turn), f"int(selections[{turn}].sum())")
                page.wait_for_timeout(1500)
                costs.append(work() - before)
                assert page.evaluate(shown) == count
            times[name] = float(np.mean(costs[1:]))
        return race(
            "Restyling a selection of 5,000 curves, browser CPU time",
            times["ours"],
            {"bqplot Lines": times["theirs"]},
            10,
        )


def run() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        server = Server("voila", folder)
        try:
            for benchmark in (first_view, brushing, restyling):
                yield benchmark(server, browser)
        finally:
            server.stop()
