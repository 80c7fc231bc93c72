"""What `xai-widgets serve` lets out, and how long its kernels live. Plain clients stand in for browsers."""

import json
import re
import sys
import threading
import urllib.error
import urllib.request
from base64 import b64encode
from contextlib import suppress

import nbformat
import psutil
import websocket

from tests.browser.harness import free_port, until, write_notebook

GRACE_SECONDS = 4
WITH_SHORT_GRACE = f"""
from xai_widgets import cli, server
server.GRACE_SECONDS = {GRACE_SECONDS}
cli.main()
"""
LAX_SETTINGS = {
    "Voila": {
        "ip": "127.0.0.2",
        "token": "",
        "auto_token": False,
        "tornado_settings": {"allow_origin": "*", "allow_remote_access": True},
    },
    "VoilaConfiguration": {
        "strip_sources": False,
        "show_tracebacks": True,
        "file_allowlist": [".*"],
        "file_denylist": [],
        "preheat_kernel": False,
        "extension_denylist": ["anywidget"],
    },
}
FAILING_BUTTON = """
import ipywidgets, warnings
def fail(*_):
    warnings.warn("careful")  # a secret in the code
    raise ValueError  # a secret in the code
button = ipywidgets.Button()
button.on_click(fail)
button.on_click(lambda _: print("clicked"))
print("button", button.model_id)
"""


def request(address, **headers):
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    try:
        return opener.open(urllib.request.Request(address, headers=headers), timeout=90)
    except urllib.error.HTTPError as error:
        return error


def text_of(address):
    return request(address).read().decode(errors="replace")


def connect(server, page):
    """The websocket that the page's script would open."""
    kernel_id = re.search(r'"kernelId": "(.+?)"', page)[1]
    address = f"{server.url.replace('http', 'ws')}/api/kernels/{kernel_id}/channels"
    return websocket.create_connection(address, timeout=90, http_no_proxy=["127.0.0.1"])


def answer_pings(connection):
    with suppress(websocket.WebSocketException, OSError):
        while connection.connected:
            connection.recv()


def test_a_token_guards_the_page_and_no_configuration_file_loosens_anything(serve, tmp_path, monkeypatch):
    slow = "import time\nfrom xai_widgets.runtime.work import tracked\n"
    slow += "for _ in tracked(range(5), 5, 'Toiling'): time.sleep(0.6)"
    write_notebook(tmp_path / "app.ipynb", "print(6 * 7 * 1001)  # a secret in the code", slow)
    document = nbformat.read(tmp_path / "app.ipynb", 4)
    document.cells.append(nbformat.v4.new_markdown_cell("![a logo](logo.png)"))
    nbformat.write(document, tmp_path / "app.ipynb")
    for name in ("logo", "private"):
        (tmp_path / f"{name}.png").write_text(name)

    user_folder = tmp_path / ".config"
    (user_folder / "labconfig").mkdir(parents=True)
    (user_folder / "labconfig/page_config.json").write_text('{"disabledExtensions": {"anywidget": true}}')
    for folder in (tmp_path, user_folder):
        settings = LAX_SETTINGS | {"Voila": LAX_SETTINGS["Voila"] | {"port": free_port()}}
        (folder / "voila.json").write_text(json.dumps(settings))
        (folder / "voila.py").write_text("c.IdentityProvider.token = ''\nopen('it ran', 'w').close()")
    monkeypatch.setenv("XAI_WIDGETS_TOKEN", "open-sesame")
    server = serve("xai-widgets", "serve", "app.ipynb")

    until(lambda: "is filled" in server.log)
    answer = request(f"{server.url}/?token=open-sesame")
    page = answer.read().decode()
    assert "42042" in page and f"base64,{b64encode(b'logo').decode()}" in page
    assert "Toiling" not in page and "error when executing" not in page
    assert "a secret in the code" not in page
    assert '"name": "anywidget"' in page
    assert answer.headers["Access-Control-Allow-Origin"] != "*"
    assert "Using pre-heated kernel" in server.log
    assert "42042" not in text_of(server.url) + text_of(f"{server.url}/?token=wrong")
    for name in ("private.png", "app.ipynb"):
        assert request(f"{server.url}/voila/files/{name}").status in (403, 404)
    assert not (tmp_path / "it ran").exists()


def test_an_empty_token_file_of_jupyters_does_not_switch_the_token_off(serve, tmp_path, monkeypatch):
    write_notebook(tmp_path / "app.ipynb", "print(6 * 7 * 1001)")
    (tmp_path / "token").touch()
    monkeypatch.setenv("JUPYTER_TOKEN_FILE", str(tmp_path / "token"))
    server = serve("xai-widgets", "serve", "app.ipynb", "--token")
    assert "42042" not in text_of(server.url)
    assert "42042" in text_of(re.search(r"http://\S+token=\w+", server.log)[0])


