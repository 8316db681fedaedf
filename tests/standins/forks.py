"""Gives each stand-in its process by a fork, which is much quicker than starting Python for every test."""

import functools
import os
import signal
import socket
import subprocess
import sys
import traceback
from multiprocessing.connection import Connection

from tests.support import ROOT

_ENV = {**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'scripts'}"}
_PARENT = """
from tests.standins import brev, forks, github, server
from tests.support import clock
forks.serve(server.host)
"""


def start():
    """Return the connection to a new process that runs `server.host`."""
    ours, theirs = socket.socketpair()
    requests, _ = _parent()
    with theirs:
        socket.send_fds(requests, [b"."], [theirs.fileno()])
    return Connection(ours.detach())


@functools.cache
def _parent():
    """It has imported the common stand-ins, and ends when this process does."""
    ours, theirs = socket.socketpair()
    with theirs:
        return ours, subprocess.Popen([sys.executable, "-c", _PARENT], stdin=theirs, env=_ENV, cwd=ROOT)


def serve(host):
    requests = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Nobody waits for the children.
    while sent := socket.recv_fds(requests, 1, 1)[1]:
        with Connection(*sent) as connection:
            if os.fork() == 0:
                _run_child(host, connection)


def _run_child(host, connection):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        host(connection)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
