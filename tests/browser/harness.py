"""Real JupyterLab and Voila servers, a real Chromium, and a line to the kernel behind a page."""

import ast
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import nbformat
from jupyter_client import BlockingKernelClient
from playwright.sync_api import expect, sync_playwright

WAIT = 60_000
HEIGHT = 1400
expect.set_options(timeout=20_000)
ROOT = Path(__file__).parents[2]
# They come with other test dependencies, and slow every page load.
UNUSED_EXTENSIONS = ["jupyterlab-plotly", "catboost-widget", "@jupyterlab/debugger-extension"]
LAB_SETTINGS = {
    "@jupyter-widgets/jupyterlab-manager/plugin": {"saveState": True},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
REPLACE_CELLS = """(sources) => {
  const model = jupyterapp.shell.currentWidget.model.sharedModel;
  model.insertCells(0, sources.map((source) => ({ cell_type: "code", source })));
  model.deleteCellRange(sources.length, model.cells.length);
}"""


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return answer


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        # The shell builds no window for each visitor, so it is quicker. With neither, Playwright takes its own.
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=program, args=[*quiet, "--disable-gpu"])


def write_notebook(path, *cells):
    document = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    document.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(document, path)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """`kind` is the module that serves: jupyterlab, notebook or voila. A `command` replaces its usual one."""

    def __init__(self, kind, folder, *command):
        self.kind = kind
        self.folder = Path(folder)
        self.token = secrets.token_hex(8)
        self._emptied = []
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        for name, settings in LAB_SETTINGS.items():
            path = self.folder / f".settings/{name}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(settings))
        pages = self.folder / ".config/labconfig/page_config.json"
        if kind != "voila":
            pages.parent.mkdir(parents=True, exist_ok=True)
            pages.write_text(json.dumps({"disabledExtensions": dict.fromkeys(UNUSED_EXTENSIONS, True)}))
        environment = os.environ | {
            # The kernel is started as a bare `python`.
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "JUPYTER_CONFIG_DIR": str(self.folder / ".config"),
            "JUPYTER_RUNTIME_DIR": str(self.folder / ".runtime"),
            "JUPYTERLAB_SETTINGS_DIR": str(self.folder / ".settings"),
            "JUPYTERLAB_WORKSPACES_DIR": str(self.folder / ".workspaces"),
        }
        command = [
            *(command or self._usual_command()),
            "--headless" if kind == "marimo" else "--no-browser",
            f"--port={port}",
        ]
        with (self.folder / "server.log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)
        try:
            until(self._answers, 90)
        except BaseException:
            self.stop()
            raise

    def _usual_command(self):
        if self.kind == "voila":
            options = ["--Voila.ip=127.0.0.1", f"--token={self.token}", "--show_tracebacks=True"]
        else:
            options = [
                "--allow-root",
                "--expose-app-in-browser",
                "--ip=127.0.0.1",
                f"--IdentityProvider.token={self.token}",
            ]
        return [sys.executable, "-m", self.kind, *options]

    @property
    def log(self):
        return (self.folder / "server.log").read_text()

    def _answers(self):
        assert self.process.poll() is None, self.log
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            # Asking for the page itself would be a visit, and take a kernel.
            opener.open(f"{self.url}/voila/files/nothing", timeout=5)
        except OSError as error:
            return isinstance(error, urllib.error.HTTPError)
        return True

    def stop(self):
        self.process.terminate()
        self.process.wait(30)

    @contextmanager
    def notebook(self, browser, *cells, width=1300, dark=False, scale=1, fresh=False):
        """Runs the cells.

        A page of JupyterLab and its kernel take seconds to start, so they are emptied and used again. A test that
        saves, restarts, counts objects or changes a module asks for `fresh` ones.
        """
        name = secrets.token_hex(4)
        pointer = self.folder / f"{name}.kernel"
        first = (
            "import ipykernel, pathlib\n"
            f"_ = pathlib.Path({str(pointer)!r}).write_text(ipykernel.get_connection_file())"
        )
        is_shared = self.kind == "jupyterlab" and scale == 1 and not fresh
        if is_shared and self._emptied:
            notebook = self._emptied.pop()
            notebook.fill([first, *cells], width)
        else:
            write_notebook(self.folder / f"{name}.ipynb", first, *cells)
            notebook = self.open(browser, name, width, dark, scale)
        page = notebook.page
        if self.kind != "voila":
            notebook.command("notebook:run-all-cells")
        until(lambda: page.wait_for_timeout(50) or (pointer.exists() and pointer.read_text()), 90)
        notebook.connect(pointer.read_text())
        try:
            yield notebook
            if is_shared:
                notebook.empty()
                self._emptied.append(notebook)
        finally:
            if notebook not in self._emptied:
                self._close(notebook)
            notebook.kernel.stop_channels()

    def _close(self, notebook):
        if self.kind == "voila":
            notebook.kernel.shutdown()
        else:  # Jupyter would start a kernel again that ends by itself
            notebook.page.evaluate(
                "path => jupyterapp.serviceManager.sessions.stopIfNeeded(path)", f"{notebook.name}.ipynb"
            )
        notebook.page.context.close()

    def open(self, browser, name, width=1300, dark=False, scale=1):
        """Opens a notebook of the server's folder."""
        address = {
            "voila": f"voila/render/{name}.ipynb?theme={'dark' if dark else 'light'}&",
            "jupyterlab": f"lab/workspaces/{secrets.token_hex(4)}/tree/{name}.ipynb?",
            "notebook": f"notebooks/{name}.ipynb?",
        }[self.kind]
        notebook = visit(browser, f"{self.url}/{address}token={self.token}", self.url, width, scale)
        if self.kind != "voila":
            notebook.page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
            )
            notebook.page.evaluate("jupyterapp.shell.collapseLeft()")
        notebook.name = name
        return notebook


