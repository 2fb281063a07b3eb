"""`unspeckle view`."""

import secrets
import signal
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

from aiohttp import web
from typer import Argument

from ...engines.catalogue import DEFAULT_ENGINE
from ...engines.errors import UnspeckleError
from ...stream.endpoints.addresses import listening_socket
from ...stream.files import open_recording
from ...stream.files.contract import NotAScanError
from ...stream.files.patterns import is_pattern, natural_order
from ...stream.sinks.browser.serving import has_desktop, viewer_app, viewer_url
from .. import options
from ..replay.job import ReplaySettings
from ..review.files import FileReview


def view(
    *,
    source: Annotated[Path, Argument(help="A file, frames/%04d.png, or a folder of independent files.")],
    engine: options.Engine = DEFAULT_ENGINE,
    filtering: options.Filtering,
    deinterlace: options.Deinterlace = True,
    echoes: options.Echoes = False,
    host: options.Host = "127.0.0.1",
    port: options.Port = options.VIEWER_PORT,
    open: options.OpenBrowser = True,
) -> None:
    order = ReplaySettings(filtering.settings(engine), deinterlace=deinterlace, echoes=echoes)
    if source.is_dir():
        files, folder = _scans_in(source), source
    else:
        path = open_recording(source).path.absolute()
        files, folder = [path], path.parent.parent if is_pattern(source) else path.parent  # %04d.png alone is no name
    review = FileReview(order, files, folder)
    token = secrets.token_urlsafe(24)
    listener = listening_socket(host, port, "the viewer", "choose another --port")
    url = viewer_url(host, listener.getsockname()[1], token)
    print(f"Viewer: {url}  (Ctrl-C to stop)", flush=True)
    if open and has_desktop():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    app = viewer_app(host, token, "review", review.routes())
    _end_tidily_when_terminal_closes()
    web.run_app(app, sock=listener, print=None, access_log=None, shutdown_timeout=0.2, handler_cancellation=True)


def _end_tidily_when_terminal_closes() -> None:
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def _scans_in(folder: Path) -> list[Path]:
    def is_hidden(path: Path) -> bool:
        return any(part.startswith(".") for part in path.relative_to(folder).parts)

    files = [path for path in folder.rglob("*") if not is_hidden(path) and _may_be_scan(path)]
    if not files:
        raise UnspeckleError(f"there are no scans in {folder}; check the path")
    return sorted(files, key=natural_order)


def _may_be_scan(path: Path) -> bool:
    """A damaged one is listed, and says what is wrong with it when it is opened."""
    try:
        return path.is_file() and bool(open_recording(path))
    except NotAScanError:
        return False
    except (UnspeckleError, OSError):
        return True
