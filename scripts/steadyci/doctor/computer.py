"""Shows what this computer lacks for the commands in use. It judges nothing, as it is seldom the runner."""

import shutil
from collections.abc import Collection

from steadyci.core.runtime import Runtime
from steadyci.doctor.workflow import ROOT_ACTION
from steadyci.kwok.cluster import programs

_SSH = (ROOT_ACTION, "brev-provision", "brev-exec")
_PROGRAMS = {"git": ("kwok-classify",), "ssh": _SSH}
_CREDENTIALS = {
    "BREV_API_KEY": (*_SSH, "brev-login", "brev-cleanup", "preflight-catalog"),
    "GITHUB_TOKEN": ("queue-watch", "run-rescue", "runner-select"),
}


def show(runtime: Runtime, commands: Collection[str]) -> None:
    env = runtime.env
    present = {name: bool(env.get(name, "").strip()) for name in _CREDENTIALS}
    for name in (*_PROGRAMS, *programs.CHECKSUMS):
        present[name] = bool(shutil.which(name, path=env.get("PATH")))
    runtime.report.output(present=present)
    needed = (name for name, users in (_CREDENTIALS | _PROGRAMS).items() if set(users) & set(commands))
    if lacking := [name for name in needed if not present[name]]:
        runtime.report.paragraph(f"To run your steps on this computer too, it needs {', '.join(lacking)}.")