def test_neither_a_template_nor_a_traceback_shows_the_code(serve, tmp_path, monkeypatch):
    write_notebook(tmp_path / "app.ipynb", FAILING_BUTTON, "fail()")
    document = nbformat.read(tmp_path / "app.ipynb", 4)
    document.metadata.voila = {"template": "sources", "strip_sources": False}
    nbformat.write(document, tmp_path / "app.ipynb")
    templates = tmp_path / "data/voila/templates"
    for name in ("sources", "lab"):
        (templates / name).mkdir(parents=True)
    (templates / "sources/conf.json").write_text('{"base_template": "lab"}')
    (templates / "sources/index.html.j2").write_text(
        "{% for cell in nb.cells %}{{ cell.source }}{% endfor %}"
    )
    template_settings = {"traitlet_configuration": LAX_SETTINGS["VoilaConfiguration"]}
    (templates / "lab/conf.json").write_text(json.dumps(template_settings))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "data"))
    server = serve("xai-widgets", "serve", "app.ipynb")

    page = text_of(f"{server.url}/?template=sources&theme=dark")
    assert "error when executing" in page and "theme-dark" in page
    assert "a secret in the code" not in page
    assert request(f"{server.url}/voila/files/app.ipynb").status == 403
    assert request(f"{server.url}/?theme=%22%3Ebold").status == 400
    assert request(server.url, Host="elsewhere.example").status == 403

    connection = connect(server, page)
    click = {
        "channel": "shell",
        "header": {"msg_id": "1", "msg_type": "comm_msg", "session": "1", "version": "5.3"},
        "parent_header": {},
        "metadata": {},
        "content": {
            "comm_id": re.search(r"button (\w{32})", page)[1],
            "data": {"method": "custom", "content": {"event": "click"}},
        },
    }
    connection.send(json.dumps(click))
    messages = [connection.recv()]
    while "clicked" not in messages[-1]:
        messages.append(connection.recv())
    connection.close()
    assert "secret" not in "".join(messages)


def test_a_kernel_lives_as_long_as_its_visitor(serve, tmp_path):
    announce = "import os, pathlib, time\nprint('process', os.getpid(), flush=True)"
    wait_at_gate = "while pathlib.Path('gate').exists():\n    time.sleep(0.1)"
    write_notebook(tmp_path / "app.ipynb", announce, wait_at_gate)
    server = serve(sys.executable, "-c", WITH_SHORT_GRACE, "serve", "app.ipynb")

    def arrive():
        """A visitor, whose page has come as far as the first cell."""
        answer = request(server.url)
        page = ""
        while not (match := re.search(r"process (\d+)\D", page)):
            chunk = answer.read1()
            assert chunk, page
            page += chunk.decode(errors="replace")
        return answer, page, psutil.Process(int(match[1]))

    _, page, open_page = arrive()
    listening = connect(server, page)
    threading.Thread(target=answer_pings, args=[listening], daemon=True).start()
    _, page, vanished = arrive()
    silent = connect(server, page)
    answer, _, never_connected = arrive()
    answer.read()

    # From here on, the notebook's last cell keeps running.
    (tmp_path / "gate").touch()
    answer, _, _ = arrive()  # this kernel may have been run before the gate closed
    answer.close()
    waiting_answer, _, waiting = arrive()
    answer, _, gave_up = arrive()
    answer.close()

    for kernel in (vanished, never_connected, gave_up):
        until(lambda kernel=kernel: not kernel.is_running(), 50)
    assert open_page.is_running() and waiting.is_running()

    (tmp_path / "gate").unlink()
    assert b"</html>" in waiting_answer.read()
    listening.shutdown()
    silent.shutdown()
    kernels = psutil.Process(server.process.pid).children
    until(lambda: len(kernels()) == 1, 50)
    # The kernel that was run ahead is by now older than the grace, and is still the next visitor's.
    [preheated] = kernels()
    assert arrive()[2] == preheated


def test_a_failure_is_named_in_the_terminal_and_a_mended_notebook_is_served_at_once(serve, tmp_path):
    write_notebook(tmp_path / "app.ipynb", "pass", "print(open('answer').read())")
    server = serve("xai-widgets", "serve", "app.ipynb")
    page = text_of(server.url)
    assert "This page failed" in page and "--show_tracebacks" not in page and "FileNotFound" not in page
    assert "cell 2 failed with FileNotFoundError" in server.log and "Traceback" not in server.log

    (tmp_path / "answer").write_text("first answer")
    assert "first answer" in text_of(server.url)
    write_notebook(tmp_path / "app.ipynb", "print('second', 'answer')")
    assert "second answer" in text_of(server.url)
