"""Drawing and brushing, in Voila and headless Chromium without a GPU."""

import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tests.browser.harness import Server, chromium

from .measure import Line, boosted, census, explain, race, under

CENSUS = """
import ipywidgets, numpy as np, xai_widgets as xw
from tests.support.census import fit_pipeline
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
selections = []
"""


def first_view(server: Server, browser: Any) -> Line:
    explain(boosted(), census()[0][:9]).shap()  # compiled code is warm
    with server.notebook(browser, CENSUS, fresh=True) as notebook:
        notebook.page.wait_for_selector(".widget-vbox", state="attached")
        started = time.perf_counter()
        notebook.run("stage.children = [xw.Dashboard(xw.explain(model, X, y))]")
        notebook.page.wait_for_selector(".xw-push")
        return under(
            "The census dashboard's first view, from the call, in a new kernel",
            time.perf_counter() - started,
            3,
        )


# A move in every frame, so that every frame has new work.
DRAG = """async (surface) => {
  const box = surface.getBoundingClientRect(), times = [];
  for (let i = 1; i <= 120; i++) {
    const clientX = box.left + box.width * (0.25 + i / 300);
    const clientY = box.top + box.height * (0.15 + i / 150);
    surface.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY, pointerId: 1 }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times;
}"""


def dragging(server: Server, browser: Any) -> list[Line]:
    with server.notebook(browser, CENSUS, fresh=True) as notebook:

        def frame_rate(work: str, surface: Any) -> Line:
            notebook.page.mouse.move(*notebook.spot(surface, 0.2, 0.1))
            notebook.page.mouse.down()
            rate = 1000 / np.diff(surface.evaluate(DRAG)).mean()
            return Line(f"{work} at 100,000 rows", f"{rate:.0f} frames a second", "", "", "30", rate >= 30)

        notebook.run("rows = X.sample(100_000, replace=True, random_state=0)")
        notebook.run(
            "ex = xw.explain(model, rows.assign(fnlwgt=rows.fnlwgt + np.arange(100_000)), y[rows.index])"
        )
        notebook.run("stage.children = [dashboard := xw.Dashboard(ex).wait()]")
        brushing = frame_rate(
            "Brushing the dashboard", notebook.view("dashboard").locator("[data-brush]").first
        )
        assert int(notebook.view("stacked-force").get_attribute("data-selected")) > 30_000
        notebook.page.mouse.up()
        notebook.run("ex.selection.clear(); dashboard.tab = 'quality'")
        chart = notebook.view("performance").get_by_role("slider").last
        cutoff = frame_rate("Dragging the cutoff", chart)
        assert float(chart.get_attribute("aria-valuenow")) < 0.05
        return [brushing, cutoff]


def restyling(server: Server, browser: Any) -> list[Line]:
    """The browser's own work, in all of its processes, to show the same selections of the same curves."""
    session = browser.new_browser_cdp_session()

    def cpu() -> float:
        return float(
            sum(process["cpuTime"] for process in session.send("SystemInfo.getProcessInfo")["processInfo"])
        )

    with server.notebook(browser, CENSUS, fresh=True) as notebook:
        page = notebook.page
        turns = range(16)

        def cost(restyle: Callable[[int], object], shown: str, pause: int) -> float:
            """Per change, over a run of them, as in a drag. `pause` is long enough for each to be drawn."""
            for turn in turns:  # a first run warms up, and checks what is shown and that the pause is enough
                restyle(turn)
                page.wait_for_timeout(pause)
                assert page.evaluate(shown) == notebook.value(f"int(selections[{turn}].sum())")
            resting = cpu()
            page.wait_for_timeout(pause * len(turns))
            before = cpu()
            for turn in turns:
                restyle(turn)
                page.wait_for_timeout(pause)
            return (cpu() - before - (before - resting)) / len(turns)  # less what an idle browser uses

        notebook.run(CURVES + "stage.children = [ours]")
        surface = notebook.view("ice").locator("[data-brush]")
        start = (0.3, 0.05)
        ends = [(0.5, 0.25 + turn / 60) for turn in turns]
        for end in ends:
            notebook.drag(surface, start, end)
            notebook.sees("len(ex.selection) > (selections[-1].sum() if selections else 0)")
            notebook.run("selections.append(ex.selection.mask)")
        count = "+document.querySelector('[data-view=ice]').dataset.selected"
        from_python = cost(lambda turn: notebook.run(f"ex.selection.set(selections[{turn}])"), count, 150)
        spots = [notebook.spot(surface, *end) for end in ends]
        page.mouse.move(*notebook.spot(surface, *start))
        page.mouse.down()
        brushed = cost(lambda turn: page.mouse.move(*spots[turn]), count, 50)
        page.mouse.up()

        notebook.run("stage.children = [theirs]")
        page.wait_for_selector("path.line", state="attached")
        page.wait_for_timeout(3000)
        recolour = "lines.colors = np.where(selections[{}], 'purple', 'grey').tolist()"
        purple = "document.querySelectorAll('path.line[style*=purple]').length"
        theirs = {"bqplot Lines": cost(lambda turn: notebook.run(recolour.format(turn)), purple, 600)}
    return [
        race("Restyling 5,000 curves as the brush moves, browser CPU time", brushed, theirs, 10),
        race("The same for a selection set from Python, at full detail", from_python, theirs, None),
    ]


def run() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        server = Server("voila", folder)
        try:
            yield first_view(server, browser)
            yield from dragging(server, browser)
            yield from restyling(server, browser)
        finally:
            server.stop()
