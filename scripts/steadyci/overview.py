"""The text of `steadyci --help`: where to start, and the commands by the job that they do."""

import textwrap

from steadyci import commands

_START = """\
usage: steadyci COMMAND [options]

To start, run one of these in your repository:
  steadyci doctor
  steadyci triage --since 14d
  steadyci kwok-test --chart ./chart --hardware eks/h100
"""
_END = """
Every command takes --help and --json. `steadyci --version` prints the version.
Exit codes: 0 ok, 1 failed, 2 unmapped, 75 unavailable."""
_JOBS = {
    "Check a repository": "doctor",
    "Explain failures and outlast outages": "triage retry run-rescue",
    "Look after your own runners": "gpu-check queue-watch runner-select",
    "Test a deploy on simulated nodes": "kwok-test kwok-classify kwok-select kwok-nodes kwok-profile gate",
    "Rent a GPU machine from Brev": "brev-run brev-login preflight-catalog brev-provision brev-exec "
    "brev-cleanup",
}
_INDENT = 21


def text(width: int) -> str:
    groups = {job: names.split() for job, names in _JOBS.items()}
    listed = " ".join(_JOBS.values()).split()
    if others := [name for name in commands.names() if name not in listed]:
        groups["Other"] = others
    lines = [_START]
    for job, names in groups.items():
        lines += [f"{job}:", *(_row(name, width) for name in names), ""]
    return "\n".join(lines).rstrip() + "\n" + _END


def _row(name: str, width: int) -> str:
    first = f"  {name}".ljust(_INDENT)
    summary = commands.load(name).summary
    return textwrap.fill(summary, width, initial_indent=first, subsequent_indent=" " * _INDENT)
