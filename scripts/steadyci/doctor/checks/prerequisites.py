"""Checks that the steps before one of ours supply the files and the key that it needs."""

import re
from collections.abc import Iterator, Mapping, Sequence

from steadyci.core import parse
from steadyci.core.command import Command
from steadyci.doctor.finding import Mistake
from steadyci.doctor.workflow import WorkflowJob, WorkflowStep
from steadyci.kwok import chart

# These leave the workspace empty. Any other action or command might put files there.
_TOOL_ACTION = re.compile(r"(?!\.)[^/]+/[^/]*(setup|login|credentials|auth|harden-runner|app-token)[^/]*")
_TOOL_COMMAND = re.compile(
    r"(sudo )?(echo|printf|set|export|env|date|sleep|ls|pwd|df|uname|nvidia-smi|apt|apt-get"
    r"|(python3? -m |uv )?pip[3x]? install|\S+ (--)?version)( [^>]*)?(>> *\"?\$\{?GITHUB_\w+\}?\"?)?"
)


def check(job: WorkflowJob, commands: Mapping[str, Command]) -> Iterator[Mistake]:
    for number, step in enumerate(job.steps):
        if step.command not in commands:
            continue
        earlier, needs = job.steps[:number], commands[step.command].needs
        if _reads_files(step, needs.checkout) and not any(map(_may_write_files, earlier)):
            problem = f"{step.command} reads files, and nothing checked them out."
            yield Mistake(step.line, problem, "Add actions/checkout before it.")
        if needs.brev_key in ("read", "write") and not _may_get_key(job, step, earlier):
            fix = "Add `api-key: ${{ secrets.BREV_API_KEY }}`."
            yield Mistake(step.line, f"{step.command} gets no Brev key.", fix)


def _may_get_key(job: WorkflowJob, step: WorkflowStep, earlier: Sequence[WorkflowStep]) -> bool:
    if step.text("api-key") or "BREV_API_KEY" in step.env:
        return True
    if "BREV_API_KEY" in job.source and "GITHUB_ENV" in job.source:
        return True
    logins = [login for login in earlier if login.command == "brev-login"]
    return any(login.on("export") or not login.text("export") for login in logins)


def _reads_files(step: WorkflowStep, checkout: bool | str) -> bool:
    if isinstance(checkout, str):
        outside = ("/", "~", "!", "${{ runner.")
        return any(not path.startswith(outside) for path in parse.items(step.text(checkout)))
    has_files = any(map(step.text, ("values", "base-values", "kinds")))
    published = chart.is_remote(step.text("chart")) and step.text("hardware") and not has_files
    return checkout and not published


def _may_write_files(step: WorkflowStep) -> bool:
    if step.script:
        joined = step.script.replace("\\\n", " ")
        parts = (part.strip() for part in re.split(r"&&|[;|\n]", re.sub(r"(?m)^\s*#.*", "", joined)))
        return not all(_TOOL_COMMAND.fullmatch(part) for part in parts if part)
    return bool(step.text("download")) if step.command else not _TOOL_ACTION.fullmatch(step.uses)
