"""Checks that the rescue hears of the right workflows, and that nothing in them blocks a re-run."""

import re
from collections.abc import Iterator, Sequence

from steadyci.doctor import conditions
from steadyci.doctor.checks import references
from steadyci.doctor.finding import Mistake, WorkflowFinding, suggest
from steadyci.doctor.repository import Repository, Usage
from steadyci.doctor.workflow import ROOT_ACTION, Workflow, WorkflowJob, WorkflowStep
from steadyci.triage.classify.jobs import is_listed

_WORTH_A_RESCUE = (ROOT_ACTION, "brev-provision", "brev-exec", "runner-select")
_RESULTS = re.compile(r"(?i)\bneeds\.[\w*-]+\.result\b|toJSON\(\s*needs\s*\)")
_FROM_JOB = re.compile(r"\bneeds\.([\w-]+)\.outputs\b")
# Many jobs only work out a label. These are the actions and commands that start a machine and register it.
_STARTS_RUNNER = re.compile(
    r"(?i)(?:ec2|aws|gce|gcp|azure|hcloud|hetzner|yc|cloud|ephemeral|on-demand)[\w-]*-runner"
    r"|runner[\w-]*-(?:ec2|aws|gce)|\b(?:start|launch|create|provision|deploy)[\w -]{0,30}runner"
    r"|cml runner|generate-jitconfig|registration-token"
)
_FAILS = re.compile(
    r"(?m)\bexit[ (]+[1-9$]|\bsetFailed\(|\bjq\b[^|\n]* (-[a-z]*e|--exit-status)\b"
    r"|(^|\|\|)\s*(/bin/)?false\s*$"
    r"|^\s*(test|\[\[?) (?=.*(success|failure))(?!.*(&&|\|\|) *(?!test |\[)[a-z{]+\b)"
)


def check(repository: Repository) -> Iterator[WorkflowFinding]:
    yield from _unknown_workflows(repository)
    rescues = repository.acting("run-rescue")
    if not rescues or any("workflows" not in rescue.values for rescue in rescues):
        return
    for workflow in repository.workflows:
        its_rescues = [rescue for rescue in rescues if workflow.file_name in rescue.values["workflows"]]
        if not its_rescues:
            yield from _unlisted(repository, workflow)
        elif all("summary-jobs" in rescue.values for rescue in its_rescues):
            yield from _missing_summary_jobs(repository, workflow, its_rescues)
        if any(rescue.values.get("rerun-all-jobs") is False for rescue in its_rescues):
            for part in repository.parts(workflow):
                yield from (problem.in_file(part.path) for problem in one_use_runners(part))


def _unknown_workflows(repository: Repository) -> Iterator[WorkflowFinding]:
    for usage in repository.using("run-rescue", "queue-watch", "triage"):
        user = usage.step.called or usage.step.command
        for name in usage.values.get("workflows") or ():
            if name not in repository.file_names:
                problem = f"{user} lists {name}, and there is no such workflow."
                yield usage.error(problem, suggest(name, repository.file_names), "workflows")


def _missing_summary_jobs(
    repository: Repository, workflow: Workflow, rescues: Sequence[Usage]
) -> Iterator[WorkflowFinding]:
    listed = [name for rescue in rescues for name in rescue.values["summary-jobs"]]
    for part in repository.parts(workflow):
        # The run's page puts the calling job's name before that of a called job.
        names = listed if part is workflow else [name.rpartition("/")[2].strip() for name in listed]
        for job in part.jobs.values():
            yield from (problem.in_file(part.path) for problem in _blockers(job, names))


def _unlisted(repository: Repository, workflow: Workflow) -> Iterator[WorkflowFinding]:
    """A workflow that is only started by hand has a person to run it again."""
    rescues = repository.acting("run-rescue")
    is_misspelt = any(set(rescue.values["workflows"]) - set(repository.file_names) for rescue in rescues)
    if is_misspelt or set(workflow.events) <= {"workflow_dispatch", "workflow_call"}:
        return
    paths = [part.path for part in repository.parts(workflow)]
    exposed = [usage for usage in repository.using(*_WORTH_A_RESCUE) if usage.workflow.path in paths]
    if exposed:
        yield exposed[0].warning(
            f"No rescue lists {workflow.file_name}, so a run of it that an outage fails stays red.",
            f"Add it to the input workflows in {rescues[0].workflow.file_name}.",
        )


