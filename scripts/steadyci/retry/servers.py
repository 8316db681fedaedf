"""Finds out whether the job had a server listening when its script failed. It needs Linux's /proc."""

import contextlib
import os
import re
from collections.abc import Mapping

from steadyci.core import proc

_LISTENING = "0A"  # It is the state TCP_LISTEN in /proc/net/tcp.
_OUTPUT = "GITHUB_OUTPUT"
_JOB = "RUNNER_TRACKING_ID"  # The runner gives every process of one job the same value.


def has_server(session: int, env: Mapping[str, str], script: str) -> bool:
    """`session` and `env` are the script's, whose `$GITHUB_OUTPUT` no other script has.

    A server from an earlier step counts only if the script or a variable names its port. It may be a
    compiler's cache.
    """
    ports = _listening_ports()
    if not ports:
        return False
    named_ports = set(re.findall(r"\b\d{2,5}\b", " ".join([script, *env.values()])))
    for pid in proc.pids():
        with contextlib.suppress(OSError):  # It has ended, or it is another user's.
            variables = proc.variables(pid)
            is_the_scripts = os.getsid(pid) == session or variables.get(_OUTPUT) == env[_OUTPUT]
            is_the_jobs = bool(env.get(_JOB)) and variables.get(_JOB) == env[_JOB]
            if not (is_the_scripts or is_the_jobs):
                continue
            served = {ports[name] for name in proc.open_files(pid) if name in ports}
            if served and (is_the_scripts or served & named_ports):
                return True
    return False


def _listening_ports() -> dict[str, str]:
    """Return each port, by the name that its socket has among a process's open files."""
    ports = {}
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(OSError), open(table) as rows:
            for row in rows:
                _, address, _, state, *rest = row.split()
                if state == _LISTENING:
                    ports[f"socket:[{rest[5]}]"] = str(int(address.rpartition(":")[2], 16))
    return ports