def visit(browser, address, origin=("file:", "blob:"), width=1300, scale=1, **options):
    """A visitor of their own, who can reach nothing but the origin."""
    context = browser.new_context(
        viewport={"width": width, "height": HEIGHT}, device_scale_factor=scale, **options
    )
    context.set_default_timeout(WAIT)
    notebook = Notebook(context.new_page(), origin)
    notebook.page.goto(address)
    return notebook


class Notebook:
    def __init__(self, page, origin):
        self.page = page
        self.errors = []
        self.outside = []
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        # A pattern, unlike a function, spares each of JupyterLab's own requests a trip through Python.
        origins = [origin] if isinstance(origin, str) else origin
        page.route(re.compile(f"^(?!{'|'.join(map(re.escape, origins))})"), self._refuse)

    def _refuse(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def empty(self):
        """Leaves no cell, widget or variable."""
        self.page.evaluate(REPLACE_CELLS, [""])
        self.run("import ipywidgets; ipywidgets.Widget.close_all(); get_ipython().reset(new_session=False)")

    def fill(self, cells, width):
        self.errors.clear()
        self.outside.clear()
        self.page.set_viewport_size({"width": width, "height": HEIGHT})
        self.page.evaluate(REPLACE_CELLS, cells)

    def connect(self, connection_file):
        self.kernel = BlockingKernelClient(connection_file=connection_file)
        self.kernel.load_connection_file()
        self.kernel.start_channels(iopub=False, hb=False, stdin=False)

    def command(self, name, **arguments):
        self.page.evaluate(
            "([name, args]) => void jupyterapp.commands.execute(name, args)", [name, arguments]
        )

    def save(self):
        """Waits for the end, since JupyterLab ignores a save while another is under way."""
        self.page.evaluate("async () => { await jupyterapp.commands.execute('docmanager:save') }")

    def run(self, code="", value="None"):
        reply = self.kernel.execute(
            code, user_expressions={"it": f"repr(({value}))"}, reply=True, timeout=120
        )["content"]
        assert reply["status"] == "ok", f"{reply['ename']}: {reply['evalue']}"
        answer = reply["user_expressions"]["it"]
        assert answer["status"] == "ok", f"{answer['ename']}: {answer['evalue']}"
        return ast.literal_eval(ast.literal_eval(answer["data"]["text/plain"]))

    def value(self, expression):
        """What Python sees."""
        return self.run(value=expression)

    def sees(self, condition):
        """Waits until a Python expression is true."""
        until(lambda: self.page.wait_for_timeout(30) or self.value(f"bool({condition})"))

    def view(self, name, index=0, state="ready"):
        view = self.page.locator(f'[data-view="{name}"]').nth(index)
        expect(view).to_have_attribute("data-state", state, timeout=WAIT)
        return view

    def spot(self, surface, across, down):
        surface.scroll_into_view_if_needed()
        box = surface.bounding_box()
        return box["x"] + box["width"] * across, box["y"] + box["height"] * down

    def drag(self, surface, start, end, shift=False):
        """From and to shares of the surface's width and height."""
        mouse = self.page.mouse
        keyboard = self.page.keyboard
        mouse.move(*self.spot(surface, *start))
        if shift:
            keyboard.down("Shift")
        mouse.down()
        mouse.move(*self.spot(surface, *end), steps=6)
        mouse.up()
        if shift:
            keyboard.up("Shift")