def one_use_runners(workflow: Workflow) -> Iterator[Mistake]:
    """See https://github.com/machulav/ec2-github-runner/issues/237."""
    for job in workflow.jobs.values():
        reference = _FROM_JOB.search(references.runs_on(job))
        earlier = workflow.jobs.get(reference[1]) if reference else None
        if earlier and not earlier.using("runner-select") and _STARTS_RUNNER.search(earlier.source):
            yield Mistake(
                job.line,
                f"The job {job.id} needs the runner that the job {earlier.id} starts, so no runner takes it "
                "when it is re-run alone.",
                "Set the rescue's input rerun-all-jobs to true.",
                "warning",
            )


def sums_up(job: WorkflowJob) -> bool:
    """Return whether a job is made by hand to fail when another does."""
    steps = [step for step in job.steps if step.data.get("continue-on-error") is not True]
    return bool(job.needs) and not job.using("gate") and any(_fails_with_others(job, step) for step in steps)


def summary_jobs(workflows: Sequence[Workflow]) -> list[str]:
    """Return what the rescue's input summary-jobs should list for these."""
    jobs = [job for workflow in workflows for job in workflow.jobs.values() if sums_up(job)]
    return list(dict.fromkeys(_pattern(str(job.data.get("name") or job.id)) for job in jobs))


def _blockers(job: WorkflowJob, listed: Sequence[str]) -> Iterator[Mistake]:
    name = str(job.data.get("name") or job.id)
    if _is_listed(name, listed) or job.data.get("continue-on-error") is True:
        return
    steps = [step for step in job.steps if step.data.get("continue-on-error") is not True]
    if sums_up(job):
        yield Mistake(
            job.line,
            f"The job {job.id} fails when another does, which rescue takes for a real failure.",
            f"If it tests nothing itself, add `{_pattern(name)}` to the rescue's input summary-jobs.",
            "warning",
        )
    for step in steps:
        if _is_listed(_step_name(step), listed):
            continue
        follows_ours = any(earlier.command for earlier in job.steps[: job.steps.index(step)])
        needs_files = step.uses == "actions/upload-artifact" and step.text("if-no-files-found") == "error"
        if follows_ours and needs_files and conditions.holds(step.condition, "failure"):
            yield Mistake(
                step.line,
                "After an outage this step finds no files and fails, which rescue takes for a real failure.",
                f"Add `{_pattern(_step_name(step))}` to the rescue's input summary-jobs.",
                "warning",
            )


def _fails_with_others(job: WorkflowJob, step: WorkflowStep) -> bool:
    results = [f"needs.{name.lower()}.result" for name in job.needs]
    if not any(_may_run_after_failure_of(result, job, step) for result in results):
        return False
    if step.uses == "re-actors/alls-green":
        return True
    script = step.script or step.text("script")
    if not _FAILS.search(script):
        return False
    skips_a_pass = conditions.holds(job.condition, "success", dict.fromkeys(results, "success")) is False
    only_after_failure = skips_a_pass or _RESULTS.search(job.condition)
    lines = filter(None, map(str.strip, script.splitlines()))
    if only_after_failure and all(re.fullmatch(r"echo .*|exit \d+|false", line) for line in lines):
        return True
    return bool(_RESULTS.search(f"{step.data} {job.data.get('env')}"))


def _may_run_after_failure_of(result: str, job: WorkflowJob, step: WorkflowStep) -> bool:
    known = {result: "failure", "needs.*.result": ["failure"]}
    job_runs = conditions.holds(job.condition, "failure", known)
    step_runs = conditions.holds(step.condition, "success", known)
    return job_runs is not False and step_runs is not False


def _step_name(step: WorkflowStep) -> str:
    first_line = str(step.data.get("uses") or step.script).strip().partition("\n")[0]
    return str(step.data.get("name") or f"Run {first_line}")


def _pattern(name: str) -> str:
    return re.sub(r"\$\{\{.*?\}\}|,", "*", name)


def _is_listed(name: str, listed: Sequence[str]) -> bool:
    """Only a run knows a name with an expression in it, so a listed name that could be it counts."""
    return is_listed(name, listed) or (
        "${{" in name and any(is_listed(entry, [_pattern(name)]) for entry in listed)
    )
