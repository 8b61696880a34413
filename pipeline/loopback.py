"""Serve a web app to this machine only."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pipeline.errors import Problem

HOST = "127.0.0.1"
ANY_PORT = 0


def listen(wanted: int | None, usual: int) -> socket.socket:
    """Return a listening socket. Connections queue on it, so its address works at once."""
    for port in [wanted] if wanted else [usual, ANY_PORT]:
        with suppress(OSError):
            listener = socket.create_server((HOST, port))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # saves 40 ms per reply
            return listener
    raise Problem(f"Port {wanted} is taken. Choose another with --port, or leave it out.")


def address(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}"


def run(app: Any, listener: socket.socket, on_ready: Callable[[str], None]) -> None:
    """Serve until Ctrl-C. `on_ready` gets the address in a thread, because a browser may block."""
    import uvicorn

    threading.Thread(target=on_ready, args=[address(listener)], daemon=True).start()
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])
