"""Hosts a stand-in in a process of its own, behind a real HTTP or TLS server on loopback.

    with Remote(Brev, clock) as brev:      # Builds Brev(clock) in the child.
        brev.fail("organizations", 503)    # Calls a method there.
        brev.offers = []                   # Sets an attribute; reading one gives a copy.

A stand-in has `handle(Request) -> Response`. Requests and calls take turns under one lock.
"""

import contextlib
import json
import os
import signal
import socket
import ssl
import sys
import threading
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.standins import forks


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict  # Lower-case names.
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    """`body` is bytes, or a value to send as JSON.

    `wire` breaks the delivery: `drop` closes with no reply, `cut` sends half the body, `hang` never
    answers, and `drip` sends a byte at a time without end.
    """

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    wire: str = ""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        # The stand-ins for Brev's CLI and for ssh are bash scripts, which speak plain HTTP on the same port.
        handshake = self.server.contexts and self.request.recv(1, socket.MSG_PEEK) == b"\x16"
        context = handshake and self.server.pick_tls()
        if context:
            self.request = context.wrap_socket(self.request, server_side=True)
        super().setup()

    def serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, body)
        with self.server.lock:
            try:
                response = self.server.standin.handle(request)
            except Exception:
                self.server.crashes.append(traceback.format_exc())
                response = Response(wire="drop")
        self.deliver(response)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def deliver(self, response):
        self.close_connection |= bool(response.wire)
        if response.wire == "hang":
            self.rfile.read(1)  # Until the client gives up.
        if response.wire in ("drop", "hang"):
            return
        data = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        length = 10**6 if response.wire == "drip" else len(data)
        self.send_response_only(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, str(value))
        self.send_header("Content-Length", str(length))
        self.end_headers()
        for _ in range(500 if response.wire == "drip" else 0):
            self.wfile.write(b" ")
            threading.Event().wait(0.01)
        self.wfile.write(data[: len(data) // 2] if response.wire == "cut" else data)


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, standin, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.standin, self.lock, self.crashes, self.contexts = standin, threading.RLock(), [], {}
        for name, path in (tls or {}).items():
            self.contexts[name] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.contexts[name].load_cert_chain(path)

    def pick_tls(self):
        with self.lock:
            return self.contexts[self.standin.certificate()]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):  # A client may hang up at any point.
            self.crashes.append(traceback.format_exc())


def host(connection):
    kind, arguments, options, tls, folder = connection.recv()
    os.chdir(folder)
    standin = kind(*arguments, **options)
    server = _Server(standin, tls)
    standin.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    connection.send((standin.url, os.getpid()))
    verbs = {
        "get": lambda name: getattr(standin, name),
        "set": lambda name, value: setattr(standin, name, value),
        "call": lambda name, arguments, options: getattr(standin, name)(*arguments, **options),
        "crashes": lambda: server.crashes,
    }
    with contextlib.suppress(EOFError):
        while True:
            verb, *rest = connection.recv()
            with server.lock:
                try:
                    connection.send((True, verbs[verb](*rest)))
                except Exception:
                    connection.send((False, traceback.format_exc()))


class Remote:
    """`tls` maps names to PEM files; the stand-in's `certificate()` picks one for each connection."""

    def __init__(self, kind, *arguments, tls=None, **options):
        connection = forks.start()
        connection.send((kind, arguments, options, tls, os.getcwd()))
        url, pid = connection.recv()
        vars(self).update(_kind=kind, _pid=pid, _connection=connection, _lock=threading.Lock(), url=url)

    def _ask(self, *message):
        with self._lock:
            self._connection.send(message)
            worked, value = self._connection.recv()
        assert worked, value
        return value

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if callable(getattr(self._kind, name, None)):
            return lambda *arguments, **options: self._ask("call", name, arguments, options)
        return self._ask("get", name)

    def __setattr__(self, name, value):
        self._ask("set", name, value)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with self._connection:
            try:
                crashes = self._ask("crashes")
            finally:
                os.kill(self._pid, signal.SIGKILL)
            self._connection.poll(None)  # Its end of the connection closes when it is gone.
        assert not crashes, crashes[0]
