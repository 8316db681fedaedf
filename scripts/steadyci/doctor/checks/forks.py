"""Finds a fork's code on a runner that holds the repository's secrets."""

import re
from collections.abc import Iterator, Mapping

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
    has_key = "BREV_API_KEY" in f"{job.source} {workflow.data.get('env')}" or any(
        step.text("api-key") or commands[step.command].needs.brev_key in ("read", "write")
        for step in job.ours
        if step.command in commands
    )
    if not (has_key or job.using("kwok-test")):
        return
    chain = [job, *(workflow.jobs[name] for name in workflow.upstream(job))]
    for step in job.steps:
        if not _fetches_fork(workflow, job, step):
            continue
        # A job that runs whatever became of those before it is not held back by their conditions.
        held_back = conditions.holds(job.condition, "skipped") is False
        guards = [step.condition, *(each.condition for each in (chain if held_back else [job]))]
        for event in (each for each in _EVENTS if each in workflow.events):
            known = {**_FROM_A_FORK, "github.event_name": event}
            if any(conditions.holds(each, "success", known) is False for each in guards):
                continue
            approved = any("environment" in each.data for each in chain) or _APPROVAL.search(" ".join(guards))
            prize = "the Brev key" if has_key else "the job's token and secrets"
            yield Mistake(
                step.line,
                f"Under {event}, this step can fetch a fork's code, which could then take {prize}.",
                "Let only the machine fetch it, as in examples/workflows/brev-forks.yml."
                if has_key
                else "Use pull_request, as kwok-test needs no secret.",
                "warning" if approved else "error",
            )
            break


def _fetches_fork(workflow: Workflow, job: WorkflowJob, step: WorkflowStep) -> bool:
    script = re.sub(r"(?m)^\s*#.*", "", step.script).replace("\\\n", " ")
    if re.search(r"\bgh pr checkout\b", script):
        return True
    if "checkout" in step.uses:
        text = f"{step.text('ref')} {step.text('repository')}"
    else:
        text = " ".join(found[0] for found in _GIT.finditer(script))
    variables = {k: v for each in (workflow, job, step) for k, v in mapping(each.data.get("env")).items()}
    used = [str(variables.get(name, "")) for name in re.findall(r"(?:\benv\.|\$\{?)(\w+)", text)]
    return bool(_FORKS_CODE.search(" ".join([text, *used])))
