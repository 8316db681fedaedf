"""Finds a fork's code on a runner that holds the repository's secrets."""

import re
from collections.abc import Iterator, Mapping, Sequence

from steadyci.core.command import Command
from steadyci.doctor import conditions
from steadyci.doctor.finding import Mistake
from steadyci.doctor.workflow import Workflow, WorkflowJob, WorkflowStep, mapping

# A fork's pull request can start these events, and their runs get the secrets.
_EVENTS = ("pull_request_target", "workflow_run", "issue_comment")
_FORKS_CODE = re.compile(
    r"pull_request\.(head\.(sha|repo)|merge_commit_sha)|workflow_run\.(head_(sha|repository|commit)|pull_)"
    r"|\bpull/(\$|\{\d)"
)
_GIT = re.compile(r"\bgit\b.* (checkout|switch|fetch|pull|clone|merge|reset|worktree) .*")
_APPROVAL = re.compile(r"label|author_association|actor|\.login|\bneeds\.|\bsteps\.")
_FROM_A_FORK = {
    "github.repository": "own",
    "github.event.repository.full_name": "own",
    "github.event.pull_request.base.repo.full_name": "own",
    "github.event.pull_request.head.repo.full_name": "fork",
    "github.event.pull_request.head.repo.fork": True,
    "github.event.workflow_run.repository.full_name": "own",
    "github.event.workflow_run.head_repository.full_name": "fork",
    "github.event.workflow_run.head_repository.fork": True,
    "github.event.workflow_run.event": "pull_request",
}


def check(workflow: Workflow, job: WorkflowJob, commands: Mapping[str, Command]) -> Iterator[Mistake]:
    if _has_brev_key(workflow, job, commands):
        prize = "the Brev key"
        fix = "Let only the machine fetch it, as in examples/workflows/brev-forks.yml."
    elif job.using("kwok-test"):
        prize = "the job's token and secrets"
        fix = "Use pull_request, as kwok-test needs no secret."
    else:
        return
    chain = [job, *(workflow.jobs[name] for name in workflow.upstream(job))]
    # A job that runs whatever became of those before it is not held back by their conditions.
    guarding = chain if conditions.holds(job.condition, "skipped") is False else [job]
    has_environment = any("environment" in link.data for link in chain)
    for step in job.steps:
        if not _fetches_fork(workflow, job, step):
            continue
        guards = [step.condition, *(link.condition for link in guarding)]
        if event := _event_that_passes(workflow, guards):
            is_approved = has_environment or _APPROVAL.search(" ".join(guards))
            problem = f"Under {event}, this step can fetch a fork's code, which could then take {prize}."
            yield Mistake(step.line, problem, fix, "warning" if is_approved else "error")


def _has_brev_key(workflow: Workflow, job: WorkflowJob, commands: Mapping[str, Command]) -> bool:
    if "BREV_API_KEY" in f"{job.source} {workflow.data.get('env')}":
        return True
    steps = [step for step in job.ours if step.command in commands]
    return any(
        step.text("api-key") or commands[step.command].needs.brev_key in ("read", "write") for step in steps
    )


def _event_that_passes(workflow: Workflow, guards: Sequence[str]) -> str:
    """Return the first event that a fork can start and that none of these conditions stops, or nothing."""
    for event in _EVENTS:
        known = {**_FROM_A_FORK, "github.event_name": event}
        is_stopped = any(conditions.holds(guard, "success", known) is False for guard in guards)
        if event in workflow.events and not is_stopped:
            return event
    return ""


def _fetches_fork(workflow: Workflow, job: WorkflowJob, step: WorkflowStep) -> bool:
    script = re.sub(r"(?m)^\s*#.*", "", step.script).replace("\\\n", " ")
    if re.search(r"\bgh pr checkout\b", script):
        return True
    if "checkout" in step.uses:
        text = f"{step.text('ref')} {step.text('repository')}"
    else:
        text = " ".join(found[0] for found in _GIT.finditer(script))
    variables: dict[object, object] = {}
    for scope in (workflow, job, step):
        variables.update(mapping(scope.data.get("env")))
    used = [str(variables.get(name, "")) for name in re.findall(r"(?:\benv\.|\$\{?)(\w+)", text)]
    return bool(_FORKS_CODE.search(" ".join([text, *used])))
