"""The Voila server behind ``xai-widgets serve``: fixed settings, and kernels that end with their visitors."""

import os
import re
import sys
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection
from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from nbclient.exceptions import CellExecutionError
from tornado.web import HTTPError
from traitlets.config import Config
from voila.app import Voila
from voila.tornado.handler import TornadoVoilaHandler

# How long a kernel waits for a page to connect, or to come back after losing the network. Noticing that a
# browser has vanished takes another half of this, and the sum must stay under two minutes.
GRACE_SECONDS = 60

_LOCAL_ADDRESSES = ("127.0.0.1", "localhost", "::1")
_THEMES = ("light", "dark", "JupyterLab Light", "JupyterLab Dark")
_KERNEL_ID = re.compile(r'"kernelId": "([0-9a-f-]{36})"')


@dataclass
class _RunAhead:
    """What is known of the kernel that is run ahead."""

    saved_at: int = 0
    """When the notebook was saved that it runs."""
    may_have_failed: bool = False


_run_ahead = _RunAhead()


def serve(notebook: Path, *, ip: str, port: int | None, token: str | bool, open_browser: bool) -> None:
    """Serve the notebook until the process is stopped.

    `token` is the text that visitors must give, or True for a random one. An address that other machines
    can reach always gets a token.
    """
    needs_token = bool(token) or ip not in _LOCAL_ADDRESSES
    check_seconds = max(1, GRACE_SECONDS // 12)

    config = Config()
    config.Voila.ip = ip
    if port is not None:
        config.Voila.port = port
        config.Voila.port_retries = 0
    config.Voila.open_browser = open_browser
    config.Voila.auto_token = needs_token
    if isinstance(token, str):
        config.Voila.token = token
    config.Voila.tornado_settings = {
        # Without a token, any web page could reach a local server through a host name of its own.
        "allow_remote_access": needs_token,
        "ws_ping_interval": 1000 * check_seconds,
        "ws_ping_timeout": 1000 * GRACE_SECONDS // 2,
    }

    config.VoilaConfiguration.strip_sources = True
    # The address or the notebook's metadata could otherwise name an installed template that prints the code.
    config.VoilaConfiguration.allow_template_override = "NO"
    config.Voila.kernel_websocket_connection_class = _CodelessConnection
    # Voila would hand out every picture in the notebook's folder, even without the token.
    config.VoilaConfiguration.file_allowlist = []
    config.HTMLExporter.embed_images = True

    config.VoilaConfiguration.preheat_kernel = True
    config.VoilaConfiguration.multi_kernel_manager_class = _VisitedKernels
    config.MappingKernelManager.cull_idle_timeout = GRACE_SECONDS
    config.MappingKernelManager.cull_interval = check_seconds

    config.VoilaExecutor.cell_error_instruction = (
        "This page failed, and stops here. Its author finds the reason in the terminal that serves it."
    )
    config.VoilaExecutor.on_cell_error = _report_failure
    _run_ahead.saved_at = notebook.stat().st_mtime_ns

    NotebookServer.launch_instance([str(notebook)], config=config)


def _report_failure(cell: Any, cell_index: int, execute_reply: Any) -> None:
    _run_ahead.may_have_failed = True
    error = execute_reply["content"]
    print(
        f"xai-widgets: cell {cell_index + 1} failed with {error['ename']}: {error['evalue']}",
        textwrap.indent(cell.source, "    "),
        "Mend it, save the notebook and reload the page.",
        sep="\n",
        file=sys.stderr,
        flush=True,
    )


class NotebookServer(Voila):
    """Voila, with no settings but those that it is given."""

    def initialize(self, argv: Sequence[str] | None = None) -> None:
        # Voila lets configuration files override its arguments, and nearly any setting can open the server
        # up. So no file is read, whether Voila's or Jupyter's.
        self.config_file_paths: list[str] = []
        os.environ["JUPYTER_NO_CONFIG"] = "1"
        # These would replace the random token, and an empty file would switch it off.
        os.environ.pop("JUPYTER_TOKEN", None)
        os.environ.pop("JUPYTER_TOKEN_FILE", None)
        super().initialize(argv)
        # Voila's own report buries the cause under the cell's JSON and the server's traceback.
        self.log.addFilter(lambda record: not (record.exc_info and record.exc_info[0] is CellExecutionError))

    def init_handlers(self) -> list[tuple[Any, ...]]:
        routes = []
        for pattern, handler, *options in super().init_handlers():
            if handler is TornadoVoilaHandler:
                handler = _PageHandler
            routes.append((pattern, handler, *options))
        return routes


class _PageHandler(TornadoVoilaHandler):
    """Sends the page, and counts as its kernel's visitor meanwhile.

    The browser connects to the kernel only when the last cell has run, which may take many minutes.
    """

    _kernel_id: str | None = None
    _is_closed = False

    async def get(self, path: str | None = None) -> None:
        # Voila writes the theme's name into the page unescaped.
        if self.get_argument("theme", "light") not in _THEMES:
            raise HTTPError(400, "The theme must be 'light' or 'dark'.")
        # Reading the token sets the cookie without which the page's call to end its kernel is refused.
        _ = self.xsrf_token
        await self._drop_outdated_kernel()
        await super().get(path)

    async def _drop_outdated_kernel(self) -> None:
        """A kernel that ran an earlier notebook, or failed on data that may since be mended, is no use."""
        manager = self.kernel_manager
        saved_at = Path(manager.root_dir, self.notebook_path).stat().st_mtime_ns
        if saved_at == _run_ahead.saved_at and not _run_ahead.may_have_failed:
            return
        _run_ahead.saved_at = saved_at
        _run_ahead.may_have_failed = False
        outdated = manager._pools.pop(self.notebook_path, [])
        manager.fill_if_needed(delay=0, notebook_name=self.notebook_path)
        for starting in outdated:
            kernel = await starting
            kernel["task"].cancel()
            await manager.shutdown_kernel(kernel["kernel_id"], now=True)

    def write(self, chunk: str) -> None:
        # Voila tells which kernel it took only to the page, ahead of the first cell.
        if self._kernel_id is None and not self._is_closed and (match := _KERNEL_ID.search(chunk)):
            self._kernel_id = match[1]
            self.kernel_manager.notify_connect(self._kernel_id)
        super().write(chunk)

    def on_finish(self) -> None:
        self._leave()

    def on_connection_close(self) -> None:
        self._leave()

    def _leave(self) -> None:
        if self._kernel_id is not None and not self._is_closed:
            self.kernel_manager.notify_disconnect(self._kernel_id)
        self._is_closed = True


class _CodelessConnection(ZMQChannelsWebsocketConnection):
    """Holds back the kernel's messages that quote code: running cells, tracebacks and warnings.

    Voila strips tracebacks and warnings from the page, but passes on those of widgets' callbacks.
    """

    def handle_outgoing_message(self, stream: Any, outgoing_msg: list[bytes]) -> None:
        _, (_signature, header, _parent, _metadata, content, *_) = self.session.feed_identities(outgoing_msg)
        kind = self.session.unpack(header)["msg_type"]
        is_stderr = kind == "stream" and self.session.unpack(content)["name"] == "stderr"
        if kind not in ("execute_input", "error") and not is_stderr:
            super().handle_outgoing_message(stream, outgoing_msg)


class _VisitedKernels(AsyncMappingKernelManager):
    """Ends a kernel by when its last visitor left. Voila itself spares the kernel that is run ahead.

    Jupyter goes by a kernel's last activity. That would keep an abandoned kernel that still computes, and
    end a quiet one in the moment that its page reconnects.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._last_visit = WeakKeyDictionary[object, float]()

    def notify_disconnect(self, kernel_id: str) -> None:
        super().notify_disconnect(kernel_id)
        if kernel_id in self:
            self._last_visit[self.get_kernel(kernel_id)] = time.monotonic()

    async def cull_kernel_if_idle(self, kernel_id: str) -> None:
        if kernel_id not in self or self.kernel_model(kernel_id)["connections"] > 0:
            return
        now = time.monotonic()
        last_visit = self._last_visit.setdefault(self.get_kernel(kernel_id), now)
        if now - last_visit >= self.cull_idle_timeout:
            # Not waiting for a kernel to wind down keeps many of them from queueing up.
            await self.shutdown_kernel(kernel_id, now=True)
